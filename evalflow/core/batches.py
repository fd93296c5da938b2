"""Reads a lazy frame in batches, all the way or not at all; and counts its rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

_END = "evalflow:end"


def all_batches(frame: pl.LazyFrame, rows: int = 1 << 17) -> Iterator[pl.DataFrame]:
    """The frame in batches of that many rows.

    After a panic, as on a damaged file, `collect_batches` just stops, and the rows so far would pass for the whole.
    So one marked row is put at the end, and has to arrive.
    """
    # In parallel, Polars would hold on to far more rows than the reader has asked for.
    marked = pl.concat([frame, pl.LazyFrame({_END: [True]})], how="diagonal", parallel=False)
    has_ended = False
    for batch in marked.collect_batches(chunk_size=rows):
        marks = batch.drop_in_place(_END)  # `drop` is a query, which would wait for the threads that are reading
        has_ended = len(marks) > 0 and marks[-1] is True
        yield batch.head(-1) if has_ended else batch
    if not has_ended:
        raise pl.exceptions.ComputeError("reading stopped before the last row")


def as_array(column: pl.Series) -> NDArray[Any]:
    """A batch's column mostly lies in a few chunks. NumPy joins them in memory that was used before, and Polars not."""
    if column.n_chunks() == 1 or column.has_nulls():
        return column.to_numpy()
    return np.concatenate([chunk.to_numpy() for chunk in column.get_chunks()])


def length_of(frame: pl.LazyFrame) -> int:
    return int(frame.select(pl.len()).collect().item())
