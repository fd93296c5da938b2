"""Where a result came from: the config, the data, the commit and the versions."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path

from evalflow.config.loader import Loaded
from evalflow.config.recorded import digests_of_environment
from evalflow.result.records import DatasetInfo, Provenance

_LIBRARIES = ("evalflow", "polars", "numpy", "scipy", "statsmodels", "sklearn")


def describe(loaded: Loaded | None, started: datetime, run_date: date, datasets: Iterable[DatasetInfo]) -> Provenance:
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
    )


def git_commit(folder: Path) -> str | None:
    """The commit that is checked out around this folder. Read from the files, which is quicker than starting git."""
    with suppress(OSError, ValueError):
        folder = folder.resolve()
        for parent in (folder, *folder.parents):
            if (parent / ".git").exists():
                return _head(parent / ".git")
    return None


def _head(git: Path) -> str | None:
    if git.is_file():  # a worktree or a submodule
        git = git.parent / _read(git).removeprefix("gitdir: ")
    head = _read(git / "HEAD")
    if not head.startswith("ref: "):
        return head
    branch = head.removeprefix("ref: ")
    common = git / _read(git / "commondir") if (git / "commondir").exists() else git
    if (common / branch).exists():
        return _read(common / branch)
    packed = (line.partition(" ") for line in _read(common / "packed-refs").splitlines())
    return next((commit for commit, _, name in packed if name == branch), None)


def _read(file: Path) -> str:
    return file.read_text(encoding="utf-8").strip()
