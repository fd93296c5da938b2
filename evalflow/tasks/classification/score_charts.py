"""A binary model's scores as a fine histogram of each class, and the charts that follow from it."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from evalflow.core.effective_size import effective_size
from evalflow.engine.replicates import FULL, SQUARED
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, apply
from evalflow.result.figures import Chart, Trace
from evalflow.result.records import Finding
from evalflow.tasks.charts.binning import Histogram, bars, positions, probability_bars, round_grid, rounded
from evalflow.tasks.classification.calibration_charts import Outcomes

_SHIFT = 17  # leaves a float32's exponent and six more bits
_CELLS = 2 << (31 - _SHIFT)  # two classes for each bin; odds need no sign bit
_CURVE_POINTS = 120  # enough for a curve to look smooth
# The share of rows that may lie beyond each end of an axis, so that outliers do not squeeze the rest.
_DISTRIBUTION_TAIL = 0.002
# Scores look inverted if their ROC AUC is so many standard errors below 0.5. However many the rows, a shortfall under
# the least may be a useless model; however few, one over the most is worth a look.
_INVERSION_ERRORS = 3
_LEAST_SHORTFALL = 0.05
_MOST_SHORTFALL = 0.3


class ScoreHistogram:
    """Arrays have a value for each occupied bin, ascending. Nothing may be read before the summary's `wait()`."""

    def __init__(self, data: Summary, score: Term, outcome: Term, span: tuple[float, float]) -> None:
        self._low = float(span[0])
        self._high = float(np.nextafter(span[1], np.inf))
        cell = apply(_cell, score, outcome, self._low, self._high)
        self._counts = data.tally(cell, _CELLS)
        self._sums = data.tally(cell, _CELLS, score)

    @cached_property
    def _bins(self) -> Array:
        return np.flatnonzero(self._counts[FULL, 0, ::2] + self._counts[FULL, 0, 1::2])

    def _by_class(self, table: Array) -> Array:
        return np.asarray(table[0].reshape(-1, 2)[self._bins].T)

    @cached_property
    def weights(self) -> Array:
        """Of the negatives and of the positives."""
        return self._by_class(self._counts[FULL])

    @property
    def rows(self) -> Array:
        return effective_size(self.weights.sum(axis=1), self._by_class(self._counts[SQUARED]).sum(axis=1))

    @cached_property
    def outcomes(self) -> Outcomes:
        squared = self._by_class(self._counts[SQUARED])
        expected = self._by_class(self._sums[FULL]).sum(axis=0)
        return Outcomes(self.weights.sum(axis=0), squared.sum(axis=0), expected, self.weights[1], squared[1])

    @property
    def cumulative(self) -> Array:
        """False and true positives as the threshold falls through the bins, from none."""
        return np.cumsum(np.pad(self.weights[:, ::-1], ((0, 0), (1, 0))), axis=1)

    def histograms(self) -> dict[int, Histogram]:
        """Of each class that has rows."""
        edges = np.array([self._bins, self._bins + 1]) << _SHIFT
        odds = edges.astype(np.uint32).view(np.float32).astype(np.float64)
        low, high = self._low + (self._high - self._low) * np.nan_to_num(odds / (1 + odds), nan=1.0)
        return {side: Histogram(low, high, weight) for side, weight in enumerate(self.weights) if weight.any()}


def _cell(score: Array, outcome: Array, low: float, high: float) -> Array:
    """Bin × 2 + class. Bins are the leading bits of the odds within the range, so they are finest at its two ends."""
    odds = np.subtract(high, score)
    bits = np.divide(score - low, odds, out=odds).astype(np.float32).view(np.uint32)
    bits >>= _SHIFT - 1
    bits &= _CELLS - 2  # frees the last bit for the class
    bits |= outcome.astype(np.uint32)
    return np.asarray(bits)


def curves(scored: Mapping[str, ScoreHistogram]) -> Iterator[Chart]:
    """ROC and precision-recall, which need rows of both classes."""
    roc = []
    precision_recall = []
    for model, scores in scored.items():
        false_positives, true_positives = scores.cumulative
        if not (false_positives[-1] and true_positives[-1]):
            return
        recall = true_positives / true_positives[-1]
        precision = true_positives / (true_positives + false_positives)
        roc.append(_curve(model, false_positives / false_positives[-1], recall))
        # A threshold's precision holds over the recall that it adds, as in average precision.
        gains = np.flatnonzero(np.diff(recall) > 0)
        steps = np.column_stack([recall[gains], recall[gains + 1]]).ravel()
        precision_recall.append(_curve(model, steps, np.repeat(precision[gains + 1], 2)))
    if not roc:
        return
    yield Chart(
        title="ROC curve",
        caption="Each threshold is a point. Nearer the top left is better.",
        x_label="false positive rate",
        y_label="true positive rate",
        traces=[_chance(0.0, 1.0), *roc],
    )
    positive_share = float(precision[-1])
    yield Chart(
        title="Precision-recall curve",
        caption="Nearer the top right is better. Guessing gives the share of positives.",
        x_label="recall",
        y_label="precision",
        traces=[_chance(positive_share, positive_share), *precision_recall],
    )


def _chance(start: float, end: float) -> Trace:
    return Trace(name="chance", mark="reference", x=[0.0, 1.0], y=[start, end])


def _curve(model: str, x: Array, y: Array) -> Trace:
    """Thinned to points evenly spaced along its length."""
    if len(x) > _CURVE_POINTS:
        length = np.cumsum(np.hypot(np.diff(x, prepend=x[0]), np.diff(y, prepend=y[0])))
        kept = np.unique(length.searchsorted(np.linspace(0, length[-1], _CURVE_POINTS)))
        x = x[kept]
        y = y[kept]
    return Trace(name=model, model=model, x=positions(x), y=rounded(y))


def distributions(scored: Mapping[str, ScoreHistogram], *, are_probabilities: bool) -> Chart:
    histograms = {(model, side): each for model, scores in scored.items() for side, each in scores.histograms().items()}
    middles = round_grid(list(histograms.values()), _DISTRIBUTION_TAIL)
    if are_probabilities:
        middles, shares = probability_bars(list(histograms.values()), middles)
    else:
        shares = [bars(each, middles) for each in histograms.values()]
    traces = [
        Trace(
            name=f"{model}, {('negatives', 'positives')[side]}",
            model=model,
            mark="steps",
            x=positions(middles),
            y=rounded(each),
        )
        for (model, side), each in zip(histograms, shares, strict=True)
    ]
    return Chart(
        title="Score distributions",
        caption="The less the two classes overlap, the better the model tells them apart.",
        x_label="predicted probability" if are_probabilities else "score",
        y_label="share of the class",
        traces=traces,
    )


def on_inversion(model: str, scores: ScoreHistogram, positive: str) -> Iterator[Finding]:
    false_positives, true_positives = scores.cumulative
    area = np.trapezoid(true_positives / true_positives[-1], false_positives / false_positives[-1])
    negatives, positives = scores.rows
    # The standard error of the area where scores say nothing (Mann and Whitney, 1947).
    by_chance = np.sqrt((negatives + positives + 1) / (12 * negatives * positives))
    if 0.5 - area > np.clip(_INVERSION_ERRORS * by_chance, _LEAST_SHORTFALL, _MOST_SHORTFALL):
        message = (
            f"The scores of {model} look inverted: positives tend to score lower than negatives. Check that they are "
            f"scores for the class {positive}, and that `positive` is right. They were not flipped; `higher` under a "
            "model's `score` says which class a high one points to."
        )
        yield Finding("inverted_scores", message, model, prominent=True)
