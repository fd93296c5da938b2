"""Gives each row the totals of its cluster within its slice, which a formula reads as `data.cluster_total`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import polars as pl

from evalflow.core.columns import CLUSTER, FREQUENCY, cluster_total_column
from evalflow.data.groups import CountedTable, map_groups
from evalflow.data.rows import Rows
from evalflow.data.table import LazyTable


def with_cluster_totals(table: LazyTable, rows: Rows, codes: Sequence[str], scratch: Path) -> LazyTable:
    """`codes` are the table's columns that number the slices. The whole dataset needs none.

    The totals are counts, so they are rounded: a row with a large frequency is cut into uneven pieces.
    """
    has_frequency = FREQUENCY in table.schema
    sums: dict[str | None, pl.Expr] = {
        name: pl.col(name).dot(FREQUENCY) if has_frequency else pl.sum(name) for name in rows.summed_by_cluster
    }
    sums[None] = pl.sum(FREQUENCY) if has_frequency else pl.len()
    totals = [
        total.over(CLUSTER, *filter(None, [code])).cast(pl.Float64).round().alias(cluster_total_column(column, code))
        for column, total in sums.items()
        for code in (None, *codes)
    ]
    return map_groups(partial(_with_columns, totals), [CLUSTER], [CountedTable(table, rows.stored)], scratch)


def _with_columns(columns: list[pl.Expr], portion: pl.DataFrame) -> pl.DataFrame:
    return portion.with_columns(columns)
