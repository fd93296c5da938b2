"""Gives each row of a series a time of its own, or checks that it has one. Both take whole series."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from evalflow.core.columns import ROW, TIME
from evalflow.data.adjacent import hash_of, key_changes, stand_together
from evalflow.data.checks import Check
from evalflow.data.groups import CountedTable, map_groups
from evalflow.data.inputs import Input
from evalflow.data.rows import Rows
from evalflow.engine.sorting import are_distinct
from evalflow.errors import DataError, listing


def numbered_within_series(rows: Rows, keys: list[str], scratch: Path) -> Rows:
    """So that a stretch of time holds the same part of every series, however the file is laid out."""
    table = CountedTable(rows.everything, rows.count + rows.dropped)
    return replace(rows, everything=map_groups(partial(_numbered, keys), keys, [table], scratch))


def _numbered(keys: list[str], rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.col(ROW).cum_count().over(keys).cast(pl.Int64).sub(1).alias(TIME))


def refuse_repeated_times(rows: Rows, time: Input, keys: dict[str, Input], scratch: Path) -> None:
    """`keys` tell the series apart, and are by the names of their role columns."""
    moment = [*keys, TIME]
    table = CountedTable(rows.everything.select(ROW, *moment), rows.count + rows.dropped)
    if not rows.everything.workers.remote and _are_in_order(pl.concat(table.table.parts), list(keys)):
        return
    repeats = map_groups(partial(_repeated_rows, moment), list(keys) or [TIME], [table], scratch)
    names = (pl.lit(f"{key.column}=") + pl.col(role).cast(pl.String).fill_null("null") for role, key in keys.items())
    check = Check(
        pl.col(TIME).is_not_null(),
        time.subject,
        "has a repeated time" + (f" within one {listing(repr(key.column) for key in keys.values())}" if keys else ""),
        "A series has one row for each time: remove the repeats, or list under `series` every column that tells "
        "series apart, such as the store. A forecast's backtest needs its `cutoff`.",
        pl.concat_str(pl.col(TIME).cast(pl.String), *names, separator=", "),
    )
    if message := check.explain(repeats, rows.locate):
        raise DataError(message)


def _are_in_order(rows: pl.LazyFrame, keys: list[str]) -> bool:
    """Most files have each series together and in time order, which shows at a glance that no time is repeated."""
    if keys and not stand_together(rows, keys):
        return False
    fails_to_rise = pl.col(TIME) <= pl.col(TIME).shift()
    if keys:
        fails_to_rise &= ~key_changes(keys)
    return not rows.select(fails_to_rise.any()).collect().item()


def _repeated_rows(moment: list[str], rows: pl.DataFrame) -> pl.DataFrame:
    if are_distinct(rows.select(hash_of(moment)).to_series().to_numpy()):  # ten times as fast as finding the rows
        return rows.clear()
    return rows.filter(rows.select(moment).is_duplicated())
