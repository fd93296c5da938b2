"""Where a result came from: the config, the data, the models, the commit and the versions."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import cache
from pathlib import Path

from evalflow.config.loader import Loaded
from evalflow.config.recorded import digests_of_environment
from evalflow.core.fingerprints import fingerprint_of
from evalflow.core.git import git_commit
from evalflow.errors import ConfigError
from evalflow.result.records import DatasetInfo, ModelInfo, Provenance
from evalflow.spec.sections import EvaluationSpec

_LIBRARIES = ("evalflow", "polars", "numpy", "scipy", "sklearn")


def identify_models(loaded: Loaded, evaluations: Mapping[str, EvaluationSpec]) -> list[ModelInfo]:
    """Those that have an `artifact` or a `version`. A file is hashed once, however many name it."""
    fingerprint = cache(fingerprint_of)
    found = []
    for evaluation, spec in evaluations.items():
        for name, model in spec.models.items():
            info = ModelInfo(evaluation=evaluation, name=name, version=model.version)
            if model.artifact:
                info.artifact = loaded.secrets.hide(model.artifact)
                try:
                    info.fingerprint = fingerprint(loaded.locate(model.artifact))
                except OSError as error:
                    raise ConfigError(
                        f"The `artifact` of model {name!r} in {evaluation!r} cannot be read: {error.filename}: "
                        f"{error.strerror}. Mend the path, which is relative to the config file."
                    ) from None
            if info.version or info.artifact:
                found.append(info)
    return found


def describe(
    loaded: Loaded | None, started: datetime, run_date: date, datasets: Iterable[DatasetInfo], models: list[ModelInfo]
) -> Provenance:
    used = {name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules}
    provenance = Provenance(
        started=started.isoformat(timespec="seconds"),
        seconds=round((datetime.now(UTC) - started).total_seconds(), 3),
        run_date=run_date.isoformat(),
        versions=used | {"python": sys.version.split()[0]},
    )
    if loaded is None:
        return provenance
    return replace(
        provenance,
        config_file=str(loaded.file) if loaded.file else None,
        config=loaded.text,
        vars=loaded.shown_vars,
        environment=digests_of_environment(loaded) if loaded.config.history else {},
        git_commit=git_commit(loaded.file.parent if loaded.file else Path()),
        datasets=[replace(each, source=loaded.secrets.hide(each.source)) for each in datasets],
        models=models,
        plugins=[replace(each, name=loaded.secrets.hide(each.name)) for each in loaded.plugins],
    )
