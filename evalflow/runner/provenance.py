"""Where a result came from: the config, the data, the commit and the versions."""

import sys
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path

from evalflow.config.loader import Loaded
from evalflow.config.recorded import digests_of_environment
from evalflow.core.git import git_commit
from evalflow.result.records import DatasetInfo, Provenance

_LIBRARIES = ("evalflow", "polars", "numpy", "scipy", "sklearn")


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
