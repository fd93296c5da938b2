"""The page that lists every job of an output folder, whichever process runs it.

Each job leaves its row in its own folder. A row that is not renewed must not go on reading as a current verdict.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from evalflow.errors import EvalflowError
from evalflow.history.store import PastRun
from evalflow.reports import render
from evalflow.reports.files import taking_turns, write_atomically
from evalflow.schedule import clock
from evalflow.schedule.job import Job

BAD_NEWS = ("failed", "error")
_ROW = ".state.json"
# Time for cron to call `--once` and for the run to end. A schedule with closer ticks has until the following one.
_GRACE = timedelta(hours=1)
_VERDICT_LINE = re.compile(r'<\w+ id="verdict".*')

Lapse = Literal["overdue", "retired", "waiting"]  # why a row has no current verdict


class Streak(BaseModel):
    """The latest run dates, as far back as all of them were well, or all were not."""

    since: str
    dates: int
    before: str | None  # the run date before those


class Row(BaseModel):
    """Rows that the first release wrote have only the first four fields."""

    label: str
    status: str
    run_date: str
    reason: str
    vars: dict[str, str] = {}  # those that the label does not show
    streak: Streak | None = None
    reasons: list[str] = []  # of the failed gates
    next_tick: datetime | None = None
    overdue_after: datetime | None = None
    command: str = ""  # see `command_digest`
    naming: str = ""  # see `Job.naming`
    lapse: Lapse | None = None
    waits_until: datetime | None = None  # for the data of `run_date`; `status` is then the last run's, if there was one

    @property
    def needs_attention(self) -> bool:
        return self.lapse == "overdue" or (self.status in BAD_NEWS and self.lapse != "retired")


def row_of(job: Job, current: PastRun | None, variables: dict[str, str]) -> Row:
    next_tick = clock.next_tick(job.schedule, datetime.now(UTC))
    row = Row(
        label=job.label,
        status=current.status if current else "",
        run_date=current.run_date if current else "",
        reason=current.reason if current else "",
        vars={name: value for name, value in variables.items() if name not in job.vars},
        next_tick=next_tick,
        overdue_after=min(next_tick + _GRACE, clock.next_tick(job.schedule, next_tick)),
        command=job.command,
        naming=job.naming,
    )
    if wait := job.wait():
        row.lapse = "waiting"
        row.run_date = clock.local(job.schedule, wait.tick).date().isoformat()
        row.reason = wait.reason
        row.waits_until = wait.until
        row.overdue_after = wait.until + _GRACE
    return row


def keep_row(folder: Path, row: Row) -> None:
    write_atomically(folder / _ROW, row.model_dump_json())


def write_overview(renewed: Job) -> None:
    output = renewed.folder.parent
    with taking_turns(output):
        rows = {}
        for file in sorted(output.glob(f"*/{_ROW}")):
            with suppress(OSError, ValueError), taking_turns(file.parent):
                row = Row.model_validate_json(file.read_bytes())
                if file.parent != renewed.folder and (lapse := _lapse(row, renewed)) != row.lapse:
                    row.lapse = lapse
                    _withdraw_verdict(file.parent, row)
                rows[file.parent.name] = row
        worst_first = dict(sorted(rows.items(), key=lambda item: not item[1].needs_attention))
        write_atomically(output / "index.html", render("schedules.html", jobs=worst_first))


def _lapse(row: Row, renewed: Job) -> Lapse | None:
    # With the same naming, one command may still fill several folders, through variables from the environment.
    was_renamed = row.command == renewed.command and renewed.naming not in ("", row.naming)
    if was_renamed or row.lapse == "retired":
        return "retired"
    if row.overdue_after is None or datetime.now(UTC) > row.overdue_after:
        return "overdue"
    return row.lapse


def _withdraw_verdict(folder: Path, row: Row) -> None:
    """The job's own page cannot be made anew without its config, so only its leading line is replaced."""
    with suppress(OSError, EvalflowError):  # the folder may be another user's
        keep_row(folder, row)
        line = render("standing.html", row=row).strip()
        page = (folder / "index.html").read_text(encoding="utf-8")
        write_atomically(folder / "index.html", _VERDICT_LINE.sub(lambda _old: line, page))
