"""A first config for forecasts and backtests."""

from dataclasses import replace
from itertools import combinations

from evalflow.data.profile import ColumnProfile
from evalflow.tasks.hints import FoundColumns, Guess, Hints, Margin, Plan
from evalflow.tasks.regression.hints import plan_for_numbers

_MOST_STEP_LENGTHS = 4  # months have four lengths. Times with more are those of events, and not of a series
_MOST_SERIES_COLUMNS = 8  # of which every pair is tried


def hints(found: FoundColumns) -> Hints | None:
    target = found.target
    time = found.time
    if not (target and target.is_number and time and found.predictions):
        return None
    cutoff = [
        column
        for column in found.saying("cutoff")
        if column.is_time == time.is_time and (column.is_time or column.is_number)
    ][:1]
    steps = time.sample.drop_nulls().unique().sort().diff().drop_nulls()
    is_regular = 0 < steps.n_unique() <= _MOST_STEP_LENGTHS or len(time.sample) < found.rows
    series = _series(found, [time, *cutoff])
    if series is None or not (cutoff or is_regular or found.choices.task == "forecast"):
        return None
    keys = [Guess("time", time.name, "the time that is forecast")]
    if series:
        keys.append(Guess("series", [column.name for column in series], "each has its own run of times"))
    keys += [Guess("cutoff", column.name, "the last time that each forecast knew") for column in cutoff]

    def plan() -> Plan:
        of_numbers = plan_for_numbers(target, found)
        margins = [Margin("mae", 0.02, is_relative=True)]
        return replace(
            of_numbers, keys=keys, used=[*of_numbers.used, *series, *cutoff], has_own_layout=True, margins=margins
        )

    return Hints(reason="the target is a number that is followed over time", specificity=2, plan=plan)


def _series(found: FoundColumns, times: list[ColumnProfile]) -> list[ColumnProfile] | None:
    """The fewest columns that tell the rows of one time apart. An id of single rows is no series."""
    repeating = [
        column
        for column in found.others
        if column not in times and 1 < column.distinct <= found.rows / 2
        if not (column.is_fractional or column.is_time or column.is_list)
    ]
    likeliest = sorted(repeating, key=lambda column: (not column.says("id", "entity", "item"), column.is_number))
    for size in range(3):
        for series in combinations(likeliest[:_MOST_SERIES_COLUMNS], size):
            if found.identifies([*times, *series]):
                return list(series)
    return None
