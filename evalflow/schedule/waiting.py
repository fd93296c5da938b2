"""Waiting for late data: what counts as late, and what is remembered between the tries."""

import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import BaseModel

from evalflow.config.loader import Loaded
from evalflow.errors import DataError, NotArrivedError
from evalflow.result.records import RunRecord
from evalflow.spec.paths import is_url
from evalflow.spec.sections import RetrySpec

# A gate that fails by one of these says that the rows are old or few, and not that the model is bad.
_SIGNS_OF_LATENESS = {("age_days", "max"), ("rows", "min")}
_QUIET_SECONDS = 2  # a file that is being written grows within this time


class Wait(BaseModel):
    """A tick whose data has not arrived. It is stored, so that a restart neither forgets nor prolongs it."""

    tick: datetime
    until: datetime
    reason: str = ""

    @classmethod
    def from_now(cls, tick: datetime, retry: RetrySpec) -> "Wait":
        """From the first try, which after downtime is long after the tick."""
        return cls(tick=tick, until=datetime.now(UTC) + timedelta(minutes=retry.for_minutes))

    def next_try(self, retry: RetrySpec) -> datetime:
        return min(datetime.now(UTC) + timedelta(minutes=retry.every_minutes), self.until)


def refuse_stale_rows(record: RunRecord) -> None:
    for evaluation in record.evaluations:
        for check in evaluation.gates:
            if check.status == "failed" and (check.metric, check.kind) in _SIGNS_OF_LATENESS:
                raise NotArrivedError(f"Dataset {evaluation.dataset!r} is not up to date: {check.message}")


def refuse_growing_files(loaded: Loaded) -> None:
    """A text file that ends on a whole line looks complete, however much of it is still to come."""
    from evalflow.sources.file_contents import shown
    from evalflow.sources.files import find_files

    def times_of_change() -> dict[str, float]:
        found: dict[str, float] = {}
        for spec in loaded.config.datasets.values():
            if spec.path and not any(map(is_url, spec.path)):  # an object appears whole or not at all
                with suppress(DataError, OSError):  # the run says what is wrong
                    found |= {path: Path(path).stat().st_mtime for path in find_files(spec).paths}
        return found

    before = times_of_change()
    if (still_to_pass := max(before.values(), default=0) + _QUIET_SECONDS - time.time()) <= 0:
        return
    time.sleep(min(still_to_pass, _QUIET_SECONDS))
    if changed := [path for path, moment in times_of_change().items() if before.get(path) != moment]:
        raise NotArrivedError(f"{shown(changed[0])} is still being written.")
