"""What each kind of slice is a high mean of, and what that mean has to exceed."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from evalflow.engine.terms import Array, Term, apply
from evalflow.metrics.losses import Bias, Loss
from evalflow.result.records import FoundKind

Sampled = Callable[[Term], Array]  # a term's values on a sample of the rows

# A regression or a bias that all rows share is uneven too, so a slice's must be this many times that of the others.
_TIMES_THE_REST = 2
# With enough rows everything is significant. So a slice must also stand out by this share of a typical row's deviation.
_LEAST_WEAKNESS = 0.15
_LEAST_BIAS = 0.1
_LEAST_REGRESSION = 0.001  # only rules out rounding, since a gate may allow none
_LEAST_OF_MEAN_LOSS = 0.05  # where every row's loss is about the same
# A few absurd rows would hide every slice. So tests see no deviation above so many times that of the tenth largest.
_CLIP_RANK = 10
_CLIP_TIMES = 5


class Yardstick(NamedTuple):
    """A high mean that is no fault of the slice: `times` what the other rows show for its `scale`."""

    times: float  # 0 compares with nothing at all
    scale: Term | None = None  # None: the same for each row
    variance: Term | None = None  # of a row's value, up to a factor


class AsMetric(NamedTuple):
    """The metric is `offset` + `sign` × the signal's total / the total of `divisor`, or else of the weights."""

    metric: str
    offset: float
    sign: int
    range: tuple[float, float] = (-math.inf, math.inf)
    divisor: Term | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Signal:
    """A number for each row, which is high in a bad slice."""

    model: str
    kind: FoundKind
    errors: str  # the plainest metric of the same errors. Signals that share it and their kind merge their slices
    raw: Term
    values: Term  # clipped
    yardsticks: tuple[Yardstick, ...]  # a slice must exceed them all; its figures are measured from the first
    least_excess: float
    as_metric: AsMetric
    # Whether `values` + `base` is an amount, such as a loss or a count of events, whose variance grows with its mean.
    is_amount: bool = False
    base: Term | None = None
    skew: float = 0.0  # of a row's value, where the long tail points away from a bad slice
    one_event: Term | float = 0.0  # how far a rare event, which the slice may lack by chance, would move a row's value
    share: float = 1.0  # of the search's error rate

    @property
    def terms(self) -> list[Term]:
        of_yardsticks = (term for each in self.yardsticks for term in (each.scale, each.variance))
        parts = [self.raw, self.base, self.one_event, self.as_metric.divisor, *of_yardsticks]
        return [each for each in parts if isinstance(each, Term)]


def regressed(model: str, own: Loss, baseline: Loss, sampled: Sampled) -> Signal:
    raw = own.shortfall - baseline.shortfall
    yardsticks = [Yardstick(0), Yardstick(_TIMES_THE_REST)]
    if math.isfinite(own.best):  # a model that is 10% worse everywhere loses most where the losses are largest
        yardsticks.append(Yardstick(_TIMES_THE_REST, _clipped_loss(baseline, sampled)))
    typical = max(_typical_deviation(sampled(_clipped_loss(each, sampled))) for each in (own, baseline))
    return Signal(
        model=model,
        kind="regressed",
        errors=own.refines or own.metric,
        raw=raw,
        values=raw if _is_bounded(own) else _clipped(raw, sampled),
        yardsticks=tuple(yardsticks),
        least_excess=_LEAST_REGRESSION * typical,
        as_metric=AsMetric(own.metric, 0, own.side, (own.range[0] - own.range[1], own.range[1] - own.range[0])),
        one_event=own.one_event,
    )


def weak(model: str, loss: Loss, sampled: Sampled, shift_of_chance: Term | None) -> Signal:
    """`shift_of_chance` is what a bias that all rows share adds to each one's chance of an event."""
    values = _clipped_loss(loss, sampled)
    least_excess = _LEAST_WEAKNESS * _typical_deviation(sampled(values))
    signal = Signal(
        model=model,
        kind="weak",
        errors=loss.refines or loss.metric,
        raw=loss.shortfall,
        values=values,
        yardsticks=(Yardstick(1),),
        least_excess=least_excess,
        as_metric=AsMetric(loss.metric, loss.origin, loss.side, loss.range),
    )
    if not math.isfinite(loss.best):  # it is centred, as raw squares near 1e8 would cancel
        centre = float(np.median(sampled(values)))
        as_metric = signal.as_metric._replace(offset=loss.side * centre)
        return replace(signal, raw=signal.raw - centre, values=values - centre, as_metric=as_metric)
    if (expected := loss.expected) is not None:
        if loss.per_chance is not None and shift_of_chance is not None:
            expected = expected + shift_of_chance * loss.per_chance
        signal = replace(signal, yardsticks=(*signal.yardsticks, Yardstick(1, expected, expected)))
    return replace(signal, is_amount=True, least_excess=max(least_excess, _LEAST_OF_MEAN_LOSS * sampled(values).mean()))


def biased(model: str, bias: Bias, sampled: Sampled) -> Iterator[Signal]:
    """One for predictions that are too low, and one for those that are too high."""
    # All predictions may be off by one amount, by one factor, or by one shift of the log-odds.
    scales = [None, abs(bias.predicted), *([bias.variance] if bias.is_probability else [])]
    if bias.variance is None:
        scales[1] = _clipped(abs(bias.predicted), sampled)
    yardsticks = (
        Yardstick(0, variance=bias.variance),
        *(Yardstick(_TIMES_THE_REST, scale, bias.variance) for scale in scales),
    )
    shortfall = bias.observed - bias.predicted
    clipped = _clipped(shortfall, sampled) if bias.variance is None else shortfall
    for side in (1, -1):
        signal = Signal(
            model=model,
            kind="biased",
            errors=bias.metric,
            raw=side * shortfall,
            values=side * clipped,
            yardsticks=yardsticks,
            least_excess=_LEAST_BIAS * _typical_deviation(sampled(clipped)),
            as_metric=AsMetric(bias.metric, 0, -side),
        )
        if bias.variance is not None:
            signal = replace(signal, as_metric=AsMetric(bias.metric, 1, side, (0, math.inf), bias.predicted))
        if bias.variance is not None and side > 0:
            yield replace(signal, is_amount=True, base=bias.predicted)
        elif bias.is_probability:  # too few events are too many rows without one
            yield replace(signal, is_amount=True, base=1 - bias.predicted)
        else:
            yield replace(signal, skew=min(_skew(sampled(signal.values)), 0))


def _is_bounded(loss: Loss) -> bool:
    return all(map(math.isfinite, loss.range))


def _clipped_loss(loss: Loss, sampled: Sampled) -> Term:
    return loss.shortfall if _is_bounded(loss) else _clipped(loss.shortfall, sampled)


def _clipped(term: Term, sampled: Sampled) -> Term:
    values = sampled(term)
    centre = float(np.median(values))
    deviations = np.sort(abs(values - centre))
    reach = _CLIP_TIMES * float(deviations[-min(_CLIP_RANK, len(values))])
    return apply(np.clip, term, centre - reach, centre + reach) if reach > 0 else term


def _typical_deviation(values: Array) -> float:
    return float(abs(values - values.mean()).mean())


def _skew(values: Array) -> float:
    standardised = (values - values.mean()) / values.std()
    return float(np.nan_to_num(np.mean(standardised * standardised * standardised)))
