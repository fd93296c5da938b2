"""An exact sort that fits any memory. Each batch becomes a sorted *run*, and all runs are cut at the same keys.

The *pieces* that lie between two such keys, one from each run, make a *stretch*. It holds every row in its range of
scores, so it can be sorted and read by itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from evalflow.engine.run_storage import RunStorage, StoredColumn, read_rows
from evalflow.engine.sorting import sort_by_key
from evalflow.engine.terms import Array

# One key in so many stays in memory, to choose the stretches and to find them on disk. That costs under 1% of the
# keys' memory, and a search then reads 1 KiB.
_SAMPLE_EVERY = 128


@dataclass(slots=True)
class Piece:
    """Some consecutive rows of a run."""

    columns: Sequence[StoredColumn]
    start: int
    stop: int
    stretch: int = 0  # the one that it belongs to

    @property
    def rows(self) -> int:
        return self.stop - self.start

    def read(self, column: int) -> Array:
        return read_rows(self.columns[column], self.start, self.stop)

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the piece's own rows travel between workers."""
        own_rows = [self.read(column) for column in range(len(self.columns))]
        return Piece, (own_rows, 0, self.rows, self.stretch)

    def __sizeof__(self) -> int:
        """Dask goes by this when it decides what to move or spill."""
        return self.rows * sum(column.dtype.itemsize for column in self.columns)


class SortedRun:
    """A batch, sorted by its first column, which holds the keys."""

    def __init__(self, columns: Sequence[Array], storage: RunStorage | None) -> None:
        ordered = sort_by_key(columns)
        keys = ordered[0]
        self.rows = len(keys)
        self.sampled_keys = keys[::_SAMPLE_EVERY].copy()  # a view would keep all the keys in memory
        self._columns = storage.keep(ordered) if storage else ordered

    def cut(self, bounds: Array) -> list[Piece]:
        """The pieces before, between and after ascending keys. A row whose key is a bound goes after it."""
        positions = [0]
        samples_before = self.sampled_keys.searchsorted(bounds)
        for bound, samples in zip(bounds.tolist(), samples_before.tolist(), strict=True):
            start = max(samples - 1, 0) * _SAMPLE_EVERY
            nearby = read_rows(self._columns[0], start, min(start + _SAMPLE_EVERY, self.rows))
            positions.append(start + int(nearby.searchsorted(bound)))
        spans = pairwise([*positions, self.rows])
        return [Piece(self._columns, start, stop, stretch) for stretch, (start, stop) in enumerate(spans)]

    def __sizeof__(self) -> int:
        return Piece(self._columns, 0, self.rows).__sizeof__()


def sample_keys(runs: list[SortedRun]) -> Array:
    no_keys = np.empty(0, np.int64)  # a part may have no rows
    return np.concatenate([no_keys, *(run.sampled_keys for run in runs)])


def choose_bounds(sampled_keys: Array, stretches: int) -> Array:
    """Keys that cut the rows into stretches of about equal size.

    Tied rows cannot be parted, so a key that would fill half a stretch gets one to itself, from key to key + 1. Such a
    stretch needs no sort, whatever its size.
    """
    sample = np.sort(sampled_keys)
    bounds = np.unique(sample[np.arange(1, stretches) * len(sample) // stretches])
    repeats = sample.searchsorted(bounds, side="right") - sample.searchsorted(bounds)
    common_keys = bounds[repeats > len(sample) / stretches / 2]
    return np.union1d(bounds, common_keys + 1)
