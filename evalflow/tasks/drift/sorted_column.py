"""A numeric column as sorted runs (engine/runs.py), so that it can be read in order in bounded memory."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from evalflow.core.batches import all_batches
from evalflow.engine.run_storage import RunStorage
from evalflow.engine.runs import Piece, SortedRun
from evalflow.engine.sorting import reverse_negatives
from evalflow.engine.terms import Array
from evalflow.tasks.drift.pairing import CellLayout, Side

_MOST_BATCH_ROWS = 1 << 20  # 8 MiB an array, and every thread holds a few
_BATCH_ROWS = 1 << 18  # of a column that needs several batches
_MOST_RUNS = 128  # every stretch cuts a piece from every run, so very many rows take longer batches


def keys_of(values: Array) -> Array:
    """Integers that ascend with the values."""
    return reverse_negatives((values + 0.0).view(np.int64))  # the sum is never −0.0, so both zeros get one key


LOWEST_KEY, HIGHEST_KEY = keys_of(np.array([-np.inf, np.inf])).tolist()
MISSING_KEY = HIGHEST_KEY + 1


class SortedRows(NamedTuple):
    """Rows in the order of their values. None stands for what the `CellLayout` has no column of."""

    keys: Array
    cell: Array | None = None
    weight: Array | None = None
    squares: Array | None = None

    @classmethod
    def of(cls, columns: Sequence[Array], layout: CellLayout) -> "SortedRows":
        return cls(columns[0], **dict(zip(layout.columns, columns[1:], strict=True)))

    @classmethod
    def read(cls, piece: Piece, layout: CellLayout) -> "SortedRows":
        return cls.of([piece.read(column) for column in range(len(piece.columns))], layout)

    @property
    def values(self) -> Array:
        return reverse_negatives(self.keys).view(np.float64)

    def by_slice(self, layout: CellLayout) -> Iterator[tuple[int, "SortedRows"]]:
        """The slices that have rows. Each is still sorted, and its `cell` is now the row's period."""
        if self.cell is None or layout.slices == 1:
            if len(self.keys):
                yield 0, self
            return
        slices, periods = np.divmod(self.cell, layout.width)
        # For an integer of up to 16 bits, this is a radix sort.
        order = np.argsort(slices.astype(np.min_scalar_type(layout.slices)), kind="stable")
        rows = self._replace(cell=periods if layout.width > 1 else None)
        columns = [None if column is None else column.take(order) for column in rows]
        ends = np.cumsum(np.bincount(slices)).tolist()
        for index, (start, stop) in enumerate(pairwise([0, *ends])):
            if start < stop:
                parts: list[Any] = [None if column is None else column[start:stop] for column in columns]
                yield index, SortedRows(*parts)


class SortedColumn(NamedTuple):
    side: Side
    runs: list[Any]  # for each part of the dataset, a handle to its runs


def sort_column(side: Side, values: pl.Expr, storage: RunStorage) -> SortedColumn:
    workers = side.workers
    kept = None if workers.remote else storage  # a file cannot travel to a cluster, which spills by itself
    rows = side.rows.stored
    # A column that is one run need not be sorted a second time.
    batch_rows = (
        _MOST_BATCH_ROWS if rows < _MOST_BATCH_ROWS else min(max(_BATCH_ROWS, rows // _MOST_RUNS), _MOST_BATCH_ROWS)
    )
    jobs = [(part, values, side.layout, batch_rows, kept) for part in side.rows.table.parts]
    return SortedColumn(side, workers.map(_sort_part, jobs))


def _sort_part(
    part: pl.LazyFrame, values: pl.Expr, layout: CellLayout, batch_rows: int, storage: RunStorage | None
) -> list[SortedRun]:
    runs = []
    for batch in all_batches(part.select(value=values, **layout.columns), batch_rows):
        if len(batch):
            numbers, *others = (column.to_numpy() for column in batch)
            keys = keys_of(numbers)
            keys[np.isnan(numbers)] = MISSING_KEY
            runs.append(SortedRun([keys, *others], storage))
    return runs
