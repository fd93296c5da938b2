"""Dates and times as numbers. The microsecond is the unit that Polars holds them in by default."""

import polars as pl

HOUR = 3_600_000_000
DAY = 24 * HOUR
WEEK = 7 * DAY


def since_1970(times: pl.Expr) -> pl.Expr:
    """Of dates, or of times in any unit."""
    return times.cast(pl.Datetime("us")).to_physical()
