"""The rows of a backtest: the rules that they must keep, and the columns that their cutoffs give."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np
import polars as pl

from evalflow.core.columns import ALSO_CLUSTER, PERIOD, ROW, TIME
from evalflow.data.adjacent import hash_of
from evalflow.data.checks import Check, finite, is_absent, present
from evalflow.data.groups import CountedTable, map_groups
from evalflow.data.hashing import stable_hash
from evalflow.data.inputs import Input
from evalflow.data.rows import RoleColumns, Rows
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Term, Value
from evalflow.errors import DataError, counted, listing
from evalflow.result.records import Finding
from evalflow.sources.dataset import Kind
from evalflow.spec.sections import EvaluationSpec
from evalflow.tasks.forecast.grids import Grids, choose_grids
from evalflow.tasks.forecast.horizons import StepCounter
from evalflow.tasks.forecast.keys import HORIZON, cutoff_of
from evalflow.tasks.forecast.naive import BY_CALENDAR, BY_CLOCK, STEP_SECONDS
from evalflow.tasks.forecast.survey import survey_series
from evalflow.tasks.forecast.times import BacktestTimes
from evalflow.tasks.series.task import series_keys

_CUTOFF = "role:cutoff"
_CLOCKS = "role:time clock", "role:cutoff clock"
_STRIDE = "role:stride"
_ONE_SERIES = "role:one series"
_EXAMPLES = 3
# A backtest that spans fewer windows' lengths than this is too short for stretches of time to be independent. Its
# cutoffs are then units too, and so are its series, if there are enough. Both are tuned in benchmarks/uncertainty.
_FEWEST_LENGTHS = 8
_FEWEST_SERIES = 5
_ON_SHORTNESS = Finding(
    "short_backtest",
    "The backtest is short for its horizon, so intervals can hardly see a shock that lasts through a window and that "
    "all series share. More cutoffs, over a longer time, would show that.",
)


def inputs(spec: EvaluationSpec) -> list[Input]:
    """The time and the cutoff as instants, and then on the clock."""
    kinds: list[Kind] = ["time", "clock"]
    return [Input(column or "", kind) for kind in kinds for column in (spec.time, cutoff_of(spec))]


def add_cutoffs(roles: RoleColumns, spec: EvaluationSpec, schema: pl.Schema) -> None:
    time, cutoff, *clocks = inputs(spec)
    if schema[time.name].is_temporal() != schema[cutoff.name].is_temporal():
        dated, numbered = (time, cutoff) if schema[time.name].is_temporal() else (cutoff, time)
        raise DataError(
            f"{dated.subject} holds dates, and {numbered.column!r} numbers. Write `time` and `cutoff` in the same way."
        )
    roles.columns[_CUTOFF] = cutoff.values
    roles.columns |= {name: column.values for name, column in zip(_CLOCKS, clocks, strict=True)}
    if schema[cutoff.name].is_float():
        roles.checks += [finite(cutoff), replace(present(cutoff, "cutoff"), broken=is_absent(cutoff.values))]
    else:
        roles.checks.append(present(cutoff, "cutoff"))
    times = BacktestTimes.of((time.name, cutoff.name), (clocks[0].name, clocks[1].name), schema)
    shown = pl.format("{}, cutoff {}", time.values.cast(pl.String), cutoff.values.cast(pl.String))
    remedy = "Such a row was known when it was forecast, so it is a leak. Filter these rows out, or mend the cutoffs."
    is_leak = times.time <= times.cutoff
    if schema[cutoff.name].is_float():
        is_leak &= cutoff.values.is_not_nan()  # NaN is above every number
    roles.checks.append(Check(is_leak, time.subject, f"is at or before its {cutoff.column!r}", remedy, shown))
    if not times.is_dated:
        roles.checks.append(_not_dates_as_numbers(time, times, shown))


def _not_dates_as_numbers(time: Input, times: BacktestTimes, shown: pl.Expr) -> Check:
    """From 202412 to 202501 is one month, and not 89 steps."""
    numbers = times.time
    has_year = numbers.is_between(1900_00, 2100_00) | numbers.is_between(1900_00_00, 2100_00_00)
    looks_dated = (has_year & (numbers % 100).is_between(1, 53)).all()  # a day, a week or a month
    jumps = (numbers // 100 > times.cutoff // 100) & (times.cutoff % 100).is_between(1, 53)
    return Check(
        looks_dated & jumps,
        time.subject,
        "seems to hold dates written as numbers, which jump at the end of a month or a year,",
        'Give the dataset a `date_format`, such as "%Y%m%d", or number the steps 1, 2, 3 and so on.',
        shown,
    )


def with_horizons(rows: Rows, spec: EvaluationSpec, scratch: Path) -> Rows:
    """Only each series' times are brought together. The rows themselves stay where they are."""
    times = BacktestTimes.of((TIME, _CUTOFF), _CLOCKS, rows.everything.schema)
    key = [column.name for column in series_keys(spec)]
    survey = _survey(rows, key, times, scratch)
    _refuse_repeats(survey, rows, spec)
    _refuse_uneven_times(survey, rows, spec)
    grids = choose_grids(survey, times)
    series = hash_of(key) if key else pl.col(ROW) * 0
    counter = StepCounter(grids, times, series, survey.select(series).to_series())

    columns = {HORIZON: counter.horizon, BY_CLOCK: counter.by_clock, _STRIDE: pl.lit(_usual_stride(survey, grids))}
    if grids.has_closed_times.any():
        columns |= {BY_CALENDAR: counter.by_calendar, STEP_SECONDS: counter.step / 1e6}
    is_short = np.median(survey["span"] / survey["longest_lead"]) < _FEWEST_LENGTHS
    if is_short:
        columns[f"{PERIOD} of cutoffs"] = pl.col(_CUTOFF)
    if is_short and len(survey) >= _FEWEST_SERIES:
        columns[ALSO_CLUSTER] = stable_hash(map(pl.col, key))
    for_slices = {Input(HORIZON, kind).name: pl.col(HORIZON) for kind in get_args(Kind)}
    for_slices[Input(HORIZON, "number").name] = pl.col(HORIZON).cast(pl.Float64)
    method = (
        f"{HORIZON!r} counts the steps from {cutoff_of(spec)!r} to {spec.time!r}, each of "
        f"{grids.describe(is_dated=times.is_dated)}. Intervals allow for windows that overlap."
    )
    return replace(
        rows,
        everything=rows.everything.pipe(lambda part: part.with_columns(**columns).with_columns(**for_slices)),
        findings=(*rows.findings, _ON_SHORTNESS) if is_short else rows.findings,
        method=(*rows.method, method),
    )


