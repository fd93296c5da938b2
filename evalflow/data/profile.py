"""What a column holds, as far as guessing its part in an evaluation needs to know."""

import re
from dataclasses import dataclass
from typing import Any

import polars as pl

from evalflow.data.labels import canonical


@dataclass(frozen=True)
class ColumnProfile:
    name: str
    sample: pl.Series  # the same evenly spaced rows in every column
    missing: float  # this and the rest are of the whole column
    distinct: int
    labels: frozenset[str]  # empty if there are too many
    low: Any  # of a time, in days
    high: Any

    @property
    def words(self) -> set[str]:
        return words_of(self.name)

    @property
    def is_number(self) -> bool:
        return self.sample.dtype.is_numeric()

    @property
    def is_time(self) -> bool:
        return self.sample.dtype in (pl.Date, pl.Datetime)

    @property
    def is_list(self) -> bool:
        return self.sample.dtype.is_nested()

    @property
    def is_fractional(self) -> bool:
        return self.is_number and bool((self.sample % 1 != 0).any())

    @property
    def is_probability(self) -> bool:
        return self.is_fractional and self.low >= 0 and self.high <= 1

    @property
    def may_be_classes(self) -> bool:
        return bool(self.labels) and not (self.is_fractional or self.is_time)

    def sampled_labels(self) -> pl.Series:
        values = self.sample.drop_nulls().unique()
        return self.sample.replace_strict(values, list(map(canonical, values)), default=None, return_dtype=pl.String)


def words_of(name: str) -> set[str]:
    """`yPred_v2` has the words y, pred, v and 2."""
    return set(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def sums_to_one(group: list[ColumnProfile]) -> bool:
    total = pl.select(pl.sum_horizontal(column.sample.alias(column.name) for column in group)).to_series()
    return bool(((total - 1).abs() < 0.05).sum() > len(total) / 2)


def correlation(target: ColumnProfile, column: ColumnProfile, label: str) -> float:
    value = pl.select(pl.corr((target.sampled_labels() == label).cast(pl.Float64), column.sample)).item()
    return 0.0 if value is None or value != value else float(value)
