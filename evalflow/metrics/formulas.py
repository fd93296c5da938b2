"""Pieces that several built-in formulas share."""

from typing import Any

import numpy as np

from evalflow.data.labels import canonical
from evalflow.engine.remarks import OuterLimits
from evalflow.engine.replicates import FULL
from evalflow.engine.steps import Step
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, Value, apply
from evalflow.errors import suggest
from evalflow.intervals.distributions import chi_square_p

EPSILON = float(np.finfo(np.float64).eps)
_FAR_ERRORS = 5  # standard errors; enough for a lenient gate of thousands of checks


def residual(data: Summary) -> Term:
    """Target − prediction; where there is no model, the series itself."""
    return data.target - data.prediction if "prediction" in data.roles.terms else data.target


def target_variance(data: Summary) -> Value:
    variance = data.variance(data.target)
    data.undefined_where(variance == 0, "the target is constant")
    return variance


def quantile(data: Summary, values: Term, level: float) -> Value:
    """A weighted quantile; the mean of two values where the level falls between them. The interval is Woodruff's."""

    def reaching(share: Any) -> Value:
        return -data.peak(
            apply(np.where, Step.true_positives >= share * Step.positives, Step.score, -np.inf), -values
        ).score

    error = np.sqrt(level * (1 - level) / data.step_rows)  # of the share of rows below the quantile
    value = (reaching(level - 1e-13) + reaching(level + 1e-13)) / 2
    low, high, lowest, highest = (
        reaching(np.minimum(level + errors * error, 1 - 1e-9)) for errors in (-2, 2, -_FAR_ERRORS, _FAR_ERRORS)
    )
    share_below = data.mean(values <= data.per_row(value))
    noise = (share_below[FULL] - share_below) / np.sqrt(level * (1 - level) / data.rows)
    slope = arms_as_slope(data, value - low, high - value, moves=share_below[FULL] < 1)
    # Beside a gap in the values, the slope is huge. The quantiles further out still hold the value in.
    reaches_end = _FAR_ERRORS * np.sqrt(level * (1 - level) / data.rows[FULL]) >= np.array([[level], [1 - level]])
    limits = np.where(reaches_end, [[-np.inf], [np.inf]], [lowest[FULL], highest[FULL]])
    data.remarks.outer_limits = OuterLimits(limits[0], limits[1], holds_up_to=_FAR_ERRORS * slope[FULL])
    return value + noise * slope


def arms_as_slope(data: Summary, below: Value, above: Value, *, moves: Array) -> Value:
    """The change for one standard error, from those for two in each direction, which the interval must span too."""
    data.span(below=below, above=above)
    return (below + above) / 4 * moves


def position_of_class(data: Summary, label: str) -> int:
    if canonical(label) in data.classes:
        return data.classes.index(canonical(label))
    data.undefined_where(np.array(True), f"there is no class {label!r}. {suggest(label, data.classes)}".rstrip("."))
    return 0


def mean_over_classes(data: Summary, correct: Value, out_of: Value, counted: Array) -> Value:
    """The mean of correct / out_of over the counted classes, with 0 for 0 / 0."""
    rarest = np.where(out_of[FULL] > 0, out_of[FULL], np.inf).argmin(axis=-1)
    classes = counted.sum(axis=-1)
    data.rests_on(np.take_along_axis(out_of, rarest[None, :, None], -1)[..., 0], discrete=True, scale=1 / classes)
    rates = np.divide(correct, out_of, out=np.zeros(correct.shape), where=out_of != 0)
    return rates.sum(axis=-1) / classes


def of_class(scores: Term, index: Term | int) -> Term:
    """Each row's score for one class, or for a class of its own."""
    return apply(_pick, scores, index)


def _pick(scores: Value, index: Array | int) -> Value:
    return scores[slice(None) if isinstance(index, int) else np.arange(len(scores)), index].astype(np.float64)


def normal_p(z: Value) -> Value:
    """Two-sided."""
    return chi_square_p(np.square(z), 1)
