from datetime import datetime, timedelta

import pytest

from evalflow.schedule.clock import last_tick, next_tick
from evalflow.spec.sections import ScheduleSpec

# In 2030 Berlin goes from UTC+1 to UTC+2 on 31 March at 01:00 UTC, and back on 27 October at 01:00 UTC.
CASES = [
    ("0 6 * * *", "Europe/Berlin", ["03-30T05:00", "03-31T04:00", "04-01T04:00"]),
    ("30 2 * * *", "Europe/Berlin", ["03-30T01:30", "03-31T01:00", "04-01T00:30"]),
    ("30 2 * * *", "Europe/Berlin", ["10-26T00:30", "10-27T00:30", "10-28T01:30"]),
    ("0 * * * *", "Europe/Berlin", ["10-26T23:00", "10-27T00:00", "10-27T01:00", "10-27T02:00"]),
    ("0 * * * *", "Europe/Berlin", ["03-31T00:00", "03-31T01:00", "03-31T02:00"]),
    ("0 0 * * 1", "Asia/Kolkata", ["01-06T18:30", "01-13T18:30"]),
    ("0 30 2 * * *", "Europe/Berlin", ["03-30T01:30", "03-31T01:00", "04-01T00:30"]),
    ("0 30 2 * * *", "Europe/Berlin", ["10-26T00:30", "10-27T00:30", "10-28T01:30"]),
    ("5,45 30 2 * * *", "Europe/Berlin", ["03-30T01:30:45", "03-31T01:00:05", "03-31T01:00:45", "04-01T00:30:05"]),
    ("15 0 * * * *", "Europe/Berlin", ["10-26T23:00:15", "10-27T00:00:15", "10-27T01:00:15", "10-27T02:00:15"]),
    ("0 30 1 * * *", "America/New_York", ["11-02T05:30", "11-03T05:30", "11-04T06:30"]),
]


@pytest.mark.parametrize(("cron", "timezone", "expected"), CASES)
def test_ticks_across_changes_of_the_clocks(cron, timezone, expected):
    schedule = ScheduleSpec(cron=cron, timezone=timezone)
    ticks = [datetime.fromisoformat(f"2030-{each}Z") for each in expected]
    now = ticks[0]
    while now < ticks[-1]:
        assert last_tick(schedule, now) == max(tick for tick in ticks if tick <= now)
        assert next_tick(schedule, now) == min(tick for tick in ticks if tick > now)
        now += timedelta(minutes=10)
