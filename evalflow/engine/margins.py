"""A count of rows that is the margin of a finer one costs no work, as with the classes of a confusion matrix.

Only counts are taken so. They are exact, whereas the digits of other sums would depend on what else was asked for.
"""

from collections.abc import Hashable, Iterator, Mapping

from evalflow.engine.reductions import Reduction, Sums
from evalflow.engine.terms import Array


def split_cells(cell: Array, category: Array, size: int) -> Array:
    """Each row's place in a table that has one more axis, of that size."""
    finer = cell * size
    finer += category
    return finer


def margins_among(reductions: Mapping[Hashable, Reduction]) -> dict[Hashable, tuple[Hashable, int]]:
    """By the key of each margin: that of the finest count that it follows from, and its own number of cells."""
    counts = {key: each for key, each in reductions.items() if isinstance(each, Sums) and each.amount is None}
    keys = {(count.cell.key, count.cells): key for key, count in counts.items()}
    margins = {}
    for key in sorted(counts, key=lambda key: counts[key].cells):  # so that the finest has the last word
        for cell, cells in _coarser_tables(counts[key]):
            if (cell, cells) in keys:
                margins[keys[cell, cells]] = key, cells
    return margins


def _coarser_tables(count: Sums) -> Iterator[tuple[str, int]]:
    cell = count.cell
    cells = count.cells
    while cell.function is split_cells:
        cell, _, size = cell.arguments
        cells //= size
        if size > 1:
            yield cell.key, cells
