"""Tells each row's series, and keeps series whole for the passes that need lags."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import polars as pl

from evalflow.core.columns import ROW, SERIES
from evalflow.data.adjacent import hash_of
from evalflow.data.groups import CountedTable, in_parts_of_whole_groups, portions_of_whole_groups
from evalflow.data.slices import slice_input
from evalflow.data.table import LazyTable
from evalflow.engine.scan import Reader
from evalflow.pipeline.slicing import Sliced


def series_of_row(sliced: Sliced) -> pl.Expr:
    """Its position among the series; or a hash, where they are too many to be listed."""
    if sliced.series:
        return sliced.series.code
    keys = [slice_input(part).name for part in sliced.plan.by_series.columns]
    return hash_of(keys).reinterpret(signed=True) if keys else pl.col(ROW) * 0


def in_whole_series(table: LazyTable, rows: int, scratch: Path) -> tuple[list[Any], Reader]:
    parts = in_parts_of_whole_groups(CountedTable(table, rows), [SERIES]).parts
    return parts, partial(_read, rows // len(parts), None if table.workers.remote else scratch)


def _read(rows: int, scratch: Path | None, part: pl.LazyFrame, _batch_rows: int) -> Iterator[pl.DataFrame]:
    """A worker of a cluster has a temporary folder of its own."""
    return portions_of_whole_groups(part, [SERIES], rows, scratch or Path(gettempdir()))
