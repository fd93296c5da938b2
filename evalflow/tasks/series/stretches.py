"""Cuts time into a few stretches, so that a chart shows means and never a single row."""

import math
from typing import Any

import numpy as np

from evalflow.engine.ordered import Ordered
from evalflow.engine.terms import Array
from evalflow.result.figures import Chart, Trace
from evalflow.tasks.charts.binning import FEWEST_ROWS, rounded

_MOST_STRETCHES = 120


class Stretches:
    """Each holds the same number of distinct times (the last, fewer), and is drawn at its middle one."""

    def __init__(self, rows: Ordered, time_column: str | None) -> None:
        times, moments = rows.segments.moments
        width = math.ceil(max(len(times) / _MOST_STRETCHES, FEWEST_ROWS * len(times) / len(moments)))
        self._stretch, self._weights = moments // width, rows.weights
        sizes = np.bincount(self._stretch)
        self._shown, self._totals = sizes >= FEWEST_ROWS, np.bincount(self._stretch, self._weights)
        firsts = np.arange(0, len(times), width)
        middles = times[(firsts + np.minimum(firsts + width, len(times)) - 1) // 2][self._shown]
        self._is_dated, self._axis = times.dtype.kind == "M", time_column or "row"
        self.times: list[Any] = (
            np.datetime_as_string(middles, unit="auto") if self._is_dated else middles.astype(float) + (not time_column)
        ).tolist()
        series = len(rows.segments.lengths)
        self._caption = f"Each point is the mean of about {np.median(sizes):,.0f} rows" + (
            f", across the {series:,} series." if series > 1 else "."
        )

    def trace(self, name: str, model: str | None, values: Array, *, band: bool = False) -> Trace:
        means = self._means(values)
        trace = Trace(name=name, model=model, x=self.times, y=rounded(means[self._shown]))
        if band:
            spread = np.sqrt(self._means(np.square(values - means[self._stretch])))
            trace.low, trace.high = (rounded((means + side * spread)[self._shown]) for side in (-1, 1))
        return trace

    def chart(self, title: str, y_label: str, traces: list[Trace], remark: str = "") -> Chart:
        return Chart(
            title=title,
            caption=self._caption + remark,
            x_label=self._axis,
            y_label=y_label,
            x_scale="time" if self._is_dated else "number",
            traces=traces,
        )

    def _means(self, values: Array) -> Array:
        return np.bincount(self._stretch, values if self._weights is None else values * self._weights) / self._totals
