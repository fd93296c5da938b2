"""Cuts each slice's time into stretches of about equally many rows, which are its buckets."""

from dataclasses import dataclass

import numpy as np

from evalflow.engine.terms import Array, Term, apply

# The rows of one moment, such as a day, are alike, so they stay together. But two or three moments would give
# Student's t a critical value of 13 or 4. A slice with so few is cut within its moments instead.
_FEWEST_MOMENTS = 3.5


@dataclass(frozen=True)
class Timeline:
    """How the rows are spread over time, as a sample of them shows. Arrays have a value for each distinct time."""

    column: str
    times: Array
    shares: Array  # of the rows, from this time up to the next
    gaps: Array  # to the next time; 0 marks a moment that many rows share

    @classmethod
    def of_sample(cls, column: str, sample: Array) -> "Timeline":
        sample = sample[~np.isnan(sample)]
        times, counts = np.unique(sample if len(sample) else [0.0], return_counts=True)
        gaps = np.where(counts > 1, 0, np.diff(times, append=times[-1]))
        return cls(column, times, counts / counts.sum(), gaps)

    @property
    def term(self) -> Term:
        return Term(f"bucket:{self.column}")

    def moments_between(self, first: Array, last: Array) -> Array:
        """Kish's effective number, so that a few stray rows of another day do not count as a day."""
        start = _cells(first, self.times)
        stop = _cells(last, self.times) + 1
        total = np.append(0, np.cumsum(self.shares))
        squares = np.append(0, np.cumsum(np.square(self.shares)))
        return np.asarray(np.square(total[stop] - total[start]) / (squares[stop] - squares[start]))


def stretch_of_time(timeline: Timeline, spans: Array, code: Term, random: Term, count: int) -> tuple[Term, Array]:
    """Each row's bucket, from its slice's first and last time; and which slices have more than one moment."""
    first, last = spans.T
    lasts_a_while = first < last
    layout = timeline.times, timeline.shares, timeline.gaps
    starts = _share_before(first, 0.0, *layout)
    lengths = np.maximum(_share_before(last, 1.0, *layout) - starts, 1e-15)
    splits_moments = timeline.moments_between(first, last) < _FEWEST_MOMENTS

    chance = (random >> 11) * 2.0**-53  # uniform from 0 to 1
    within_moment = apply(np.where, apply(np.take, splits_moments, code), chance, 0.5) if splits_moments.any() else 0.5
    position = apply(_share_before, timeline.term, within_moment, *layout)
    return apply(
        _bucket, position, chance, code, np.where(lasts_a_while, starts, np.nan), lengths, count
    ), lasts_a_while


def _cells(time: Array, times: Array) -> Array:
    return np.asarray(np.maximum(times.searchsorted(time, side="right") - 1, 0))


def _share_before(time: Array, within_moment: Array | float, times: Array, shares: Array, gaps: Array) -> Array:
    """The share of rows that come earlier; NaN for a row with no time."""
    cells = _cells(time, times)
    gap = gaps.take(cells)
    within = np.where(gap > 0, (time - times.take(cells)) / gap, within_moment + 0 * time)
    return np.asarray((np.cumsum(shares) - shares).take(cells) + shares.take(cells) * within)


def _bucket(position: Array, chance: Array, code: Array, starts: Array, lengths: Array, count: int) -> Array:
    """Rows with no time, and those of a slice that is a single moment, are dealt out at random."""
    share = (position - starts.take(code)) / lengths.take(code)
    share = np.where(np.isnan(share), chance, share)
    return np.asarray(np.clip(share * count, 0, count - 1).astype(np.intp))
