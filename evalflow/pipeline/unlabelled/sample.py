"""The reference's labelled rows in memory, or so many of them that more would teach a calibration nothing."""

from dataclasses import replace

import polars as pl

from evalflow.core.columns import CLUSTER, FREQUENCY
from evalflow.core.workers import Threads
from evalflow.data.hashing import stable_hash
from evalflow.data.rows import Rows, counted_rows, frequency_among

_MOST_ROWS = 500_000  # with these, a calibration's own noise moves an estimate of accuracy by under 0.001
_MOST_NUMBERS = 1 << 24  # rows × classes: 128 MiB of one model's probabilities
_SLACK = 3  # whole clusters are drawn if that gives within this factor of the rows that are wanted


def sampled(rows: Rows) -> tuple[Rows, pl.DataFrame]:
    """The same rows are drawn on any number of machines."""
    most = min(_MOST_ROWS, _MOST_NUMBERS // max(len(rows.classes), 1))
    table = rows.table.filter(_is_drawn(rows, most)) if rows.stored >= most else rows.table
    (frame,) = table.ask(lambda part: part)
    count = frame.select(counted_rows(frequency_among(frame.schema))).item()
    local = replace(table, parts=[frame.lazy()], workers=Threads())
    return replace(rows, everything=local, count=count, dropped=0, unlabelled=0), frame


def unit_of(rows: Rows) -> pl.Expr:
    """64 random bits for each independent unit."""
    return stable_hash([pl.col(CLUSTER if CLUSTER in rows.table.schema else rows.identity)])


def _is_drawn(rows: Rows, most: int) -> pl.Expr:
    """A thinned cluster would hide how alike its rows are."""
    if CLUSTER in rows.table.schema:
        by_cluster = rows.in_sample_of(most, unit_of(rows))
        (drawn,) = rows.table.ask(lambda part: part.select(by_cluster.sum().cast(pl.Int64)))
        if most / _SLACK <= drawn.to_series().sum() <= most * _SLACK:
            return by_cluster
    return rows.in_sample_of(most)


def for_imputation(rows: Rows) -> Rows:
    """With a frequency, to carry each outcome's chance; and without times, as the backtest allows for them."""
    frequency = pl.col(FREQUENCY) if FREQUENCY in rows.everything.schema else pl.lit(1.0)
    times = rows.time_columns
    everything = rows.everything.pipe(lambda part: part.drop(times).with_columns(frequency.alias(FREQUENCY)))
    return replace(rows, everything=everything)
