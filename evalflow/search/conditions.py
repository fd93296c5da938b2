"""Puts a column's values into bins, so that each condition on it is a range of bins."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl

from evalflow.search.cuts import as_floats, cuts_of
from evalflow.search.sql import value_sql
from evalflow.sources.column import holds_text

FEWEST_SLICE_ROWS = 30  # in a slice, and outside it; the tests' approximations need about so many

# Bin 0 stays empty, so that running totals over the bins start from nothing.
_MISSING = 1
_FIRST = 2  # the lowest numbers; or all the levels that are too rare for a bin of their own
_MOST_LEVELS = 1000
_PAIRED_LEVELS = 40  # only the commonest are crossed with other columns, which bounds the size of the tables
_LONGEST_LEVEL = 200  # characters
_LARGEST_EXACT = 2.0**53  # beyond it, floats cannot tell whole numbers apart
# Shares of the rows, and the weights of such tails beside 1 for any other condition.
_TINY_TAIL = 0.03
_OF_TINY_TAIL = 0.3
_HUGE_TAIL = 0.55
_OF_HUGE_TAIL = 0.1
_USUAL_THRESHOLD = 5  # the normal score that a pair must reach; erring high errs on the safe side


class Condition(NamedTuple):
    sql: str
    first: int  # bin
    last: int
    weight: float = 1.0  # in sharing out the error rate
    novelty: float = 1.0  # the part of its share that it uses up, as its neighbours often pass along with it


@dataclass(frozen=True, eq=False)
class BinnedColumn:
    name: str
    key: str  # of its column of bins. Whole numbers are binned twice: as levels, and in their order
    bin: pl.Expr
    bins: int
    conditions: list[Condition]
    paired_bins: int  # in a table with another column; the last holds all further ones
    ranges: list[Condition] = field(default_factory=list)  # of two conditions already
    is_continuous: bool = False  # so that a slice's true edge may lie within a bin

    @property
    def paired(self) -> list[Condition]:
        is_whole = self.paired_bins == self.bins
        return [each for each in self.conditions if is_whole or each.last < self.paired_bins - 1]

    def with_margins(self, condition: Condition) -> Condition:
        """With the bins that its true edges may lie in."""
        if not self.is_continuous or condition.first == _MISSING:
            return condition
        return condition._replace(first=max(condition.first - 1, _FIRST), last=condition.last + 1)


def binnings(name: str, sql: str, sample: pl.Series, rows_each: float) -> Iterator[BinnedColumn]:
    """`sql` is the name as a filter has it. A sampled value stands for `rows_each` rows."""
    fewest = max(FEWEST_SLICE_ROWS / rows_each, 2)
    missing = [Condition(f"{sql} IS NULL", _MISSING, _MISSING)]
    if not fewest <= sample.null_count() < len(sample):
        missing = []
    is_ordered = sample.dtype.is_numeric() or sample.dtype.is_temporal()
    has_levels = not is_ordered or _has_levels(sample.drop_nulls())
    by_level = _by_level(name, sql, sample, fewest, missing) if has_levels else None
    if by_level and by_level.conditions:
        yield by_level
    if is_ordered:
        in_order = _in_order(name, sql, sample, [] if by_level else missing, has_levels=has_levels)
        if in_order.conditions:
            yield in_order


def _has_levels(values: pl.Series) -> bool:
    """Of numbers and times: codes, years and the like."""
    distinct = values.unique()
    if values.dtype.is_temporal():
        return values.dtype == pl.Date and len(distinct) <= _PAIRED_LEVELS and _are_writable(distinct)
    most = _MOST_LEVELS if (distinct % 1 == 0).all() else _PAIRED_LEVELS
    return len(distinct) <= most and bool((distinct.abs() < _LARGEST_EXACT).all())


def _are_writable(dates: pl.Series) -> bool:
    return bool(dates.dt.year().is_between(1, 9999).all())


def _by_level(name: str, sql: str, sample: pl.Series, fewest: float, missing: list[Condition]) -> BinnedColumn:
    values = pl.col(sample.name)
    if is_text := holds_text(sample.dtype):
        values = values.cast(pl.String)
    counts = sample.to_frame().select(level=values).drop_nulls().group_by("level").len()
    common = counts.filter(pl.col("len") >= fewest, pl.col("len") < len(sample))
    if is_text:
        common = common.filter(pl.col("level").str.len_chars() <= _LONGEST_LEVEL)
    levels = common.sort("len", "level", descending=[True, False])["level"].head(_MOST_LEVELS)
    bins = range(_FIRST + 1, _FIRST + 1 + len(levels))

    written = map(value_sql, levels.to_numpy() if levels.dtype.is_float() else levels)
    conditions = [Condition(f"{sql} = {level}", each, each) for level, each in zip(written, bins, strict=True)]
    of_value = values.replace_strict(levels, bins, default=_FIRST, return_dtype=pl.UInt16)
    paired_bins = min(bins.stop, bins.start + _PAIRED_LEVELS + 1)
    if sample.dtype.is_numeric() and len(counts) > _PAIRED_LEVELS:  # as of ages; their tails are paired instead
        paired_bins = _FIRST + 1
    return BinnedColumn(
        name, f"level:{name}", _or_missing(values, of_value), bins.stop, missing + conditions, paired_bins
    )


def _in_order(name: str, sql: str, sample: pl.Series, missing: list[Condition], *, has_levels: bool) -> BinnedColumn:
    values = as_floats(pl.col(sample.name), sample.dtype)
    ordered = np.sort(sample.to_frame().select(values).to_series().drop_nulls().to_numpy())
    ordered = ordered[np.isfinite(ordered)]
    cuts = cuts_of(ordered, sample.dtype) if len(ordered) else []
    bins = _FIRST + len(cuts) + 1
    edges = pl.Series([cut.edge for cut in cuts], dtype=pl.Float64)
    starts = [0, *ordered.searchsorted(edges.to_numpy()).tolist(), len(ordered)]  # of each bin's values

    lowest = ordered[starts[:-1]].tolist() if cuts else []
    highest = ordered[np.array(starts[1:]) - 1].tolist() if cuts else []

    def between(first: int, last: int, condition: str, step: int | None = None) -> list[Condition]:
        """Bins are counted from the lowest numbers here. `step` is the bin that the next smaller tail lacks."""
        if has_levels and lowest[first] == highest[last]:  # a level selects the same rows
            return []
        rows = starts[last + 1] - starts[first]
        novelty = 1 if step is None else _novelty(1 - (starts[step + 1] - starts[step]) / rows)
        return [Condition(condition, _FIRST + first, _FIRST + last, _weight(rows, len(sample)), novelty)]

    tails = []
    for at, cut in enumerate(cuts):
        tails += between(0, at, f"{sql} {cut.below}", step=at)
        tails += between(at + 1, len(cuts), f"{sql} {cut.above}", step=at + 1)
    ranges = []
    for (start, low), (end, high) in combinations(enumerate(cuts), 2):
        ranges += between(start + 1, end, f"{sql} {low.above} AND {sql} {high.below}")
    of_value = pl.lit(edges).search_sorted(values, side="right") + _FIRST
    of_row = _or_missing(values, of_value)
    is_continuous = not has_levels or len(np.unique(ordered)) > len(starts)
    return BinnedColumn(name, f"order:{name}", of_row, bins, missing + tails, bins, ranges, is_continuous)


def _weight(rows: int, out_of: int) -> float:
    """In the allowance for the search. Tiny tails seldom have the rows to show anything, and huge ones are alike."""
    if rows < _TINY_TAIL * out_of:
        return _OF_TINY_TAIL
    return _OF_HUGE_TAIL if rows > _HUGE_TAIL * out_of else 1.0


def _novelty(shared: float) -> float:
    """The chance that a tail passes by luck without the next smaller one, which has this share of its rows.

    Nested tails pass together, and only the first of them is a new false report (Hunter, 1976).
    """
    correlation = math.sqrt(shared)
    return math.erf(_USUAL_THRESHOLD * math.sqrt((1 - correlation) / (1 + correlation) / 2))


def _or_missing(values: pl.Expr, of_value: pl.Expr) -> pl.Expr:
    return pl.when(values.is_null()).then(_MISSING).otherwise(of_value).cast(pl.UInt16)
