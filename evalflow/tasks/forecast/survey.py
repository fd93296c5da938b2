"""What each series of a backtest shows of its own times. It takes whole series, and gives a row for each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from evalflow.core.columns import ROW
from evalflow.core.microseconds import DAY
from evalflow.engine.segments import Segments
from evalflow.engine.terms import Array
from evalflow.engine.time_steps import TimeSteps
from evalflow.tasks.forecast.times import FIRST_MONDAY, BacktestTimes, TimeScale

_SERIES = "series"
_EVERY_DAY = 0b1111111  # a set of weekdays has a bit for each, from Monday up
# Times that are merely a little off their steps have a common divisor far below any distance between them.
_MOST_STEPS_APART = 4


class Spacing(NamedTuple):
    """How far apart each series' times are. Arrays have a value for each series."""

    rows: Array
    windows: Array  # its distinct cutoffs
    times: Array  # its distinct times
    step: list[Array]  # on each scale: the longest that fits all its times exactly; 0 for a lone time
    lead: list[Array]  # on each scale: the shortest from a cutoff to its row
    usual_step: Array  # where its times are a little off their steps; otherwise NaN

    @classmethod
    def of(cls, survey: pl.DataFrame, scales: list[TimeScale]) -> "Spacing":
        return cls(
            rows=survey["rows"].to_numpy(),
            windows=survey["windows"].to_numpy(),
            times=survey["times"].to_numpy(),
            step=[survey[f"step {scale}"].to_numpy() for scale in scales],
            lead=[survey[f"lead {scale}"].to_numpy() for scale in scales],
            usual_step=survey["usual_step"].to_numpy(),
        )


class Week(NamedTuple):
    """When in the week and the day each dated series has its rows. Times of day are from midnight."""

    times: Array  # its distinct times
    weekdays: Array  # the set of those that have a row
    weekdays_within_windows: Array  # the set of those after a cutoff, up to its row
    cutoff_weekdays: Array  # on how many its cutoffs fall
    times_of_day: Array  # how many it has
    opens: Array  # the earliest of them
    closes: Array  # the latest
    earliest_cutoff_of_day: Array
    latest_cutoff_of_day: Array

    @classmethod
    def of(cls, survey: pl.DataFrame) -> "Week":
        return cls(*(survey[name].to_numpy() for name in cls._fields))


def survey_series(rows: pl.DataFrame, key: Sequence[str], columns: BacktestTimes) -> pl.DataFrame:
    """A row for each series, with its key, the ROW of its first, and what `Spacing` and `Week` are made of.

    Series mostly share their times and cutoffs, so only one of each such kind is looked at. They must share them on
    the clock too: in another time zone, the same instants are other opening hours.
    """
    kind = {"instants": _hash_of_pair(columns.time, columns.cutoff).sum()}
    if columns.is_dated:
        kind["clocks"] = _hash_of_pair(columns.time_clock, columns.cutoff_clock).sum()
    series = rows.group_by(key).agg(pl.min(ROW), **kind)
    series = series.with_columns(pl.min(ROW).over(list(kind)).alias(_SERIES)).drop(list(kind))
    one_of_each = series.filter(pl.col(ROW) == pl.col(_SERIES)).drop(ROW)
    found = _survey(rows.join(one_of_each, on=key, nulls_equal=True), columns)
    return series.join(found, on=_SERIES).drop(_SERIES)


def _hash_of_pair(time: pl.Expr, cutoff: pl.Expr) -> pl.Expr:
    return (time.hash() ^ cutoff.hash(seed=1)).hash()


