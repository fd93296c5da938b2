"""The series over time, its autocorrelations, and what a reader should know about its rows' order."""

from collections.abc import Iterator

import numpy as np

from evalflow.core.wording import percent, slice_name
from evalflow.engine.segments import Segments
from evalflow.engine.terms import Array
from evalflow.engine.time_steps import time_steps_of
from evalflow.errors import counted, listing
from evalflow.intervals.distributions import chi_square_p, critical
from evalflow.result.figures import Chart, Figure, Rule, Trace
from evalflow.result.records import Finding
from evalflow.spec.sections import EvaluationSpec
from evalflow.tasks.charts.binning import rounded
from evalflow.tasks.diagnosis import Diagnosis, WholeDataset
from evalflow.tasks.regression.diagnostics import of_point_predictions
from evalflow.tasks.series.noise import LAGS, LEVEL, Noise, noise_of
from evalflow.tasks.series.stretches import Stretches

Noises = dict[str | None, Noise]

_MOST_LAGS = 40  # bars that one chart can show
_FEWEST_FOR_CHART = 4  # rows of a series; fewer give hardly a lag to draw
_P_VALUE_BINS = 20  # so that the first bar is the series rejected at 5%


def diagnose(whole: WholeDataset[EvaluationSpec]) -> Diagnosis:
    if whole.rows.table.workers.remote:  # the rows would have to come to one place
        return Diagnosis()
    if whole.spec.models and not (whole := of_point_predictions(whole)).plain:
        return Diagnosis()
    ordered = {model: noise_of(data) for model, data in whole.plain.items()}
    noises = {model: noise for model, (_, noise) in ordered.items()}
    rows, first = next(iter(ordered.values()))
    stretches = Stretches(rows, whole.spec.time)
    figures: list[Figure] = [
        *_over_time(whole, stretches, first, noises),
        *_autocorrelations(whole, noises),
        *_p_values(noises),
    ]
    return Diagnosis(figures, [*_on_order(whole, rows.segments), *_on_untestable(whole, noises)])


def _over_time(
    whole: WholeDataset[EvaluationSpec], stretches: Stretches, first: Noise, noises: Noises
) -> Iterator[Chart]:
    assert whole.spec.target is not None
    target = whole.spec.target.column
    if not stretches.times:
        return
    band = " The band is one standard deviation either side; for white noise, it and the line stay level."
    if None in noises:
        yield stretches.chart("The series", target, [stretches.trace(target, None, first.values, band=True)], band)
        return
    predicted = [stretches.trace(str(model), model, noise.targets - noise.values) for model, noise in noises.items()]
    observed = stretches.trace("observed", None, first.targets)
    yield stretches.chart("The series and its forecasts", target, [observed, *predicted])
    traces = [stretches.trace(str(model), model, noise.values, band=True) for model, noise in noises.items()]
    chart = stretches.chart("Residuals over time", "target − prediction", traces, band)
    chart.rules.append(Rule(value=0))
    yield chart


def _autocorrelations(whole: WholeDataset[EvaluationSpec], noises: Noises) -> Iterator[Chart]:
    tested = {model: noise for model, noise in noises.items() if noise.testable(_FEWEST_FOR_CHART).any()}
    if not tested:
        return
    lengths = np.concatenate([noise.n[noise.testable(_FEWEST_FOR_CHART)] for noise in tested.values()])
    length = int(np.median(lengths))
    several = len(lengths) > len(tested)
    lags = range(1, min(int(10 * np.log10(length)), length - 1, _MOST_LAGS) + 1)  # as R chooses
    confidence = whole.spec.intervals.confidence
    x = [float(lag) for lag in lags]
    limit = np.full(len(lags), critical(1 - confidence) / np.sqrt(length))
    traces = [
        Trace(name="white noise", mark="reference", x=x, y=rounded(0 * limit), low=rounded(-limit), high=rounded(limit))
    ]
    for model, noise in tested.items():
        table = np.array([noise.acf(lag) for lag in lags])[:, noise.testable(len(lags) + 1)]
        table = table[:, ~np.isnan(table).any(axis=0)]  # gaps may leave a lag with no rows
        if table.size:
            trace = Trace(name=model or "series", model=model, mark="bars", x=x, y=rounded(table.mean(axis=1)))
            if several:
                trace.low, trace.high = map(rounded, np.quantile(table, [0.1, 0.9], axis=1))
            traces.append(trace)
    caption = f"White noise of {length:,} rows stays within the band at {percent(confidence)} of lags."
    if several:
        caption += " Bars are means over the series, and whiskers hold the middle 80% of them."
    yield Chart(
        title="Autocorrelation" + ("" if None in noises else " of the residuals"),
        caption=caption,
        x_label="lag, in steps",
        y_label="autocorrelation",
        traces=traces,
    )


def _p_values(noises: Noises) -> Iterator[Chart]:
    middles = ((np.arange(_P_VALUE_BINS) + 0.5) / _P_VALUE_BINS).tolist()
    traces = []
    for model, noise in noises.items():
        if (testable := _has_ljung_box(noise)).sum() >= _P_VALUE_BINS:
            counts, _ = np.histogram(chi_square_p(noise.ljung_box(LAGS)[testable], LAGS), _P_VALUE_BINS, (0, 1))
            shares = rounded(counts / counts.sum())
            traces.append(Trace(name=model or "series", model=model, mark="steps", x=middles, y=shares))
    if traces:
        yield Chart(
            title="Ljung-Box p-values of the series",
            caption=f"At {LAGS} lags. White noise spreads them evenly; autocorrelation piles them up near 0.",
            x_label="p-value",
            y_label="share of series",
            traces=traces,
            rules=[Rule(value=1 / _P_VALUE_BINS, label="white noise")],
        )


def _has_ljung_box(noise: Noise) -> Array:
    return np.asarray(noise.testable(LAGS + 1) & ~np.isnan(noise.ljung_box(LAGS)))


def _on_order(whole: WholeDataset[EvaluationSpec], segments: Segments) -> Iterator[Finding]:
    if not whole.spec.time:
        yield Finding("file_order", "No `time` column is named, so the rows are taken in the dataset's order.")
    is_timed = next(iter(whole.plain.values())).roles.timed
    if is_timed and (gaps := time_steps_of(segments).gaps):
        message = (
            f"The rows have {counted(gaps, 'gap')} in time. Lags count steps of time, so a row whose earlier one is "
            "absent forms no pair. `durbin_watson` alone takes the rows on either side of a gap as neighbours."
        )
        yield Finding("gaps_in_time", message)


def _on_untestable(whole: WholeDataset[EvaluationSpec], noises: Noises) -> Iterator[Finding]:
    if not whole.series:
        return
    for model, noise in noises.items():
        testable = _has_ljung_box(noise)
        if testable.any() and not testable.all():
            names = [slice_name(whole.series.slices[index]) for index in noise.segments.series[~testable]]
            share = (chi_square_p(noise.ljung_box(LAGS)[testable], LAGS) >= LEVEL).mean()
            subject = f"series of residuals of {model}" if model else "series"
            message = (
                f"{len(names):,} of {len(testable):,} {subject} cannot be "
                f"tested at {LAGS} lags, being too short, constant or unequally weighted: {listing(names)}. Of the "
                f"rest, {percent(share)} pass Ljung-Box."
            )
            yield Finding("untestable_series", message, model)
