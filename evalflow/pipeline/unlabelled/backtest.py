"""Learns each model's calibration on the reference, and tries it there: each period is estimated from other periods."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from evalflow.core.columns import FREQUENCY, PERIOD, TARGET, WEIGHT
from evalflow.data.design import period_inputs, refuse_dates_beside_numbers
from evalflow.data.inputs import Input
from evalflow.data.slicing import WHOLE, Slicing
from evalflow.engine.replicates import FULL
from evalflow.engine.scan import values_in
from evalflow.engine.terms import Array
from evalflow.errors import DataError
from evalflow.intervals.backtests import FEWEST_PERIODS, Backtest, standard_error
from evalflow.intervals.estimates import Estimate
from evalflow.metrics.ids import MetricId
from evalflow.metrics.measurements import Key
from evalflow.metrics.on_reference import Counterpart
from evalflow.pipeline.estimating import estimate
from evalflow.pipeline.slicing import Sliced
from evalflow.pipeline.summariser import Summariser, open_summariser
from evalflow.pipeline.unlabelled import periods
from evalflow.pipeline.unlabelled.imputation import BACKTEST_FOLD, expecting
from evalflow.pipeline.unlabelled.periods import Periods
from evalflow.pipeline.unlabelled.sample import for_imputation, sampled, unit_of
from evalflow.plugins.registry import Registry
from evalflow.tasks.calibration import Calibration, Calibrator

# Each is a stretch of periods, left out in turn. So the errors include a slow drift, as from one season to the next.
_FOLDS = 4
_RANDOM_GROUPS = 20  # in place of periods; Student's t is then 2.1
_MOST_PERIODS = 128  # more would narrow no interval by 1%
_MOST_CELLS = 20_000  # slices × periods × classes, each with 32 buckets


class Cells(NamedTuple):
    """One slicing of the reference, crossed with periods. The last cell holds the periods that are not tried."""

    counterpart: Counterpart
    periods: Periods
    tried: Array  # which periods
    slicing: Slicing

    def by_slice_and_period(self, by_cell: Array) -> Array:
        return by_cell[:-1].reshape(-1, len(self.tried))


class Tried(NamedTuple):
    """One metric of one model."""

    backtests: dict[Slicing, Backtest]  # by the evaluated dataset's slicing
    power: int  # of the rows' weight, with which the metric grows: 1 for a total, and 0 for a mean


@dataclass(frozen=True)
class ReferenceSample:
    sliced: Sliced  # of a sample, by the whole and then by cells
    frame: pl.DataFrame
    cells: dict[Slicing, Cells]  # by the evaluated dataset's slicing, the whole first
    periods_in_time: int | None  # None without a column of times
    summariser: Summariser

    @classmethod
    def prepare(cls, own: Sliced, slicings: list[Slicing], scratch: Path) -> "ReferenceSample":
        assert own.reference
        if not own.reference.rows.has_target:
            raise DataError("No row has a target, so nothing can be estimated from it. Name a dataset with labels.")
        reference = own.reference.by([each.spec.without_periods for each in slicings])
        rows, frame = sampled(reference.rows)
        by_slicing, periods_in_time = _periods(own, slicings, frame, unit_of(rows))
        frame = for_imputation(rows).everything.parts[0].collect()
        of_whole = by_slicing[own.whole]
        frame = frame.with_columns(pl.Series(BACKTEST_FOLD, of_whole.of_row * _FOLDS // of_whole.count))

        cells = {}
        for index, slicing in enumerate(slicings):
            other = reference.slicing_by(slicing.spec.without_periods)
            assert other
            name = f"backtest:cell {index}"
            cells[slicing], codes = _cross(Counterpart(slicing, other), by_slicing[slicing], frame, name, rows.classes)
            frame = frame.with_columns(pl.Series(name, codes))
        rows = replace(rows, everything=replace(rows.everything, parts=[frame.lazy()]))
        whole = Slicing.of_complete_rows(WHOLE, [{}], [rows.count])
        sliced = replace(
            reference, rows=rows, slicings=[whole, *(each.slicing for each in cells.values())], series=None
        )
        progress = partial(own.plan.progress, f"{own.plan.name}: trying the estimates on the reference")
        return cls(sliced, frame, cells, periods_in_time, open_summariser(sliced, scratch, progress))

    def learn(self, calibrator: Calibrator) -> tuple[Calibration, list[Calibration]]:
        """From all its rows; and from those outside each fold."""
        weight = self.frame[FREQUENCY].to_numpy()
        if WEIGHT in self.frame:
            weight = weight * self.frame[WEIGHT].to_numpy()
        fold = self.frame[BACKTEST_FOLD].to_numpy()
        # A lone fold cannot be left out. It gives no interval either.
        outside = [weight * (fold != each) for each in range(fold.max() + 1)] if fold.any() else [weight]
        output = values_in(self.frame, calibrator.output)
        of_all, *of_folds = calibrator.learn(output, self.frame[TARGET].to_numpy(), [weight, *outside])
        return of_all, of_folds

    def try_out(
        self, model: str | None, calibrator: Calibrator, of_folds: list[Calibration], metrics: list[MetricId]
    ) -> dict[MetricId, Tried]:
        registry = self.sliced.plan.registry
        keys = [(model, metric, cells.slicing) for metric in metrics for cells in self.cells.values()]
        jobs: dict[Hashable, Callable[[], Any]] = {
            key: partial(estimate, self.summariser, key, registry) for key in keys
        }
        jobs |= {metric: partial(self._power, model, metric) for metric in metrics}
        jobs |= {
            each.slicing: partial(total_weight, self.summariser, model, each.slicing) for each in self.cells.values()
        }
        measured = self.summariser.store.settle(jobs)
        imputed = expecting(self.summariser, model, calibrator, of_folds)
        estimated = imputed.store.settle({key: partial(_estimated, imputed, key, registry) for key in keys})

        def backtest(metric: MetricId, cells: Cells) -> Backtest:
            key = model, metric, cells.slicing
            by_period = cells.by_slice_and_period
            return Backtest(
                measured=by_period(measured[key].value),
                estimated=by_period(estimated[key]),
                noise=by_period(standard_error(measured[key])),
                rows=by_period(cells.slicing.rows),
                scale=by_period(measured[cells.slicing] ** measured[metric]),
                is_in_time=bool(cells.periods.starts),
            )

        return {
            metric: Tried({own: backtest(metric, cells) for own, cells in self.cells.items()}, measured[metric])
            for metric in metrics
        }

    def _power(self, model: str | None, metric: MetricId) -> int:
        """A formula does not say whether it is a total, but twice the weights show it."""
        if np.isfinite(metric.metric.range).all():
            return 0
        whole = self.sliced.whole
        values = []
        for times in (1, 2):
            grouping = self.summariser.plain[whole]
            assert grouping.weight is not None
            heavier = self.summariser.store.once(
                ("heavier", times), partial(replace, grouping, weight=grouping.weight * times)
            )
            summariser = replace(self.summariser, plain={whole: heavier}, resampled={whole: []})
            values.append(_estimated(summariser, (model, metric, whole), self.sliced.plan.registry)[0])
        power = np.log2(values[1] / values[0])
        return round(power) if np.isfinite(power) else 0


def total_weight(summariser: Summariser, model: str | None, slicing: Slicing) -> Array:
    """A job for the store."""
    (data,) = summariser.summaries(model, slicing, resampled=False)
    return np.asarray(data.total()[FULL])


def _estimated(summariser: Summariser, key: Key, registry: Registry) -> Array:
    found = estimate(summariser, key, registry)
    assert isinstance(found, Estimate), "it applied to the same model on the evaluated rows"
    return found.value


def _periods(
    own: Sliced, slicings: list[Slicing], frame: pl.DataFrame, unit: pl.Expr
) -> tuple[dict[Slicing, Periods], int | None]:
    """The reference's periods for each slicing, and how many there are in time. If too few, rows are dealt out."""
    time = own.plan.spec.time
    column = Input(time, "clock").name if time else PERIOD
    in_time = None
    if column in frame and column in own.rows.table.schema and frame[column].count():
        dtype = frame.schema[column]
        clock = Input(time, "clock") if time else period_inputs(own.plan.spec)[0]
        refuse_dates_beside_numbers(clock, own.rows.table.schema[column], dtype)
        times = frame.select(periods.as_number(column, dtype)).to_series().to_numpy()
        spans = periods.spans(own.rows, column, slicings)
        by_span = {span: periods.in_time(times, span, are_dates=dtype.is_temporal()) for span in set(spans.values())}
        in_time = by_span[spans[own.whole]].count
        if in_time >= FEWEST_PERIODS:
            return {slicing: by_span[span] for slicing, span in spans.items()}, in_time
    groups = periods.at_random(frame.select(unit).to_series().to_numpy(), _RANDOM_GROUPS)
    return dict.fromkeys(slicings, groups), in_time


def _cross(
    counterpart: Counterpart, by_period: Periods, frame: pl.DataFrame, column: str, classes: tuple[str, ...]
) -> tuple[Cells, Array]:
    """The cells, and each row's own, which belongs in that column. Of too many periods, an even selection is tried."""
    slices = len(counterpart.slicing.slices)
    room = np.clip(_MOST_CELLS // (slices * max(len(classes), 1)), FEWEST_PERIODS, _MOST_PERIODS)
    count = int(min(by_period.count, room))
    tried = np.arange(count) * by_period.count // count
    place = np.full(by_period.count, -1)
    place[tried] = np.arange(count)
    place_of_row = place[by_period.of_row]
    slice_of_row = frame.with_columns(counterpart.slicing.code.alias(column))[column].to_numpy()
    codes = np.where(place_of_row < 0, slices * count, slice_of_row * count + place_of_row)
    rows = np.bincount(codes, frame[FREQUENCY].to_numpy(), slices * count + 1)
    slicing = Slicing.of_complete_rows(counterpart.slicing.spec, [{}] * len(rows), rows.tolist())
    return Cells(counterpart, by_period, tried, replace(slicing, code=pl.col(column))), codes
