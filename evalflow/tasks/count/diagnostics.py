"""How often each count was observed, against how often each model expects it."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from evalflow.core.columns import TARGET, model_column
from evalflow.core.wording import number
from evalflow.engine.replicates import FULL
from evalflow.engine.roles import NotApplicableError
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, apply
from evalflow.result.figures import Chart, Trace
from evalflow.result.records import Finding
from evalflow.spec.sections import EvaluationSpec
from evalflow.tasks.charts.binning import rounded
from evalflow.tasks.count.metrics import dispersion
from evalflow.tasks.diagnosis import Diagnosis, WholeDataset
from evalflow.tasks.regression import diagnostics as regression

_BARS = 24  # as many as a chart can label
_MEAN_BINS = 2048  # rows whose predicted means share a bin are given one Poisson distribution
_OVERDISPERSED = 1.5  # Poisson standard errors are then about a fifth too small
_CLEAR = 4  # standard errors; more than usual, as the statistic is skewed where means are small


def diagnose(whole: WholeDataset[EvaluationSpec]) -> Diagnosis:
    whole = regression.of_point_predictions(whole)
    if not whole.plain:
        return Diagnosis()
    ranges = whole.rows.ranges
    starts = _bar_starts(*ranges[TARGET])
    spans = {model: ranges[model_column(str(model), "prediction")] for model in whole.plain}
    means = {model: _binned_means(whole.plain[model], *span) for model, span in spans.items() if span[0] > 0}
    data = whole.any_model
    observed = data.tally(apply(np.searchsorted, starts[1:], data.target, side="right"), len(starts))[FULL, 0]
    dispersions = _dispersions(whole, means)
    of_errors = regression.diagnose(whole, expects_normal=False)
    data.wait()

    figures = of_errors.figures
    if dispersions is not None and not whole.spec.exposure:  # a rate has no Poisson distribution
        figures.insert(0, _counts_chart(starts, observed, means))
    return Diagnosis(figures, [*_on_overdispersion(dispersions or {}, whole.rows.count), *of_errors.findings])


def _dispersions(whole: WholeDataset[EvaluationSpec], models: Iterable[str | None]) -> dict[str | None, float] | None:
    """None for rates that have their exposure as `weight`."""
    try:
        return {model: dispersion(whole.shared[model])[FULL, 0] for model in models}
    except NotApplicableError:
        return None


def _counts_chart(starts: Array, observed: Array, means: dict[str | None, tuple[Array, Array]]) -> Chart:
    labels = _labels(starts)
    expected = [
        Trace(name=f"expected by {model}", model=model, x=labels, y=rounded(_expected_shares(starts, *binned)))
        for model, binned in means.items()
    ]
    return Chart(
        title="Observed and expected counts",
        caption="Bars are the share of rows with each count or range; lines, the share if every count were Poisson "
        "about its predicted mean. Bars above a line at both ends show overdispersion. A wider range holds more "
        "rows, so bars and lines can rise where the ranges begin.",
        x_label="count",
        y_label="share of rows",
        x_scale="category",
        traces=[Trace(name="observed", mark="bars", x=labels, y=rounded(observed / observed.sum())), *expected],
    )


def _on_overdispersion(dispersions: dict[str | None, float], rows: int) -> Iterator[Finding]:
    beyond_chance = 1 + _CLEAR * np.sqrt(2 / rows)  # a chi-square over its degrees of freedom has that standard error
    for model, ratio in dispersions.items():
        if max(_OVERDISPERSED, beyond_chance) < ratio < np.inf:
            message = f"Counts vary {number(ratio)} times as much about the means of {model} as Poisson counts would."
            yield Finding("overdispersion", message, model)


def _bar_starts(lowest: float, highest: float) -> Array:
    """One bar for each count if they fit; otherwise bars that widen toward the tail. The outer ones are open."""
    first = np.floor(lowest)
    reach = np.floor(highest) - np.floor(lowest)
    if reach < _BARS:
        return np.asarray(first + np.arange(max(reach, 1) + 1))
    power = 1 if first > reach else 4  # counts far from 0 are about symmetric, and others have a long tail
    growth = np.diff(np.linspace(0, 1, _BARS + 1) ** power)
    widths = 1 + np.floor((reach - _BARS + 1) * growth + 1e-6)
    return np.asarray(first + np.cumsum(widths) - widths)


def _labels(starts: Array) -> list[str]:
    spans = [(f"{start:.0f}", f"{end - 1:.0f}") for start, end in pairwise(starts)]
    labels = [first if first == last else f"{first}–{last}" for first, last in spans]
    return [f"≤{spans[0][1]}" if starts[0] else labels[0], *labels[1:], f"≥{starts[-1]:.0f}"]


def _binned_means(data: Summary, lowest: float, highest: float) -> tuple[Array, Array]:
    """The weight in each bin, and its sum of predicted means. A Poisson count's root has a constant spread."""
    edges = np.linspace(np.sqrt(lowest), np.sqrt(highest), _MEAN_BINS + 1)[1:-1] ** 2
    bins = apply(np.searchsorted, edges, data.prediction)
    return data.tally(bins, _MEAN_BINS)[FULL, 0], data.tally(bins, _MEAN_BINS, data.prediction)[FULL, 0]


def _expected_shares(starts: Array, weights: Array, sums: Array) -> Array:
    from scipy.special import pdtr

    used = weights > 0
    below = pdtr(starts[1:, None] - 1, sums[used] / weights[used]) @ weights[used] / weights.sum()
    return np.asarray(np.diff(below, prepend=0, append=1))
