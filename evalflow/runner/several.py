"""Several configs under one command: each gets its own folder, and those of the options that it knows."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from evalflow.config.loader import DeclaredNames, declared_names
from evalflow.core import report_files
from evalflow.errors import ConfigError, suggest
from evalflow.runner.run import Run


def one_run_each(configs: Sequence[Path], shared: Run) -> dict[str, Run]:
    """By folder name. `shared` has the options. A config that has none of the evaluations in `only` is left out."""
    declared = {config: declared_names(config, shared.vars) for config in configs}
    if None not in declared.values():  # a config that cannot be read might be the one that knows a name
        _refuse_unknown_names(shared, list(filter(None, declared.values())))
    runs = {}
    for folder, config in zip(_folder_names(configs), configs, strict=True):
        run = replace(shared, source=config, output=shared.output and shared.output / folder)
        if names := declared[config]:
            run.vars = {name: value for name, value in shared.vars.items() if name in names.variables}
            run.data = {name: path for name, path in shared.data.items() if name in names.datasets}
            run.only = [name for name in shared.only if name in names.evaluations]
        if run.only or not shared.only:
            runs[folder] = replace(run)  # which sets it up again, with those options
    return runs


def _refuse_unknown_names(shared: Run, declared: list[DeclaredNames]) -> None:
    given: list[tuple[str, Iterable[str], set[str]]] = [
        ("variable", shared.vars, {name for each in declared for name in each.variables}),
        ("dataset", shared.data, {name for each in declared for name in each.datasets}),
        ("evaluation", shared.only, {name for each in declared for name in each.evaluations}),
    ]
    for noun, names, known in given:
        for name in names:
            if name not in known:
                raise ConfigError(
                    f"None of the configs has the {noun} {name!r}. {suggest(name, sorted(known))}".strip()
                )


def _folder_names(configs: Sequence[Path]) -> list[str]:
    """Each file's stem, after as much of its path as tells it from the others. Letter case may not count on a disk."""
    files = [Path(os.path.abspath(config)) for config in configs]  # noqa: PTH100 (a link keeps its own name)
    stems = Counter(file.stem.casefold() for file in files)
    taken = {*report_files.FILES, report_files.INDEX}
    names = []
    for file in files:
        name = file.stem
        if stems[name.casefold()] > 1:
            namesakes = [each.parent for each in files if each.stem.casefold() == name.casefold()]
            name = "-".join([*file.parent.relative_to(os.path.commonpath(namesakes)).parts, name])
        name = re.sub(r"^\.+", "_", name)
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        names.append(name)
    return names
