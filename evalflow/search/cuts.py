"""Where to cut a column of numbers or times: near its quantiles, at values that a person would have chosen."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from evalflow.core import microseconds
from evalflow.engine.terms import Array
from evalflow.search.sql import value_sql

# Closer together in the tails, where a step changes a slice's size by more.
_LOWER_SHARES = np.array([1, 2, 4, 7, 10, 13, 16, 20, 25, 30, 40]) / 100
_SHARES = np.concatenate([_LOWER_SHARES, [0.5], 1 - _LOWER_SHARES[::-1]])
_WINDOWS = list(pairwise([0.005, *(_SHARES[1:] + _SHARES[:-1]) / 2, 0.995]))  # within which each cut may move
_COMMON = 0.01  # a value with this share of the rows, such as 0 or −999, gets a cut on both sides
_FLOAT_DIGITS = 15
_TIME_UNITS: tuple[Any, ...] = ("Y", "M", "D", "h", "m", "s")  # NumPy's
_MOST_PERIODS = 36  # so many years or months each get a cut
_WRITABLE_TIMES = np.array(["1000", "9999"], dtype="datetime64[s]")


class Cut(NamedTuple):
    edge: float  # the lowest value above the cut; for times, in microseconds
    above: str  # the SQL after the column's name, such as `>= 3`
    below: str


def as_floats(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """On the scale of a cut's `edge`."""
    return (microseconds.since_1970(values) if dtype.is_temporal() else values).cast(pl.Float64)


def cuts_of(ordered: Array, dtype: pl.DataType) -> list[Cut]:
    """From the sorted, finite floats of a sample. No two cuts part the sample in the same place."""
    proposed = _of_times(ordered, dtype) if dtype.is_temporal() else _of_numbers(ordered, dtype)
    by_position: dict[int, Cut] = {}
    for cut in proposed:
        by_position.setdefault(int(ordered.searchsorted(cut.edge)), cut)
    return [cut for position, cut in sorted(by_position.items()) if 0 < position < len(ordered)]


def _near_quantiles(ordered: Array) -> Array:
    """For each cut: the lowest, the intended and the highest value."""
    shares = np.array([(low, share, high) for share, (low, high) in zip(_SHARES, _WINDOWS, strict=True)])
    return np.asarray(ordered[(shares * len(ordered)).astype(int)])


def _common_values(ordered: Array) -> Array:
    values, counts = np.unique(ordered, return_counts=True)
    is_common = (counts > 1) & (counts >= _COMMON * len(ordered))
    return np.asarray(values[is_common] if is_common.sum() <= len(_SHARES) else values[:0])


def _of_numbers(ordered: Array, dtype: pl.DataType) -> Iterator[Cut]:
    precision: Any = np.float32 if dtype == pl.Float32 else np.float64  # a filter compares in the column's own
    common = _common_values(ordered)
    for value in map(precision, [*common, *(_roundest_number(*each) for each in _near_quantiles(ordered).tolist())]):
        yield _at(float(value), value_sql(value))
    for value in map(precision, common):
        yield Cut(math.nextafter(value, math.inf), f"> {value_sql(value)}", f"<= {value_sql(value)}")


def _roundest_number(low: float, intended: float, high: float) -> float:
    if low <= 0 <= high:
        return 0.0
    roundings = (float(f"{intended:.{digits}g}") for digits in range(1, _FLOAT_DIGITS))
    return next((each for each in roundings if low <= each <= high), intended)


def _of_times(ordered: Array, dtype: pl.DataType) -> Iterator[Cut]:
    def as_times(floats: Array) -> Array:
        return floats.astype(np.int64).astype("datetime64[us]")

    first, last = as_times(ordered[[0, -1]])
    times = []
    for unit in (f"datetime64[{unit}]" for unit in _TIME_UNITS[:2]):
        if len(starts := np.arange(first.astype(unit), last.astype(unit) + 1)) <= _MOST_PERIODS:
            times += list(starts)
    common = as_times(_common_values(ordered)).astype("datetime64[D]" if dtype == pl.Date else "datetime64[s]")
    times += [*(_roundest_time(*each) for each in as_times(_near_quantiles(ordered))), *common, *(common + 1)]
    for time in np.array(times, dtype="datetime64[us]"):
        if _WRITABLE_TIMES[0] <= time <= _WRITABLE_TIMES[1]:
            yield _at(float(time.astype(np.int64)), value_sql(time.item()))


def _roundest_time(low: np.datetime64, intended: np.datetime64, high: np.datetime64) -> np.datetime64:
    for unit in _TIME_UNITS:
        start: np.datetime64 = intended.astype(f"datetime64[{unit}]")
        for each in (start, start + np.timedelta64(1, unit)):
            if low <= each <= high:
                return each
    return start


def _at(edge: float, written: str) -> Cut:
    return Cut(edge, f">= {written}", f"< {written}")