def _survey(rows: pl.DataFrame, columns: BacktestTimes) -> pl.DataFrame:
    pair = _hash_of_pair(columns.time, columns.cutoff)
    counts = {
        "rows": pl.len(),
        "repeats": pl.len() - pair.n_unique(),
        "windows": columns.cutoff.n_unique(),
        "span_of_cutoffs": columns.cutoff.max() - columns.cutoff.min(),
        "longest_lead": columns.lead(TimeScale.ELAPSED).max(),
        **{f"lead {scale}": columns.lead(scale).min() for scale in columns.scales},
        **(_of_the_week(columns) if columns.is_dated else {}),
    }
    series = rows.group_by(_SERIES).agg(**counts).sort(_SERIES)
    repeated = rows.filter(pair.is_duplicated().over(_SERIES)) if series["repeats"].sum() else rows.clear()
    series = series.join(
        repeated.group_by(_SERIES).agg(repeat=pl.max(ROW)), on=_SERIES, how="left", maintain_order="left"
    )
    return series.with_columns(**_of_distinct_times(rows, columns))


def _of_the_week(columns: BacktestTimes) -> dict[str, pl.Expr]:
    day = (columns.time_clock - FIRST_MONDAY) // DAY
    cutoff_day = (columns.cutoff_clock - FIRST_MONDAY) // DAY
    two = pl.lit(2, pl.Int64)
    # A run of bits that starts after the cutoff's weekday. What passes Sunday is brought round to Monday.
    ahead = (two.pow((day - cutoff_day).clip(0, 7)) - 1) * two.pow((cutoff_day + 1) % 7)
    return {
        "weekdays": two.pow(day % 7).bitwise_or(),
        "weekdays_within_windows": ((ahead | (ahead // (_EVERY_DAY + 1))) & _EVERY_DAY).bitwise_or(),
        "cutoff_weekdays": two.pow(cutoff_day % 7).bitwise_or().bitwise_count_ones(),
        "times_of_day": (columns.time_clock % DAY).n_unique(),
        "opens": (columns.time_clock % DAY).min(),
        "closes": (columns.time_clock % DAY).max(),
        "earliest_cutoff_of_day": (columns.cutoff_clock % DAY).min(),
        "latest_cutoff_of_day": (columns.cutoff_clock % DAY).max(),
    }


def _of_distinct_times(rows: pl.DataFrame, columns: BacktestTimes) -> dict[str, Array]:
    """The longest step that fits all of a series' times on each scale, and its usual step where none fits well."""
    distinct = rows.with_columns(columns.time.alias("time")).unique([_SERIES, "time"]).sort(_SERIES, "time")
    series = distinct[_SERIES].to_numpy()
    times = distinct["time"].to_numpy()
    starts = np.flatnonzero(np.diff(series, prepend=-1))
    lengths = np.diff(starts, append=len(series))

    def distances(positions: Array) -> Array:
        from_the_last = np.diff(positions, prepend=positions[:1])
        from_the_last[starts] = 0
        return from_the_last

    found = {"times": lengths, "span": times[starts + lengths - 1] - times[starts]}
    for scale in columns.scales:
        apart = distances(distinct.select(columns.position(scale)).to_series().to_numpy())
        found[f"step {scale}"] = np.gcd.reduceat(apart.astype(np.int64), starts)
    apart = distances(times)
    shortest = np.minimum.reduceat(np.where(apart > 0, apart, np.inf), starts)
    divisor = np.maximum(found[f"step {TimeScale.ELAPSED}"], found.get(f"step {TimeScale.CLOCK}", 0))
    has_fractions = np.logical_or.reduceat(apart % 1 > 0, starts)
    in_doubt = (lengths > 1) & (has_fractions | (shortest > _MOST_STEPS_APART * divisor))

    found["usual_step"] = np.full(len(starts), np.nan)
    found["has_no_step"] = np.zeros(len(starts), dtype=bool)
    if in_doubt.any():
        chosen = np.repeat(in_doubt, lengths)
        segments = Segments.of_series(series[chosen], times[chosen])
        steps = TimeSteps(segments)
        # Months and shifted holidays make each step a little too long or too short, but not their mean.
        is_one_step = np.round(apart[chosen] / segments.spread(steps.step)) == 1
        steps.step = segments.sum(apart[chosen] * is_one_step) / segments.sum(is_one_step.astype(np.intp))
        found["usual_step"][in_doubt] = np.where(steps.is_irregular, np.nan, steps.step)
        found["has_no_step"][in_doubt] = steps.is_irregular & has_fractions[in_doubt]
    return found
