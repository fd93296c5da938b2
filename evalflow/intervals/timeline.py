"""Cuts each slice's time into stretches of about equally many rows, which are its buckets."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evalflow.core.columns import TIME
from evalflow.core.effective_size import effective_size
from evalflow.data.hashing import to_uniform
from evalflow.engine.grouping import TimeLayout
from evalflow.engine.terms import Array, Term, apply

# The rows of one time point, such as a day, are alike, so they stay together. But two or three time points would give
# Student's t a critical value of 13 or 4, even if they did not differ. A slice with so few is cut within them,
# and `few_time_points_variance` sees how much they do.
_FEWEST_TIME_POINTS = 3.5


@dataclass(frozen=True)
class Timeline:
    """How the rows are spread over time, as a sample of them shows. Arrays have a value for each distinct time."""

    column: str
    times: Array
    shares: Array  # of the rows, from this time up to the next
    gaps: Array  # to the next time; 0 marks a time point that many rows share

    @classmethod
    def of_sample(cls, column: str, sample: Array) -> "Timeline":
        sample = sample[~np.isnan(sample)]
        times, counts = np.unique(sample if len(sample) else [0.0], return_counts=True)
        gaps = np.where(counts > 1, 0, np.diff(times, append=times[-1]))
        return cls(column, times, counts / counts.sum(), gaps)

    @property
    def term(self) -> Term:
        return Term(f"bucket:{self.column}")

    @property
    def has_whole_time_points(self) -> bool:
        """Whether many rows share each time, and it is a whole number, as with days."""
        return not self.gaps.any() and not (self.times % 1).any()

    def time_points_between(self, first: Array, last: Array) -> Array:
        """Kish's effective number, so that a few stray rows of another day do not count as a day."""
        start = _last_at_or_before(first, self.times)
        stop = _last_at_or_before(last, self.times) + 1
        total = np.append(0, np.cumsum(self.shares))
        squares = np.append(0, np.cumsum(np.square(self.shares)))
        return effective_size(total[stop] - total[start], squares[stop] - squares[start])


def stretch_of_time(timeline: Timeline, spans: Array, code: Term, random: Term, count: int) -> tuple[Term, TimeLayout]:
    """Each row's bucket, of `count`. `spans` has each slice's first and last time."""
    first, last = spans.T
    lasts_a_while = first < last
    sampled = timeline.times, timeline.shares, timeline.gaps
    # Time is measured in shares of all rows, so that equal stretches hold equally many.
    starts = _share_before(first, 0.0, *sampled)
    lengths = np.maximum(_share_before(last, 1.0, *sampled) - starts, 1e-15)
    splits_time_points = timeline.time_points_between(first, last) < _FEWEST_TIME_POINTS

    within_time_point: Term | float = 0.5
    if splits_time_points.any():
        within_time_point = apply(np.where, apply(np.take, splits_time_points, code), apply(to_uniform, random), 0.5)
    all_are_dated = timeline.column == TIME and lasts_a_while.all()
    if len(spans) == 1 and all_are_dated and timeline.has_whole_time_points and not splits_time_points.any():
        bucket = apply(_bucket_by_time_alone, timeline.term, starts, lengths, count, *sampled)
    else:
        position = apply(_share_before_rows, timeline.term, within_time_point, *sampled)
        if_undated = None if all_are_dated else random
        bucket = apply(_bucket, position, if_undated, code, np.where(lasts_a_while, starts, np.nan), lengths, count)

    # Which time point each bucket lies in, by its middle.
    middles = starts + lengths * (np.arange(count)[:, None] + 0.5) / count
    positions = np.minimum(np.cumsum(timeline.shares).searchsorted(middles), len(timeline.shares) - 1)
    # A short slice of a large dataset also has few sampled times, but those are not time points that many rows share.
    has_few_time_points = lasts_a_while & splits_time_points & (timeline.gaps[positions] == 0).all(axis=0)
    return bucket, TimeLayout(lasts_a_while, np.where(has_few_time_points, positions - positions[0], -1))


def _last_at_or_before(time: Array, times: Array) -> Array:
    """Its position in `times`."""
    return np.asarray(np.maximum(times.searchsorted(time, side="right") - 1, 0))


def _share_before(time: Array, within_time_point: Array | float, times: Array, shares: Array, gaps: Array) -> Array:
    """The share of rows that come earlier; NaN for a row with no time."""
    positions = _last_at_or_before(time, times)
    gap = gaps.take(positions)
    within = np.where(gap > 0, (time - times.take(positions)) / gap, within_time_point + 0 * time)  # keeps a NaN
    return np.asarray((np.cumsum(shares) - shares).take(positions) + shares.take(positions) * within)


def _share_before_rows(time: Array, within_time_point: Array | float, *sampled: Array) -> Array:
    def share_at(times: Array) -> Array:
        return _share_before(times, within_time_point, *sampled)

    return _once_for_each_time(share_at, time) if isinstance(within_time_point, float) else share_at(time)


def _bucket_by_time_alone(time: Array, starts: Array, lengths: Array, count: int, *sampled: Array) -> Array:
    """The same buckets, more quickly, where there is one slice and nothing is dealt out at random."""

    def bucket_at(times: Array) -> Array:
        return _bucket(_share_before(times, 0.5, *sampled), None, 0, starts, lengths, count)

    return _once_for_each_time(bucket_at, time)


def _once_for_each_time(function: Callable[[Array], Array], time: Array) -> Array:
    """`function(time)`. Where times are whole numbers in a short range, as days are, each is worked out once."""
    first = time.min(initial=np.inf)
    span = time.max(initial=-np.inf) - first
    if 0 <= span < len(time) / 2:
        elapsed = time - first
        places: Array = elapsed.astype(np.intp)
        if (places == elapsed).all():
            return function(first + np.arange(span + 1)).take(places)
    return function(time)


def _bucket(
    position: Array, random: Array | None, code: Array | int, starts: Array, lengths: Array, count: int
) -> Array:
    """Rows with no time, and those of a slice that is a single time point, are dealt out at random."""
    own_slice = code if len(starts) > 1 else 0
    share = (position - starts.take(own_slice)) / lengths.take(own_slice)
    if random is not None:
        undated = np.flatnonzero(np.isnan(share))
        share[undated] = to_uniform(random[undated])
    share *= count
    return np.asarray(np.clip(share, 0, count - 1, out=share).astype(np.intp))
