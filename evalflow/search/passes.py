"""The search's two passes over the binned rows. Both give sums, so their memory does not grow with the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from evalflow.engine.reductions import Reduction
from evalflow.engine.scan import PassPlan, Source, scan
from evalflow.engine.terms import Array, Term
from evalflow.search.candidates import Candidates

_ENTRIES_AT_ONCE = 1 << 21  # rows × tables: 24 MiB of a sparse matrix


def tabulate(source: Source, among: Term | None, candidates: Candidates, terms: Sequence[Term]) -> dict[str, Array]:
    """By each term's key, its running totals in every table of bins, over the rows where `among` holds."""
    # A column has a further, shorter set of bins where it has too many to be crossed.
    sides = list(
        dict.fromkeys(
            (column.key, bins)
            for crossing in candidates.crossings
            for column, bins in zip(crossing.columns, crossing.shape, strict=True)
        )
    )
    strides = np.zeros((len(sides), len(candidates.crossings)), dtype=np.float32)
    for table, crossing in enumerate(candidates.crossings):
        for column, bins, stride in zip(crossing.columns, crossing.shape, (*crossing.shape[1:], 1), strict=True):
            strides[sides.index((column.key, bins)), table] = stride
    tables = _Tables(sides, strides, np.array(candidates.first_cells, dtype=np.int32), terms)
    cells = _reduced(tables, source, among)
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
    sides: list[tuple[str, int]]  # the key and the number of bins
    strides: Array  # by side and table: how many cells one bin moves a row on
    first_cells: Array
    summed: Sequence[Term]

    @property
    def terms(self) -> Sequence[Term]:
        return [*(Term(key) for key, _ in self.sides), *self.summed]

    def reduce(self, *values: Any) -> Array:
        sums = np.zeros((self.first_cells[-1], len(self.summed)))
        step = _ENTRIES_AT_ONCE // self.strides.shape[1]
        for start in range(0, len(values[0]), step):
            some = [each[start : start + step] for each in values]
            bins = np.array([np.minimum(each, count - 1) for each, (_, count) in zip(some, self.sides, strict=False)])
            cells = (bins.T.astype(np.float32) @ self.strides).astype(np.int32)  # floats, for a quick product
            cells += self.first_cells[:-1]
            sums += _sums_by_cell(cells, _side_by_side(some[len(self.sides) :]), len(sums))
        return sums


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
