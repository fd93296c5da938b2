"""Says how the estimates were made and where they cannot be trusted, and draws how they did on the reference."""

from collections.abc import Iterator, Mapping

import numpy as np

from evalflow.core.columns import TARGET
from evalflow.core.wording import number, percent
from evalflow.data.slicing import Slicing
from evalflow.errors import counted, listing
from evalflow.intervals.backtests import FEWEST_PERIODS
from evalflow.metrics.ids import MetricId
from evalflow.pipeline.unlabelled.backtest import ReferenceSample, Tried
from evalflow.result.figures import Chart, Trace
from evalflow.result.numbers import numbers
from evalflow.result.records import Finding
from evalflow.tasks.calibration import Calibrator

_FEW_ROWS = 500  # a calibration from so many already moves an estimate of accuracy by about 0.04
_FEW_OF_RARER_CLASSES = 30  # the usual rule of thumb for a share
_UNSEEN_SHARE = 0.01  # fewer rows than this move no estimate much
_UNSEEN_BY_CHANCE = 10  # over the reference's rows; a like sample has 2 on average, and this many once in 2,000 times
_CLEAR_OF_NOISE = 4  # standard errors; several metrics are looked at on every run
_NOTABLE_ERROR = 0.05  # of the value
_MOST_CHARTS = 4


def method(reference: ReferenceSample, calibrators: Mapping[str | None, Calibrator]) -> str:
    spec = reference.sliced.plan.spec
    ways = listing(f"{model} by {each.method}" for model, each in calibrators.items())
    sentence = (
        f"Estimated metrics read no label of these rows. They are expected values, from a calibration on "
        f"{counted(reference.sliced.rows.count, 'row')} of {spec.reference!r}: {ways}."
    )
    if not spec.intervals.enabled:
        return sentence
    periods = next(iter(reference.cells.values())).periods
    parts = f"periods of {periods.length}" if periods.starts else "random groups of rows"
    return f"{sentence} Their intervals include how wrong the estimate was on its {periods.count:,} {parts}."


def on_reference(reference: ReferenceSample) -> Iterator[Finding]:
    spec = reference.sliced.plan.spec
    in_time = reference.periods_in_time
    if spec.intervals.enabled and (in_time or 0) < FEWEST_PERIODS:
        if in_time is None:
            cause = "There is no `time`"
            remedy = "Add `time`."
        else:
            cause = f"The reference has only {counted(in_time, 'period')} of time"
            remedy = f"Give it at least {FEWEST_PERIODS}, and best 20 or more."
        message = (
            f"{cause}, so the intervals of the estimates take the rows to be independent. They leave out how one day "
            f"differs from another, which is often most of the error. {remedy}"
        )
        yield Finding("estimate_without_periods", message, prominent=True)
    if shortage := _shortage(reference):
        message = f"The reference is small: it has {shortage}, so the estimates are rough. Give it more rows."
        yield Finding("small_reference", message, prominent=True)


def _shortage(reference: ReferenceSample) -> str | None:
    rows = reference.sliced.rows
    if rows.count < _FEW_ROWS:
        return f"only {counted(rows.count, 'labelled row')}"
    if not rows.classes:
        return None
    by_class = np.bincount(reference.frame[TARGET].to_numpy())
    rarer = int(by_class.sum() - by_class.max())
    return f"only {counted(rarer, 'row')} outside its commonest class" if rarer < _FEW_OF_RARER_CLASSES else None


def on_unseen(model: str | None, share: float, reference: ReferenceSample) -> Iterator[Finding]:
    if share > max(_UNSEEN_SHARE, _UNSEEN_BY_CHANCE / len(reference.frame)):
        message = (
            f"In {percent(share)} of the rows, the output of {model} lies outside the range that it has on the "
            "reference, so its estimates cannot be trusted. Check the model's inputs, or renew the reference."
        )
        yield Finding("outside_reference", message, model, prominent=True)


def on_lasting_errors(model: str | None, tried: Mapping[MetricId, Tried], whole: Slicing) -> Iterator[Finding]:
    """The calibration does not know all that some metrics depend on, such as a column of costs."""
    for metric, (backtests, _) in tried.items():
        backtest = backtests[whole]
        (error,) = backtest.mean(backtest.error)
        (spread,) = backtest.mean(np.square(backtest.error - error))
        (periods,) = backtest.variances.periods
        (size,) = backtest.mean(abs(backtest.measured / backtest.scale))
        is_clear = periods >= FEWEST_PERIODS and abs(error) > _CLEAR_OF_NOISE * np.sqrt(spread / (periods - 1))
        if is_clear and abs(error) > _NOTABLE_ERROR * size:
            (estimated,) = backtest.mean(backtest.estimated)
            (measured,) = backtest.mean(backtest.measured)
            message = (
                f"{metric} of {model} is off even on the reference, where it averages {number(estimated)} and the "
                f"labels give {number(measured)}. Its interval allows for that."
            )
            yield Finding("estimate_is_off", message, model, prominent=True)


def charts(
    tried: Mapping[str | None, Mapping[MetricId, Tried]], reference: ReferenceSample, whole: Slicing
) -> list[Chart]:
    cells = reference.cells[whole]
    if not cells.periods.starts:
        return []
    starts = np.array(cells.periods.starts)[cells.tried].tolist()
    by_metric: dict[MetricId, Chart] = {}
    for model, of_model in tried.items():
        for metric, (backtests, _) in of_model.items():
            chart = Chart(
                title=f"{metric} on the reference",
                caption=f"Each period of {cells.periods.length} is estimated from other periods. How far the labels "
                "then lie from the estimate sets the width of its interval.",
                section="Estimates",
                x_label="period",
                y_label=str(metric.measured),
                x_scale="time" if isinstance(starts[0], str) else "number",
            )
            backtest = backtests[whole]
            estimated, measured = (
                numbers(np.where(backtest.is_usable, each, np.nan)[0])
                for each in (backtest.estimated, backtest.measured)
            )
            by_metric.setdefault(metric, chart).traces += [
                Trace(name=f"{model}, estimated", model=model, x=starts, y=estimated),
                Trace(name=f"{model}, measured", model=model, mark="points", x=starts, y=measured),
            ]
    return list(by_metric.values())[:_MOST_CHARTS]
