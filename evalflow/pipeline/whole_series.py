"""Tells each row's series, and keeps series whole for the passes that need lags."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import polars as pl

from evalflow.core.columns import ROW, SERIES
from evalflow.data.adjacent import hash_of, key_changes
from evalflow.data.groups import CountedTable, in_parts_of_whole_groups, portions_of_whole_groups
from evalflow.data.slices import slice_input
from evalflow.data.table import LazyTable
from evalflow.engine.scan import Reader
from evalflow.pipeline.slicing import Sliced


def series_of_row(sliced: Sliced) -> pl.Expr:
    """Its position among the series; or a hash, where they are too many to be listed."""
    if sliced.series:
        return sliced.series.code
    keys = _keys(sliced)
    return hash_of(keys).reinterpret(signed=True) if keys else pl.col(ROW) * 0


def in_whole_series(sliced: Sliced, table: LazyTable, scratch: Path) -> tuple[list[Any], Reader]:
    """`table` has the complete rows, with `series_of_row` as SERIES."""
    rows = sliced.rows.stored
    parts = in_parts_of_whole_groups(CountedTable(table, rows), [SERIES]).parts
    on_this_machine = None if table.workers.remote else scratch
    return parts, partial(_read, rows // len(parts), on_this_machine, _are_known_together(sliced))


def _keys(sliced: Sliced) -> list[str]:
    return [slice_input(part).name for part in sliced.plan.by_series.columns]


def _are_known_together(sliced: Sliced) -> bool:
    """There are as many runs of rows as series. That is far quicker to tell than each row's series is to look up."""
    if not sliced.series or len(sliced.rows.everything.parts) > 1:
        return False
    if sliced.series.rows.sum() != sliced.whole.rows.sum():  # the rows of a found slice may lack some of the series
        return False
    later_runs = key_changes(_keys(sliced)).slice(1).sum()
    (changes,) = sliced.rows.everything.ask(lambda part: part.select(later_runs))
    return bool(changes.item() == len(sliced.series.slices) - 1)


def _read(
    rows: int, scratch: Path | None, are_known_together: bool, part: pl.LazyFrame, _batch_rows: int
) -> Iterator[pl.DataFrame]:
    """A worker of a cluster has a temporary folder of its own."""
    scratch = scratch or Path(gettempdir())
    return portions_of_whole_groups(part, [SERIES], rows, scratch, are_known_together=are_known_together)
