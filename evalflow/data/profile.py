"""What a column holds, as far as guessing its part in an evaluation needs to know."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalflow.data import vocabulary
from evalflow.data.labels import canonical

Floats = NDArray[np.float64]

_ROUNDING = 0.05  # by which rounded probabilities may miss a sum of 1


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    name: str
    sample: pl.Series  # the same rows in every column
    missing: float  # this and the rest are of the whole column
    distinct: int
    labels: frozenset[str]  # empty if there are too many. Of lists of labels, their items
    low: Any  # of a time, in days
    high: Any

    def says(self, *meanings: str) -> bool:
        return vocabulary.says(self.name, *meanings)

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
    def is_records(self) -> bool:
        """Whether each row lists classes with their numbers."""
        return self.sample.dtype == pl.Struct

    @property
    def lists_numbers(self) -> bool:
        return self.is_list and not self.labels

    @cached_property
    def numbers(self) -> Floats:
        """With NaN for what is missing."""
        return (self.sample if self.sample.dtype == pl.Float64 else self.sample.cast(pl.Float64)).to_numpy()

    @cached_property
    def is_fractional(self) -> bool:
        return self.sample.dtype.is_float() and bool((abs(np.modf(self.numbers)[0]) > 0).any())

    @property
    def is_probability(self) -> bool:
        return self.is_fractional and self.low >= 0 and self.high <= 1

    @property
    def may_be_classes(self) -> bool:
        return bool(self.labels) and not (self.is_fractional or self.is_time or self.is_list)

    @cached_property
    def sampled_labels(self) -> pl.Series:
        values = self.sample.drop_nulls().unique()
        return self.sample.replace_strict(values, list(map(canonical, values)), default=None, return_dtype=pl.String)

    def is_label(self, label: str) -> Floats:
        """1 or 0, with NaN for what is missing."""
        return np.where(self._is_missing, np.nan, self._label_array == label)

    @cached_property
    def _label_array(self) -> NDArray[np.object_]:
        return self.sampled_labels.to_numpy()

    @cached_property
    def _is_missing(self) -> NDArray[np.bool_]:
        return self.sample.is_null().to_numpy()


def are_shares(totals: Floats) -> bool:
    return bool((abs(totals - 1) < _ROUNDING).mean() > 0.5)


def sums_to_one(group: list[ColumnProfile]) -> bool:
    return are_shares(np.sum([column.numbers for column in group], axis=0))


def both_finite(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    kept = np.isfinite(first) & np.isfinite(second)
    return first[kept], second[kept]


def correlation(first: Floats, second: Floats) -> float:
    """0 where it is undefined."""
    first, second = both_finite(first, second)
    if len(first) < 2:
        return 0.0
    with np.errstate(all="ignore"):
        value = float(np.corrcoef(first, second)[0, 1])
    return value if math.isfinite(value) else 0.0
