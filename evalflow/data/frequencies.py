"""Rows that stand for several independent rows each.

Such a row is repeated, after which nothing else need know of it. Where that would make too many rows, it is cut
into one piece for each bucket of the intervals. The pieces are as uneven as a random dealing of its rows would be.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from evalflow.core.columns import FREQUENCY, ID_HASH, PIECE, ROW
from evalflow.data.hashing import stable_hash
from evalflow.data.rows import Rows
from evalflow.errors import DataError

_ALWAYS_REPEATED = 2_000_000  # rows; so many take about a second
_MOST_REPEATED = 50_000_000  # rows; fits and plain functions hold them all in memory
# Pieces of each row. Many rows get fewer pieces each, and so their intervals fewer buckets.
_MANY_PIECES = 1024
_FEW_PIECES = 128
_COPY = "frequency:copy"


def spread_out(rows: Rows, *, needs_every_row: bool) -> Rows:
    """`rows` has a column of frequencies, which its counts already allow for."""
    total = rows.count + rows.dropped
    if needs_every_row and total > _MOST_REPEATED:
        raise DataError(
            f"The frequencies add up to {total:,} rows. Fitted models and metrics that need all rows can take "
            f"{_MOST_REPEATED:,}. Leave those out, or evaluate a sample."
        )
    if needs_every_row or total <= _ALWAYS_REPEATED:
        return replace(
            rows,
            everything=rows.everything.pipe(_repeated),
            locate=lambda row: rows.locate(row // _MOST_REPEATED),
            row_stride=_MOST_REPEATED,
        )
    pieces = _MANY_PIECES if rows.source_rows * _MANY_PIECES <= _ALWAYS_REPEATED else _FEW_PIECES
    return replace(rows, everything=rows.everything.pipe(_in_pieces, pieces), pieces=pieces)


def _identity(part: pl.LazyFrame) -> pl.Expr:
    return pl.col(ID_HASH if ID_HASH in part.collect_schema() else ROW)


def _copied(part: pl.LazyFrame, copies: pl.Expr) -> pl.LazyFrame:
    """Each row so many times. A copy is a unit of its own, so it gets its own hash."""
    numbered = part.with_columns(pl.int_ranges(copies.cast(pl.Int64)).alias(_COPY)).explode(_COPY)
    return numbered.with_columns(stable_hash([_identity(part), pl.col(_COPY)]).alias(ID_HASH))


def _repeated(part: pl.LazyFrame) -> pl.LazyFrame:
    # Fits tell rows apart by their position, so each copy needs one.
    position = pl.col(ROW) * _MOST_REPEATED + pl.col(_COPY)
    return _copied(part, pl.col(FREQUENCY)).with_columns(position.alias(ROW)).drop(FREQUENCY, _COPY)


def _in_pieces(part: pl.LazyFrame, pieces: int) -> pl.LazyFrame:
    frequency = pl.col(FREQUENCY)
    is_cut = frequency > 2 * pieces
    copied = _copied(
        part.with_columns(_identity(part).alias("frequency:row")), pl.when(is_cut).then(pieces).otherwise(frequency)
    )
    # A bucket's count has the mean and the variance frequency / pieces. So a piece is one standard deviation above or
    # below the mean, at random, and the piece half way round is the opposite, which keeps the sum exact.
    half = pieces // 2
    coin = stable_hash([pl.col("frequency:row"), pl.col(_COPY) % half]) > np.uint64(2**63)
    side = pl.when(coin == (pl.col(_COPY) < half)).then(1).otherwise(-1)
    size = frequency / pieces + side * (frequency / pieces).sqrt()
    return copied.with_columns(
        pl.when(is_cut).then(size).otherwise(1.0).alias(FREQUENCY),
        pl.when(is_cut).then(pl.col(_COPY)).otherwise(-1).alias(PIECE),
    ).drop(_COPY, "frequency:row")
