"""`evalflow schedule`."""

import signal
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evalflow.cli import options
from evalflow.cli.console import complain, say
from evalflow.errors import EvalflowError

if TYPE_CHECKING:
    from evalflow.schedule.job import Job


@click.command()
@click.argument("configs", metavar="CONFIG...", nargs=-1, required=True, type=options.PATH)
@click.option("--once", is_flag=True, help="Run what is due and exit, with the highest exit code of those runs.")
@options.output("Where to keep the dated reports and the index page.")
@options.variables
def schedule(configs: tuple[Path, ...], once: bool, output: Path, variables: dict[str, str]) -> int:
    """Run configs on their schedules, in the foreground."""
    from evalflow.schedule.job import Job
    from evalflow.schedule.loop import Scheduler
    from evalflow.schedule.worker import Outcome

    exit_codes = {0}

    def report(job: Job, tick: datetime, outcome: Outcome) -> None:
        exit_codes.add(outcome.exit_code)
        _log(f"{job.label} {job.folder_of(tick).name} {outcome.status.upper()}: {outcome.message}")

    # Whoever starts a service is there to read an error. Under cron nobody is, so the other configs still run.
    jobs = []
    faults = []
    for config in configs:
        try:
            jobs.append(Job.load(config, output, variables, whole=not once))
        except EvalflowError as error:
            faults.append(error)
    faults += [job.fault for job in jobs if job.fault]
    for fault in faults:
        complain(str(fault))
        exit_codes.add(fault.exit_code)
    if faults and not once:
        jobs = [job for job in jobs if job.fault]  # these are recorded, and no service starts
        once = True

    scheduler = Scheduler(jobs, report)
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda _signal, _frame: scheduler.stop())
    for job in jobs:
        try:
            _look_at(job)
        except EvalflowError as error:
            complain(str(error))
            exit_codes.add(error.exit_code)
    scheduler.run(once=once)
    return max(exit_codes) if once else 0


def _look_at(job: "Job") -> None:
    """Say when the job runs. If not now, its pages still catch up with the runs that were made by hand."""
    from evalflow.schedule import clock
    from evalflow.schedule.site import renew_site

    now = datetime.now(UTC)
    is_due = job.due(now) is not None
    state = "A run is due" if is_due else "Nothing is due"
    following = clock.local(job.schedule, clock.next_tick(job.schedule, now)).isoformat()
    _log(f"{job.label}: {state}. The next is at {following}. Reports: {job.folder / 'index.html'}")
    if not is_due:
        renew_site(job)


def _log(line: str) -> None:
    with suppress(OSError):  # a full or closed log must not end the schedule
        say(line)
