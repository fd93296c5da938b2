"""Cuts a column into bins of equal weight, exactly and without a sort.

Values are grouped by their leading bits. Only a group in which one bin ends and the next begins is grouped again, by
more bits. So each pass gives a small table, however many the rows, and the last leaves single values at every cut.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from evalflow.core.columns import FREQUENCY, WEIGHT
from evalflow.data.table import LazyTable
from evalflow.engine.terms import Array

# Of a float's 64 bits, those that each pass ignores. The first keeps the sign, the exponent and 8 more; each further
# one cuts a group into at most 2,048.
_IGNORED_BITS = (44, 33, 22, 11, 0)
_ROUNDING = 1e-9  # of a bin: a middle exactly on a cut must not fall on either side by the order of a sum


@dataclass(frozen=True)
class QuantileBins:
    """The bins that hold rows, ascending. Tied rows stay together, so one bin may stand for several quantiles."""

    names: list[str]  # by rank, such as `Q3 of 10`, so that they mean the same in every run
    lowest: list[float]  # of the values in each
    highest: list[float]
    shares: list[float]  # of the weight

    @property
    def edges(self) -> list[float]:
        """Those of left-closed bins."""
        return self.lowest[1:]


def find_quantile_bins(table: LazyTable, column: str, count: int) -> QuantileBins:
    """Of the rows that have a value in the column."""
    groups = _groups_within_bins(table.pipe(_weighted_values, column), count)
    if groups.is_empty():
        return QuantileBins([f"Q1-{count} of {count}"], [], [], [])
    place = bin_of_middle(groups["weight"].to_numpy(), count)
    bins = _joined(groups.with_columns(group=place))
    shares = bins["weight"].to_numpy() / bins["weight"].sum()
    names = _names(bins["group"].to_numpy(), shares, count)
    return QuantileBins(names, bins["lowest"].to_list(), bins["highest"].to_list(), shares.tolist())


def bin_of_middle(weights: Array, count: int) -> Array:
    """For values in order, with these weights: which of `count` equal bins holds the middle of each."""
    middles = (np.cumsum(weights) - weights / 2) / weights.sum()
    return np.asarray(np.minimum(middles * count + _ROUNDING, count - 1), dtype=np.intp)


def _weighted_values(part: pl.LazyFrame, column: str) -> pl.LazyFrame:
    weight = pl.lit(1.0)
    for name in (WEIGHT, FREQUENCY):
        if name in part.collect_schema():
            weight = weight * pl.col(name)
    value = pl.col(column).cast(pl.Float64)
    value = pl.when(value == 0).then(0.0).otherwise(value)  # −0.0 has other bits
    return part.select(value=value, weight=weight).filter(pl.col("value").is_not_nan())


def _groups_within_bins(values: LazyTable, count: int) -> pl.DataFrame:
    """Ranges of values with their weights, ascending. Each lies within one bin, or is a single value."""
    settled: list[pl.DataFrame] = []
    for ignored in _IGNORED_BITS:
        leading_bits = pl.col("value").reinterpret(dtype=pl.UInt64) // pl.lit(1 << ignored, pl.UInt64)
        finer = _grouped(values, leading_bits).with_columns(may_split=pl.col("lowest") < pl.col("highest"))
        groups = pl.concat([*settled, finer]).sort("lowest")
        is_open = _holds_a_cut(groups["weight"].to_numpy(), count) & groups["may_split"].to_numpy()
        if not is_open.any():
            break
        settled = [groups.filter(~is_open).with_columns(may_split=False)]
        values = values.filter(leading_bits.is_in(groups.filter(is_open)["group"].implode()))
    return groups


def _grouped(values: LazyTable, group: pl.Expr) -> pl.DataFrame:
    (of_parts,) = values.ask(
        lambda part: part.group_by(group=group).agg(
            lowest=pl.col("value").min(), highest=pl.col("value").max(), weight=pl.col("weight").sum()
        )
    )
    return _joined(of_parts)


def _joined(ranges: pl.DataFrame) -> pl.DataFrame:
    """One range for each group."""
    joined = ranges.group_by("group").agg(pl.col("lowest").min(), pl.col("highest").max(), pl.col("weight").sum())
    return joined.sort("lowest")


def _holds_a_cut(weights: Array, count: int) -> Array:
    bins_passed = np.floor(np.cumsum(weights) / weights.sum() * count)
    return np.asarray(np.diff(np.minimum(bins_passed, count - 1), prepend=0) > 0)


def _names(places: Array, shares: Array, count: int) -> list[str]:
    """A quantile that ties have left empty is named with the neighbour that took most of its rows."""
    ends = np.round(np.cumsum(shares[:-1]) * count).astype(int)
    ends = np.clip(ends, places[:-1] + 1, places[1:])
    return [
        f"Q{last} of {count}" if last == before + 1 else f"Q{before + 1}-{last} of {count}"
        for before, last in pairwise([0, *ends.tolist(), count])
    ]