def _usual_stride(survey: pl.DataFrame, grids: Grids) -> float:
    """About how many steps lie between two cutoffs."""
    cutoffs = survey["windows"].to_numpy()
    if not (has_several := cutoffs > 1).any():
        return np.inf
    steps = survey["span_of_cutoffs"].to_numpy() / grids.step
    return float(np.median(steps[has_several] / (cutoffs[has_several] - 1)))


def independent_rows(data: Summary) -> Value:
    """A window counts once, and only for the part of its horizon that the next one does not share."""
    horizon = data.roles[HORIZON]
    horizons_in_a_window = np.sqrt(12 * data.variance(horizon) + 1)  # exact for consecutive ones
    return data.effective_rows / horizons_in_a_window * data.mean(np.minimum(Term(_STRIDE) / horizon, 1))


def _survey(rows: Rows, key: list[str], times: BacktestTimes, scratch: Path) -> pl.DataFrame:
    by = [*map(pl.col, key)] or [(pl.col(ROW) * 0).alias(_ONE_SERIES)]
    table = CountedTable(rows.everything.select(ROW, TIME, _CUTOFF, *_CLOCKS, *by), rows.count + rows.dropped)
    key = key or [_ONE_SERIES]
    surveyed = map_groups(partial(survey_series, key=key, columns=times), key, [table], scratch)
    (survey,) = surveyed.ask(lambda part: part)
    return survey


def _refuse_repeats(survey: pl.DataFrame, rows: Rows, spec: EvaluationSpec) -> None:
    repeated = survey.drop_nulls("repeat")
    if repeated.is_empty():
        return
    places = "; ".join(map(rows.locate, repeated["repeat"].unique().sort().head(_EXAMPLES)))
    raise DataError(
        f"Column {spec.time!r} has a repeated time within one {listing(map(repr, [*spec.series, cutoff_of(spec)]))} in "
        f"{counted(int(repeated['repeats'].sum()), 'row')}, such as: {places}. A window has one row for each "
        "time: remove the repeats, or list under `series` every column that tells series apart."
    )


def _refuse_uneven_times(survey: pl.DataFrame, rows: Rows, spec: EvaluationSpec) -> None:
    if uneven := survey.filter("has_no_step")[ROW].to_list():
        raise DataError(
            f"Column {spec.time!r} has no even steps in the series that begins at {rows.locate(uneven[0])}, so a "
            "horizon cannot be counted. Number the times and the cutoffs 1, 2, 3 and so on."
        )
