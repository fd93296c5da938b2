"""`evalflow schedule`."""

import signal
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import click

from evalflow.cli import options
from evalflow.cli.console import say


@click.command()
@click.argument("configs", metavar="CONFIG...", nargs=-1, required=True, type=options.PATH)
@click.option("--once", is_flag=True, help="Run what is due and exit, with the highest exit code of those runs.")
@options.output("Where to keep the dated reports and the index page.")
@options.variables
def schedule(configs: tuple[Path, ...], once: bool, output: Path, variables: dict[str, str]) -> int:
    """Run configs on their schedules, in the foreground."""
    from evalflow.schedule import clock
    from evalflow.schedule.job import Job
    from evalflow.schedule.loop import Scheduler
    from evalflow.schedule.worker import Outcome

    worst = 0

    def report(job: Job, tick: datetime, outcome: Outcome) -> None:
        nonlocal worst
        worst = max(worst, outcome.exit_code)
        _log(f"{job.label} {job.folder_of(tick).name} {outcome.status.upper()}: {outcome.message}")

    jobs = [Job.load(config, output, variables) for config in configs]
    scheduler = Scheduler(jobs, report)
    # Whoever starts a service is there to read the error. Under cron nobody is, so the run records it and tells of it.
    for job in () if once else jobs:
        job.check()
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda _signal, _frame: scheduler.stop())
    now = datetime.now(UTC)
    for job in jobs:
        state = "Nothing is due" if job.has_run(clock.last_tick(job.schedule, now)) else "A run is due"
        following = clock.local(job.schedule, clock.next_tick(job.schedule, now)).isoformat()
        _log(f"{job.label}: {state}. The next is at {following}. Reports: {job.folder / 'index.html'}")
    scheduler.run(once=once)
    return worst if once else 0


def _log(line: str) -> None:
    with suppress(OSError):  # a full or closed log must not end the schedule
        say(line)
