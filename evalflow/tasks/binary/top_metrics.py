"""Metrics of the rows with the highest scores, such as the riskiest tenth."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from evalflow.engine.replicates import FULL
from evalflow.engine.steps import Step
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Term, Value, apply
from evalflow.metrics.definition import metric
from evalflow.spec.forms import NumberOrPercentage

Top = Annotated[NumberOrPercentage, Field(gt=0, le=1)]

_NO_POSITIVES = "there are no positives"
_ROUNDING = 1e-9  # of the weight; a rounded sum may never quite reach all of it
_WINDOW_FACTOR = 1.5  # a tenth of 1,000 rows gets 30 on each side; see benchmarks/uncertainty/thresholds.py


class _Taken(NamedTuple):
    """The weight of the rows at the top, and that of the positives among them."""

    rows: Value
    positives: Value


def half_window(share: float, rows: Any) -> Any:
    """The share of rows, on each side of a cut at `share`, that shows what the rows at the cut are like.

    It narrows with the cube root of the rows, as Hall and Sheather's (1988) window for the density at a quantile does.
    """
    smaller_side = min(share, 1 - share)
    return smaller_side * np.minimum(_WINDOW_FACTOR / np.cbrt(rows * smaller_side), 1)


def _lowest_score_taken(data: Summary, share: Any) -> Value:
    is_reached = Step.true_positives >= (share - _ROUNDING) * Step.positives  # all rows count as positives here
    return data.peak(apply(np.where, is_reached, Step.score, -np.inf), data.score).score


def _taken(data: Summary, share: Any, cut: Term) -> _Taken:
    """The rows at the cut are each taken in part. Every replicate keeps that cut and that part."""
    above = data.tally(data.target, 2, data.score > cut)
    tied = data.tally(data.target, 2, data.score == cut)
    part = (share * data.total() - above.sum(axis=-1)) / tied.sum(axis=-1)
    by_class = above + np.clip(part[FULL], 0, 1)[:, None] * tied
    return _Taken(by_class.sum(axis=-1), by_class[..., 1])


def _share_captured(data: Summary, top: float, scale: float) -> Value:
    """The cut comes from the same rows, which the interval allows for (the delta method)."""
    positives = data.total(data.target)
    data.undefined_where(positives <= 0, _NO_POSITIVES)
    data.rests_on(positives, discrete=True, scale=scale)

    sides = -1, 0, 1
    lowest_scores = [_lowest_score_taken(data, top + side * half_window(top, data.step_rows)) for side in sides]
    shares = [top + side * half_window(top, data.rows) for side in sides]
    cuts = [data.per_row(each) for each in lowest_scores]  # all were asked for before `per_row` waits for one
    fewer, taken, more = (_taken(data, share, cut) for share, cut in zip(shares, cuts, strict=True))

    # A replicate has a few rows too many above the cut, or too few. They are positive as often as those near it.
    rate_at_cut = np.nan_to_num((more.positives - fewer.positives)[FULL] / (more.rows - fewer.rows)[FULL])
    excess = taken.rows - top * data.total()
    captured = taken.positives - rate_at_cut * (excess - excess[FULL])
    share = captured / positives
    share[FULL] = np.minimum(share[FULL], 1)  # but for rounding
    return share * scale


@metric("binary", uses="score", better="higher", range=(0, 1), undefined=_NO_POSITIVES)
def capture_rate(data: Summary, top: Top = 0.1) -> Value:
    """The share of all positives that lie in the `top` share of rows by score. Rows tied at the cut count pro rata."""
    return _share_captured(data, top, scale=1)


@metric("binary", uses="score", better="higher", range=(0, None), undefined=_NO_POSITIVES)
def lift(data: Summary, top: Top = 0.1) -> Value:
    """The rate of positives in the `top` share of rows by score, over that in all rows: capture_rate / top."""
    data.lies_within(0, 1 / top)
    return _share_captured(data, top, scale=1 / top)
