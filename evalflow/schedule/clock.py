"""When a schedule fires. Moments are in UTC, in which they compare rightly across a change of the clocks."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim

from evalflow.config.model import ScheduleSpec

# Further than any change of the clocks moves them.
_MARGIN = timedelta(hours=3)


def next_tick(schedule: ScheduleSpec, after: datetime) -> datetime:
    """As Debian's cron: a time that the clocks skip fires just after, and one that they repeat fires once."""
    ticks = (each.astimezone(UTC) for each in CronSim(schedule.cron, local(schedule, after)))
    return next(tick for tick in ticks if tick > after)


def last_tick(schedule: ScheduleSpec, now: datetime) -> datetime:
    """The latest tick up to and including now. It is found going forward, so that it agrees with `next_tick`."""
    tick = next(CronSim(schedule.cron, local(schedule, now - _MARGIN), reverse=True)).astimezone(UTC)
    for each in CronSim(schedule.cron, local(schedule, tick)):
        if each.astimezone(UTC) > now:
            break
        tick = each.astimezone(UTC)
    return tick


def local(schedule: ScheduleSpec, moment: datetime) -> datetime:
    return moment.astimezone(ZoneInfo(schedule.timezone))
