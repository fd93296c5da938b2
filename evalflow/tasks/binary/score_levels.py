"""A model's scores as a ladder of levels with the outcomes at each, from which the tables and thresholds are read."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalflow.data.rows import Rows
from evalflow.engine.distinct import SumsByValue, ValueTable
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array
from evalflow.tasks.charts.binning import Histogram
from evalflow.tasks.classification.score_charts import ScoreHistogram

MOST_GRADES = 30  # a model with no more distinct scores gives grades; master scales have up to about 25
_EXACT_ROWS = 100_000  # up to here every distinct score is a level, which takes a hundredth of a second


@dataclass(frozen=True)
class Levels:
    """Arrays have a value for each level, from the safest to the riskiest. Scores here rise with the risk."""

    low: Array  # the ends of the level's scores, which are equal if it is a single one
    high: Array
    mean: Array
    weights: Array  # by level and class
    squares: Array  # of the weights, likewise
    expected: Array | None  # the sum of the probabilities, if the model gives them
    sign: int  # times a score here, it gives the model's own

    @property
    def are_single_scores(self) -> bool:
        return bool((self.low == self.high).all())

    @cached_property
    def selected(self) -> Array:
        """By level and class, the weight at the level or above it. A last entry, for no level, is 0."""
        return np.cumsum(np.pad(self.weights[::-1], ((1, 0), (0, 0))), axis=0)[::-1]

    def histograms(self) -> list[Histogram]:
        """Of each class that has rows."""
        return [Histogram(self.low, self.high, weights) for weights in self.weights.T if weights.any()]


class ScoreTally:
    """Asks for a model's scores in the metrics' own pass. Nothing may be read before the summary's `wait()`."""

    def __init__(self, data: Summary, rows: Rows) -> None:
        self._sign = data.roles.score_sign
        self._copies = data.grouping.copies
        self._has_probabilities = "probability" in data.roles.terms
        charted = data.roles.terms.get("probability", data.score)
        span = rows.ranges.get(charted.key, (0, 1))
        if self._sign < 0 and not self._has_probabilities:
            (column,) = charted.columns
            span = -rows.ranges[column][1], -rows.ranges[column][0]
        self.histogram = ScoreHistogram(data, charted, data.target, span)

        most = _EXACT_ROWS if rows.stored <= _EXACT_ROWS else MOST_GRADES
        score = charted if self._sign > 0 else data.score
        grouping = data.grouping
        self._exact = data.store.reduced(
            SumsByValue(score, data.target, grouping.weight, grouping.squared_weight, most)
        )

    @cached_property
    def levels(self) -> Levels:
        """The distinct scores where they are few enough, and otherwise the histogram's bins."""
        return self._of_values(self._exact[0]) if self._exact else self._of_bins()

    @property
    def _probability_of_zero(self) -> int:
        """Where the model gives the negative class's probability q, the score is −q, and the probability 1 − q."""
        return int(self._has_probabilities and self._sign < 0)

    def _of_values(self, table: ValueTable) -> Levels:
        scores = table.values
        weights, squares = table.sums / self._copies
        expected = (scores + self._probability_of_zero) * weights.sum(axis=1) if self._has_probabilities else None
        return Levels(scores, scores, scores, weights, squares, expected, self._sign)

    def _of_bins(self) -> Levels:
        outcomes = self.histogram.outcomes
        assert outcomes.squared_positive is not None
        bins = next(iter(self.histogram.histograms().values()))
        return Levels(
            low=bins.low - self._probability_of_zero,
            high=bins.high - self._probability_of_zero,
            mean=outcomes.expected / outcomes.weight - self._probability_of_zero,
            weights=self.histogram.weights.T,
            squares=np.column_stack([outcomes.squared - outcomes.squared_positive, outcomes.squared_positive]),
            expected=outcomes.expected if self._has_probabilities else None,
            sign=self._sign,
        )
