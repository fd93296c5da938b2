"""When a schedule fires. Moments are in UTC, in which they compare rightly across a change of the clocks."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim

from evalflow.spec.sections import ScheduleSpec

# Further than any change of the clocks moves them.
_MARGIN = timedelta(hours=3)


def next_tick(schedule: ScheduleSpec, after: datetime) -> datetime:
    """As Debian's cron: a time that the clocks skip fires just after, and one that they repeat fires once."""
    return next(tick for tick in _ticks(schedule, after - _MARGIN) if tick > after)


def last_tick(schedule: ScheduleSpec, now: datetime) -> datetime:
    """The latest tick up to and including now. It is found going forward, so that it agrees with `next_tick`."""
    earlier = next(CronSim(_without_seconds(schedule), local(schedule, now - _MARGIN), reverse=True))
    ticks = _ticks(schedule, earlier.astimezone(UTC) - _MARGIN)
    latest = next(ticks)
    while (tick := next(ticks)) <= now:
        latest = tick
    return latest


def local(schedule: ScheduleSpec, moment: datetime) -> datetime:
    return moment.astimezone(ZoneInfo(schedule.timezone))


def _ticks(schedule: ScheduleSpec, start: datetime) -> Iterator[datetime]:
    """CronSim keeps Debian's rules for five fields only, so it finds the minutes, and the seconds are added here."""
    seconds = [timedelta(seconds=each) for each in sorted(CronSim(schedule.cron, start).seconds)]
    for local_minute in CronSim(_without_seconds(schedule), local(schedule, start)):
        minute = local_minute.astimezone(UTC)
        yield from (minute + each for each in seconds)


def _without_seconds(schedule: ScheduleSpec) -> str:
    return " ".join(schedule.cron.split()[-5:])
