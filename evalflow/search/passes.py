"""The search's two passes over the binned rows. Both give sums, so their memory does not grow with the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from evalflow.engine.reductions import Reduction
from evalflow.engine.scan import PassPlan, Source, scan
from evalflow.engine.terms import Array, Term
from evalflow.search.candidates import Candidates

# So many stay in the processor's cache, which halves the time.
_ROWS_AT_ONCE = 1 << 15
_TABLES_AT_ONCE = 6

_Side = tuple[str, int]  # of a table: a column's key, and the number of its bins


def tabulate(source: Source, among: Term | None, candidates: Candidates, terms: Sequence[Term]) -> dict[str, Array]:
    """By each term's key, its running totals in every table of bins, over the rows where `among` holds."""
    layouts = [
        tuple((column.key, bins) for column, bins in zip(crossing.columns, crossing.shape, strict=True))
        for crossing in candidates.crossings
    ]
    cells = _reduced(_Tables(layouts, candidates.first_cells, terms), source, among)
    return dict(zip((term.key for term in terms), candidates.running_totals(cells), strict=True))


def sum_by_bucket(
    source: Source,
    among: Term | None,
    slices: Sequence[Term],
    buckets: Sequence[tuple[Term, int]],
    terms: Sequence[Term],
) -> list[dict[str, Array]]:
    """For each kind of bucket and each term's key, sums by bucket and slice. A last slice holds all the rows."""
    sums = _reduced(_ByBucket(slices, buckets, terms), source, among)
    keys = [term.key for term in terms]
    by_kind = np.split(sums, np.cumsum([count for _, count in buckets])[:-1], axis=1)
    return [dict(zip(keys, np.ascontiguousarray(each.T), strict=True)) for each in by_kind]


def _reduced(reduction: Reduction, source: Source, among: Term | None) -> Array:
    sums: Array = scan(PassPlan({"sums": reduction}), replace(source, keep=among))["sums"]
    return sums


class _Adding:
    def merge(self, first: Array, second: Array) -> Array:
        first += second
        return first


@dataclass(frozen=True, eq=False)
class _Tables(_Adding):
    layouts: list[tuple[_Side, ...]]  # of each table
    first_cells: list[int]
    summed: Sequence[Term]

    @cached_property
    def _sides(self) -> list[_Side]:
        return list(dict.fromkeys(side for layout in self.layouts for side in layout))

    @property
    def terms(self) -> Sequence[Term]:
        return [*(Term(key) for key, _ in self._sides), *self.summed]

    def reduce(self, *values: Any) -> Array:
        sums = np.zeros((self.first_cells[-1], len(self.summed)))
        for start in range(0, len(values[0]), _ROWS_AT_ONCE):
            some = [each[start : start + _ROWS_AT_ONCE] for each in values]
            # A side's last bin takes all further ones.
            bins = {
                side: np.minimum(each, side[1] - 1, dtype=np.int32)
                for side, each in zip(self._sides, some, strict=False)
            }
            summed = _side_by_side(some[len(self._sides) :])
            for first in range(0, len(self.layouts), _TABLES_AT_ONCE):
                self._add_to(sums, range(first, min(first + _TABLES_AT_ONCE, len(self.layouts))), bins, summed)
        return sums

    def _add_to(self, sums: Array, tables: range, bins: dict[_Side, Array], summed: Array) -> None:
        start = self.first_cells[tables.start]
        stop = self.first_cells[tables.stop]
        cells = np.empty((len(summed), len(tables)), dtype=np.int32)
        for place, table in enumerate(tables):
            down, *across = self.layouts[table]
            within_table = bins[down] * across[0][1] + bins[across[0]] if across else bins[down]
            cells[:, place] = within_table + (self.first_cells[table] - start)
        sums[start:stop] += _sums_by_cell(cells, summed, stop - start)


@dataclass(frozen=True, eq=False)
class _ByBucket(_Adding):
    slices: Sequence[Term]
    buckets: Sequence[tuple[Term, int]]
    summed: Sequence[Term]

    @property
    def terms(self) -> Sequence[Term]:
        return [*self.slices, *(bucket for bucket, _ in self.buckets), *self.summed]

    def reduce(self, *values: Any) -> Array:
        """By slice, bucket and term."""
        in_slices = values[: len(self.slices)]
        summed = _side_by_side(values[-len(self.summed) :])
        ends = np.cumsum([0, *(count for _, count in self.buckets)])
        cells = (np.column_stack(values[len(self.slices) : -len(self.summed)]) + ends[:-1]).astype(np.int32)
        members = map(np.flatnonzero, in_slices)
        of_slices = [_sums_by_cell(cells[rows], summed.take(rows, axis=0), ends[-1]) for rows in members]
        return np.array([*of_slices, _sums_by_cell(cells, summed, ends[-1])])


def _side_by_side(values: Sequence[Array]) -> Array:
    return np.ascontiguousarray(np.array(values, dtype=np.float64).T)


def _sums_by_cell(cells: Array, values: Array, size: int) -> Array:
    """Adds each row of `values` to each of its `cells`. It is bincount for all terms at once."""
    rows, each = cells.shape
    starts = np.arange(0, cells.size + 1, each, dtype=np.int32)
    return np.asarray(csc_array((np.ones(cells.size), cells.ravel(), starts), shape=(size, rows)) @ values)
