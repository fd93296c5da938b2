"""The series over time, its autocorrelations, and what a reader should know about its rows' order."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evalflow.core.columns import TARGET
from evalflow.core.wording import percent, slice_name
from evalflow.data import slices
from evalflow.engine.ordered import Tally, over_series, sums_by_slice, tally_of
from evalflow.engine.series_states import SliceSums
from evalflow.errors import counted, listing
from evalflow.intervals.distributions import critical
from evalflow.result.figures import Chart, Figure, Rule, Trace
from evalflow.result.records import Finding
from evalflow.spec.sections import EvaluationSpec
from evalflow.tasks.charts.binning import rounded
from evalflow.tasks.diagnosis import Diagnosis, WholeDataset
from evalflow.tasks.regression.diagnostics import of_point_predictions
from evalflow.tasks.series.each_series import EachSeries, ask_for_records, lags_for
from evalflow.tasks.series.noise import LAGS, LEVEL, noise_of
from evalflow.tasks.series.stretches import Stretches, sums_at_each_time

_LONGEST_FOR_CHARTS = 20_000_000  # rows of a series; a longer one is held in memory only if a metric needs that
_P_VALUE_BINS = 20  # so that the first bar is the series rejected at 5%
_EXAMPLES = 3


class _Sizes(NamedTuple):
    series: int
    longest: int  # in rows


_ByModel = dict[str | None, EachSeries]


def diagnose(whole: WholeDataset[EvaluationSpec]) -> Diagnosis:
    if whole.spec.models and not (whole := of_point_predictions(whole)).plain:
        return Diagnosis()
    known = _known_sizes(whole)
    if known and known.longest > _LONGEST_FOR_CHARTS and "order" not in whole.measured:
        return Diagnosis()
    series, longest = known or (slices.MAX_SLICES, whole.rows.count)  # at least so many, and at most so long
    data = whole.any_model
    origin = 0.0 if whole.spec.models else float(whole.rows.ranges[TARGET][0])  # residuals lie near 0
    by_time = over_series(data, sums_at_each_time, tally_of(data), origin, *map(noise_of, whole.plain.values()))
    counts = sums_by_slice(data, _count_series_and_gaps)
    records = {model: ask_for_records(each, series, longest) for model, each in whole.plain.items()}
    data.wait()
    assert by_time and counts

    tested = {model: EachSeries.of(*filter(None, each)) for model, each in records.items()}
    stretches = Stretches(by_time.added_up(), origin, list(tested), int(counts["series"][0]), whole.spec.time)
    figures: list[Figure] = [*_over_time(whole, stretches), *_autocorrelations(whole, tested), *_p_values(tested)]
    on_order = _on_order(whole, *(int(counts[name][0]) for name in ("series", "gaps", "irregular")))
    return Diagnosis(figures, [*on_order, *_on_untestable(whole, tested)])


def _known_sizes(whole: WholeDataset[EvaluationSpec]) -> _Sizes | None:
    """None where the series are too many to have been counted."""
    if whole.series:
        return _Sizes(len(whole.series.slices), int(whole.series.rows.max()))
    return None if whole.spec.series else _Sizes(1, whole.rows.count)


def _count_series_and_gaps(tally: Tally) -> SliceSums:
    gaps = tally.rows.time_steps.gaps if tally.rows.timed else 0
    irregular = tally.rows.time_steps.is_irregular.sum() if tally.rows.timed else 0
    return tally.sums(series=tally.by_slice(), gaps=np.array([gaps]), irregular=np.array([irregular]))


# Charts


def _over_time(whole: WholeDataset[EvaluationSpec], stretches: Stretches) -> Iterator[Chart]:
    assert whole.spec.target is not None
    target = whole.spec.target.column
    if not stretches.times:
        return
    band = " The band is one standard deviation either side; for white noise, it and the line stay level."
    if None in stretches.means:
        yield stretches.chart("The series", target, [stretches.band(target, None)], band)
        return
    observed = stretches.observed
    predicted = [stretches.line(str(model), model, observed - each) for model, each in stretches.means.items()]
    yield stretches.chart(
        "The series and its forecasts", target, [stretches.line("observed", None, observed), *predicted]
    )
    traces = [stretches.band(str(model), model) for model in stretches.means]
    chart = stretches.chart("Residuals over time", "target − prediction", traces, band)
    chart.rules.append(Rule(value=0))
    yield chart


def _autocorrelations(whole: WholeDataset[EvaluationSpec], tested: _ByModel) -> Iterator[Chart]:
    charted = {model: each for model, each in tested.items() if len(each.charted_lengths)}
    if not charted:
        return
    lengths = np.concatenate([each.charted_lengths for each in charted.values()])
    length = int(np.median(lengths))
    several = len(lengths) > len(charted)
    lags = range(1, lags_for(length) + 1)
    confidence = whole.spec.intervals.confidence
    x = [float(lag) for lag in lags]
    limit = np.full(len(lags), critical(1 - confidence) / np.sqrt(length))
    traces = [
        Trace(name="white noise", mark="reference", x=x, y=rounded(0 * limit), low=rounded(-limit), high=rounded(limit))
    ]
    for model, each in charted.items():
        table = each.autocorrelations[: len(lags)]
        table = np.compress(~np.isnan(table).any(axis=0), table, axis=1)  # a series may have no pairs at some lag
        if table.size:
            trace = Trace(name=model or "series", model=model, mark="bars", x=x, y=rounded(table.mean(axis=1)))
            if several:
                trace.low, trace.high = map(rounded, np.quantile(table, [0.1, 0.9], axis=1))
            traces.append(trace)
    caption = f"White noise of {length:,} rows stays within the band at {percent(confidence)} of lags."
    if several:
        is_sampled = any(each.autocorrelations.shape[1] < len(each.charted_lengths) for each in charted.values())
        which = "a random sample of the series" if is_sampled else "the series"
        caption += f" Bars are means over {which}, and whiskers hold the middle 80% of them."
    yield Chart(
        title="Autocorrelation" + ("" if None in tested else " of the residuals"),
        caption=caption,
        x_label="lag, in steps",
        y_label="autocorrelation",
        traces=traces,
    )


def _p_values(tested: _ByModel) -> Iterator[Chart]:
    middles = ((np.arange(_P_VALUE_BINS) + 0.5) / _P_VALUE_BINS).tolist()
    traces = []
    for model, each in tested.items():
        if len(p_values := each.p_values[~np.isnan(each.p_values)]) >= _P_VALUE_BINS:
            counts, _ = np.histogram(p_values, _P_VALUE_BINS, (0, 1))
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


# Findings


def _on_order(whole: WholeDataset[EvaluationSpec], series: int, gaps: int, irregular: int) -> Iterator[Finding]:
    if not whole.spec.time:
        yield Finding("file_order", "No `time` column is named, so the rows are taken in the dataset's order.")
    if gaps:
        message = (
            f"The rows have {counted(gaps, 'gap')} in time. Lags count steps of time, so a row whose earlier one is "
            "absent forms no pair. `durbin_watson` alone takes the rows on either side of a gap as neighbours."
        )
        yield Finding("gaps_in_time", message)
    if 0 < irregular < series:
        message = (
            f"In {irregular:,} of {series:,} series the times are too sparse or uneven to show a step, so lags there "
            "count rows, and `mase` is scaled by the row before. For one rule in all, add the absent rows."
        )
        yield Finding("irregular_series", message)


def _on_untestable(whole: WholeDataset[EvaluationSpec], tested: _ByModel) -> Iterator[Finding]:
    for model, each in tested.items():
        testable = ~np.isnan(each.p_values)
        if testable.all() or not testable.any():
            continue
        if whole.series:
            names = listing(slice_name(whole.series.slices[index]) for index in each.series[~testable])
        else:
            first_rows = np.sort(each.first_row[~testable])[:_EXAMPLES].tolist()
            names = "such as those at " + "; ".join(map(whole.rows.locate, first_rows))
        share = (each.p_values[testable] >= LEVEL).mean()
        subject = f"series of residuals of {model}" if model else "series"
        message = (
            f"{(~testable).sum():,} of {len(testable):,} {subject} cannot be tested at {LAGS} lags, being too short, "
            f"too full of gaps, constant or unequally weighted: {names}. Of the rest, {percent(share)} pass Ljung-Box."
        )
        yield Finding("untestable_series", message, model)
