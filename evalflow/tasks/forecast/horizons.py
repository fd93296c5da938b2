"""Counts the steps of a series' grid row by row, so that a horizon needs no other row and no memory."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from evalflow.core.microseconds import HOUR
from evalflow.engine.terms import Array
from evalflow.tasks.forecast.grids import Grids
from evalflow.tasks.forecast.times import BacktestTimes, TimeScale


@dataclass(frozen=True)
class StepCounter:
    grids: Grids
    times: BacktestTimes
    series_of_row: pl.Expr
    series: pl.Series  # in the order of `grids`

    @property
    def horizon(self) -> pl.Expr:
        """The open steps after the cutoff, up to the row's time. A cutoff between two steps counts as the earlier."""
        steps = self._lead / self.step
        slack = self._of_row(np.where(self.grids.is_exact, 0, 0.5))
        back = (steps - slack).ceil().cast(pl.Int64)
        if self.grids.has_closed_times.any():
            back = self._open_steps(self._in_calendar) - self._open_steps(self._in_calendar - back)
        return back.clip(lower_bound=1)

    @property
    def step(self) -> pl.Expr:
        return self._of_row(self.grids.step.astype(np.float64))

    @property
    def by_clock(self) -> pl.Expr:
        """The time in steps, from any origin."""
        return self._on_own_scale({scale: self.times.position(scale) for scale in self._scales}) / self.step

    @property
    def by_calendar(self) -> pl.Expr:
        """As `by_clock`, without the closed times."""
        is_closed = self._of_row(self.grids.has_closed_times)
        return pl.when(is_closed).then(self._open_steps(self._in_calendar)).otherwise(self.by_clock)

    @property
    def _scales(self) -> list[TimeScale]:
        return [TimeScale(each) for each in np.unique(self.grids.scale)]

    @property
    def _lead(self) -> pl.Expr:
        # Where the clocks change, the later cutoff is an hour late, which only longer steps can bear.
        times = self.times.with_later_cutoff() if self.grids.step.min() > HOUR else self.times
        return self._on_own_scale({scale: times.lead(scale) for scale in self._scales})

    @property
    def _in_calendar(self) -> pl.Expr:
        """The row's step, counted from the opening of some week."""
        return ((self.times.time_clock - self._of_row(self.grids.opens_at)) // self.step).cast(pl.Int64)

    def _open_steps(self, steps: pl.Expr) -> pl.Expr:
        in_a_day = self._of_row(self.grids.open_in_a_day)
        without_nights = _without_closed(steps, self._of_row(self.grids.steps_in_a_day), in_a_day)
        return _without_closed(without_nights, 7 * in_a_day, self._of_row(self.grids.open_days) * in_a_day)

    def _on_own_scale(self, by_scale: dict[TimeScale, pl.Expr]) -> pl.Expr:
        scale = self._of_row(self.grids.scale)
        *others, last = by_scale
        return pl.coalesce(*(pl.when(scale == int(each)).then(by_scale[each]) for each in others), by_scale[last])

    def _of_row(self, of_series: Array) -> pl.Expr:
        """Mostly all series are alike, which spares the look-up."""
        values = pl.Series(of_series)
        if values.n_unique() == 1:
            return pl.lit(values[0], values.dtype)
        return self.series_of_row.replace_strict(self.series, values, default=values[0], return_dtype=values.dtype)


def _without_closed(steps: pl.Expr, cycle: pl.Expr, are_open: pl.Expr) -> pl.Expr:
    """The first steps of each cycle are open. A closed one takes the number of the last open one."""
    return steps // cycle * are_open + pl.min_horizontal(steps % cycle, are_open - 1)
