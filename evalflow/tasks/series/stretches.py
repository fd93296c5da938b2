"""Cuts time into a few stretches, so that a chart shows means and never a single row."""

import math
from typing import Any

import numpy as np

from evalflow.engine.ordered import Ordered
from evalflow.engine.terms import Array
from evalflow.result.figures import Chart, Trace
from evalflow.tasks.charts.binning import FEWEST_ROWS, rounded

_MOST_STRETCHES = 120  # points that one chart can show


class Stretches:
    """Each holds the same number of distinct times (the last, fewer), and is drawn at its middle one."""

    def __init__(self, rows: Ordered, time_column: str | None) -> None:
        times, time_of_row = rows.segments.distinct_times
        width = math.ceil(max(len(times) / _MOST_STRETCHES, FEWEST_ROWS * len(times) / len(time_of_row)))
        self._stretch = time_of_row // width
        self._weights = rows.weights
        sizes = np.bincount(self._stretch)
        self._shown = sizes >= FEWEST_ROWS
        self._totals = np.bincount(self._stretch, self._weights)
        firsts = np.arange(0, len(times), width)
        middles = times[(firsts + np.minimum(firsts + width, len(times)) - 1) // 2][self._shown]
        self._is_dated = times.dtype.kind == "M"
        self._axis = time_column or "row"
        self.times: list[Any]
        if self._is_dated:
            self.times = np.datetime_as_string(middles, unit="auto").tolist()
        else:
            first_row = 0 if time_column else 1  # readers count rows from 1
            self.times = (middles.astype(float) + first_row).tolist()
        series = len(rows.segments.lengths)
        self._caption = f"Each point is the mean of about {np.median(sizes):,.0f} rows"
        self._caption += f", across the {series:,} series." if series > 1 else "."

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
