"""A forecast's errors by horizon, and its fan over time. Both are made of sums, so they hold no rows."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from evalflow.core.columns import TIME
from evalflow.core.effective_size import effective_size
from evalflow.core.wording import percent
from evalflow.engine.replicates import FULL, SQUARED
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, apply
from evalflow.result.figures import Chart, Figure, Rule, Trace
from evalflow.spec.sections import EvaluationSpec
from evalflow.tasks.charts.binning import FEWEST_ROWS, are_enough_to_show, positions, rounded
from evalflow.tasks.diagnosis import Diagnosis, WholeDataset
from evalflow.tasks.forecast.keys import HORIZON
from evalflow.tasks.regression.defaults import usual_levels
from evalflow.tasks.regression.outputs import interval_at, levels_of, shared_levels

_MOST_POINTS = 120  # that one chart can show
_MOST_FANS = 4  # each model takes a chart of its own


class _Groups:
    """Rows in equal stretches of a column. Means are placeholders until the summary's `wait()`."""

    def __init__(self, data: Summary, column: Term, first: Any, last: Any, size: int) -> None:
        self._data = data
        self._size = size
        self.position = apply(_share_of_span, column, first, last)
        self._group = apply(_stretch, self.position, size)
        self._weights = data.tally(self._group, size)[:, 0]

    def mean(self, term: Term) -> Array:
        """Of the groups that have enough rows to be shown."""
        totals = self._data.tally(self._group, self._size, term)[FULL, 0]
        is_shown = are_enough_to_show(effective_size(self._weights[FULL], self._weights[SQUARED]))
        return np.asarray((totals / self._weights[FULL])[is_shown])


def _share_of_span(values: Array, first: Any, last: Any) -> Array:
    return np.asarray((values - first) / (last - first)) if last > first else np.zeros(len(values))


def _stretch(position: Array, size: int) -> Array:
    return np.minimum((position * size).astype(np.intp), size - 1)


def diagnose(whole: WholeDataset[EvaluationSpec]) -> Diagnosis:
    data = whole.any_model
    is_backtest = HORIZON in data.roles.terms
    fanned = [str(model) for model, each in whole.plain.items() if levels_of(each.roles)]
    fanned = [model for model in fanned if not whole.spec.models[model].is_fitted][:_MOST_FANS]
    if not (is_backtest or fanned):
        return Diagnosis()
    spans = data.once("spans", lambda: _spans(whole, [TIME, HORIZON] if is_backtest else [TIME]))
    charts = [*_by_horizon(whole, *spans[HORIZON])] if is_backtest else []
    charts += _over_time(whole, fanned, *spans[TIME], with_all_forecasts=is_backtest)
    data.wait()
    figures: list[Figure] = [chart for chart in charts if chart.traces and chart.traces[0].x]
    return Diagnosis(figures)


def _spans(whole: WholeDataset[EvaluationSpec], columns: list[str]) -> dict[str, tuple[Any, Any]]:
    """The lowest and the highest value of each column, as NumPy holds them."""
    ends = [pl.col(name).min().append(pl.col(name).max()) for name in columns]
    (found,) = whole.rows.table.ask(lambda part: part.select(ends).drop_nulls())
    return {each.name: (each.to_numpy().min(), each.to_numpy().max()) for each in found}


def _by_horizon(whole: WholeDataset[EvaluationSpec], first: int, last: int) -> Iterator[Chart]:
    data = whole.any_model
    horizon = data.roles[HORIZON]
    groups = _Groups(data, horizon, first, last, min(int(last - first) + 1, _MOST_POINTS))
    x = positions(groups.mean(horizon))

    def trace(model: str | None, term: Term) -> Trace:
        y = rounded(groups.mean(term))
        return Trace(name=str(model), model=model, mark="line" if len(x) > 1 else "points", x=x, y=y)

    yield Chart(
        title="Error by horizon",
        caption="Errors usually grow as a forecast reaches further. With weekly cutoffs, weekdays show here too.",
        x_label="horizon, in steps",
        y_label="mean absolute error",
        traces=[
            trace(model, abs(each.error)) for model, each in whole.plain.items() if "prediction" in each.roles.terms
        ],
    )
    for level in usual_levels(shared_levels(each.roles for each in whole.plain.values()))[:1]:
        ends = {model: interval_at(each.roles, level) for model, each in whole.plain.items() if levels_of(each.roles)}
        yield Chart(
            title="Coverage by horizon",
            caption=f"The share of targets within the {percent(level)} interval, which should hold at every horizon.",
            x_label="horizon, in steps",
            y_label="coverage",
            traces=[trace(model, (low <= data.target) & (data.target <= high)) for model, (low, high) in ends.items()],
            rules=[Rule(value=level, label="nominal")],
        )


def _over_time(
    whole: WholeDataset[EvaluationSpec], fanned: list[str], first: Any, last: Any, *, with_all_forecasts: bool
) -> Iterator[Chart]:
    assert whole.spec.target
    data = whole.any_model
    size = min(math.ceil(whole.rows.count / (FEWEST_ROWS + 1)), _MOST_POINTS)
    groups = _Groups(data, Term(TIME), first, last, size)
    is_dated = isinstance(first, np.datetime64)
    x = _times(groups.mean(groups.position), first, last, counts_rows=not whole.spec.time)
    observed = Trace(name="observed", x=x, y=rounded(groups.mean(data.target)))
    y_label = whole.spec.target.column

    def chart(title: str, traces: list[Trace], remark: str = "") -> Chart:
        return Chart(
            title=title,
            caption="Each point is the mean over all series and windows in a short stretch of time." + remark,
            x_label=whole.spec.time or "row",
            y_label=y_label,
            x_scale="time" if is_dated else "number",
            traces=traces,
        )

    for model in fanned:
        roles = whole.plain[model].roles
        bands = []
        for level in reversed(usual_levels(levels_of(roles))):
            low, high = map(groups.mean, interval_at(roles, level))
            middle = groups.mean(roles["prediction"]) if "prediction" in roles.terms else (low + high) / 2
            name = f"{model}, with its {percent(level)} interval"
            bands.append(Trace(name=name, model=model, x=x, y=rounded(middle), low=rounded(low), high=rounded(high)))
        remark = " A mean varies less than its rows do, so the bands show the intervals' width, not their coverage."
        yield chart(f"Fan chart of {model}", [*bands, observed], remark)
    if with_all_forecasts:
        of_points = {model: each.prediction for model, each in whole.plain.items() if "prediction" in each.roles.terms}
        lines = [Trace(name=str(name), model=name, x=x, y=rounded(groups.mean(of_points[name]))) for name in of_points]
        yield chart("The series and its forecasts", [observed, *lines])


def _times(shares: Array, first: Any, last: Any, *, counts_rows: bool) -> list[Any]:
    if not isinstance(first, np.datetime64):
        return positions(first + shares * (last - first) + counts_rows)  # readers count rows from 1
    seconds = np.round(shares * ((last - first) / np.timedelta64(1, "s")))
    times: list[str] = np.datetime_as_string(first + seconds.astype("timedelta64[s]"), unit="auto").tolist()
    return times
