"""Cuts time into a few stretches, so that a chart shows means and never a single row."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from evalflow.engine.ordered import Tally
from evalflow.engine.series_states import TimeSums
from evalflow.engine.terms import Array
from evalflow.result.figures import Chart, Trace
from evalflow.tasks.charts.binning import FEWEST_ROWS, rounded
from evalflow.tasks.series.noise import Noise

_MOST_STRETCHES = 120  # points that one chart can show


def sums_at_each_time(tally: Tally, origin: float, *noises: Noise) -> TimeSums:
    """The rows, their weight, their target, and each noise with its square about an `origin` near it."""
    weights = tally.rows.weights

    def weighted(values: Array) -> Array:
        return values if weights is None else values * weights

    def amounts() -> Iterator[Array | None]:
        yield from (None, weights, weighted(noises[0].targets))
        for noise in noises:
            values = noise.values - origin if origin else noise.values
            yield from (weighted(values), weighted(np.square(values)))

    return tally.by_time(amounts())


class Stretches:
    """Each holds the same number of distinct times (the last, fewer), and is drawn at its middle one."""

    def __init__(
        self, by_time: TimeSums, origin: float, models: Sequence[str | None], series: int, time_column: str | None
    ) -> None:
        """`by_time` comes from `sums_at_each_time`, with a noise for each of the `models`."""
        times = by_time.times
        width = math.ceil(max(len(times) / _MOST_STRETCHES, FEWEST_ROWS * len(times) / by_time.sums[0].sum()))
        firsts = np.arange(0, len(times), width)
        sizes, weights, *totals = np.add.reduceat(by_time.sums, firsts, axis=1)
        is_shown = sizes >= FEWEST_ROWS
        self.observed, *moments = (each[is_shown] / weights[is_shown] for each in totals)
        self.means: dict[str | None, Array] = {}
        self.deviations: dict[str | None, Array] = {}
        for model, mean, square in zip(models, moments[::2], moments[1::2], strict=True):
            self.means[model] = origin + mean
            self.deviations[model] = np.sqrt(np.maximum(square - mean**2, 0))

        middles = times[(firsts + np.minimum(firsts + width, len(times)) - 1) // 2][is_shown]
        self._is_dated = times.dtype.kind == "M"
        self._axis = time_column or "row"
        self.times: list[Any]
        if self._is_dated:
            self.times = np.datetime_as_string(middles, unit="auto").tolist()
        else:
            first_row = 0 if time_column else 1  # readers count rows from 1
            self.times = (middles.astype(float) + first_row).tolist()
        self._caption = f"Each point is the mean of about {np.median(sizes):,.0f} rows"
        self._caption += f", across the {series:,} series." if series > 1 else "."
        if by_time.halvings[0]:
            self._caption += f" They are those of one time in {2 ** int(by_time.halvings[0]):,}, picked at random."

    def line(self, name: str, model: str | None, means: Array) -> Trace:
        return Trace(name=name, model=model, x=self.times, y=rounded(means))

    def band(self, name: str, model: str | None) -> Trace:
        """The model's noise, and one standard deviation either side."""
        means = self.means[model]
        trace = self.line(name, model, means)
        trace.low = rounded(means - self.deviations[model])
        trace.high = rounded(means + self.deviations[model])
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
