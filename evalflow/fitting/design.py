"""From features to a design matrix."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
import polars as pl

from evalflow.errors import DataError, listing
from evalflow.fitting import blocks
from evalflow.fitting.fits import INTERCEPT, FitFailure
from evalflow.fitting.regressors import Regressors
from evalflow.fitting.sample import Factor, Floats, Indices, Sample
from evalflow.fitting.terms import split_feature

# More than these are nearly always an identifier taken for a feature, and the matrices would not fit in memory.
MOST_ABSORBED_LEVELS = 10_000
MOST_LEVELS = 2_000  # of a feature that takes a column for each

Column = np.ndarray | pl.Series  # numbers, or each row's position among the levels


class Part(NamedTuple):
    """One factor of a term: a numeric column, or the indicator of one level."""

    column: str
    level: int | None = None


@dataclass(frozen=True)
class Design:
    """The terms of a model. They are learned from the training rows alone."""

    levels: dict[str, list[str]]
    products: list[tuple[Part, ...]]  # for each term, the parts that are multiplied; none for the intercept
    # The terms of the categorical feature that has the most. No row has two of them, so a code can stand for them.
    absorbed: range = range(1, 1)

    @classmethod
    def for_regression(cls, features: list[str], sample: Sample, *, absorb: bool = True) -> "Design":
        """An intercept, and treatment contrasts against each categorical column's first level."""
        levels = _levels(sample)
        categorical = [each for each in features if absorb and set(split_feature(each)) <= levels.keys()]
        widest = max(categorical, key=lambda feature: _width(feature, levels), default=None)
        _refuse_too_many_levels(features, levels, widest)
        listed = {frozenset(split_feature(feature)) for feature in features}
        listed.add(frozenset())  # the intercept
        products: list[tuple[Part, ...]] = [()]
        absorbed = cls.absorbed
        for feature in features:
            columns = split_feature(feature)
            # As in R: a column's first level is left out only where the rest of the term is in the model.
            reduced = {column for column in columns if frozenset(columns) - {column} in listed}
            cells = list(_cells(columns, levels, reduced))
            adds_up_to_intercept = not reduced and all(column in levels for column in columns)
            first = len(products)
            products += cells[1:] if adds_up_to_intercept else cells
            # A column that is crossed with itself has no row in most of its cells.
            if feature == widest and len(set(columns)) == len(columns):
                absorbed = range(first, len(products))
        return cls(levels, products, absorbed)

    @classmethod
    def one_hot(cls, features: list[str], sample: Sample) -> "Design":
        """No intercept, and an indicator for every level."""
        levels = _levels(sample)
        _refuse_too_many_levels(features, levels, absorbed=None)
        return cls(levels, [cell for feature in features for cell in _cells(split_feature(feature), levels, set())])

    @cached_property
    def terms(self) -> list[str]:
        return [":".join(map(self._name, product)) or INTERCEPT for product in self.products]

    def terms_of_features_up_to(self, most: int) -> list[str]:
        """The terms of the features that have no more than so many."""
        features = [tuple(part.column for part in product) for product in self.products]
        widths = Counter(features)
        return [term for term, feature in zip(self.terms, features, strict=True) if widths[feature] <= most]

    def matrix(self, sample: Sample) -> Floats:
        """Rows × terms."""
        return _multiplied(self.products, self._columns(sample), len(sample)).T

    def regressors(self, sample: Sample) -> Regressors:
        """Level 0 is that of the rows that have no absorbed term."""
        columns = self._columns(sample)
        others = self.products[1 : self.absorbed.start] + self.products[self.absorbed.stop :]
        level = self._absorbed_level(columns) if self.absorbed else np.broadcast_to(np.intp(0), len(sample))
        return Regressors(level, np.ones(len(self.absorbed) + 1), _multiplied(others, columns, len(sample)))

    def in_order(self, of_levels: Floats, of_others: Floats) -> Floats:
        """Values for the columns of `regressors`, in the order of the terms. Level 0 stands for the intercept."""
        before = self.absorbed.start - 1
        parts = [of_levels[..., :1], of_others[..., :before], of_levels[..., 1:], of_others[..., before:]]
        return np.concatenate(parts, axis=-1)

    def _absorbed_level(self, columns: Mapping[str, Column]) -> Indices:
        cells = [self.products[term] for term in self.absorbed]
        names = [part.column for part in cells[0]]
        level_of_cell = np.zeros([len(self.levels[name]) for name in names], dtype=np.intp)
        for level, cell in enumerate(cells, 1):
            level_of_cell[tuple(part.level for part in cell)] = level
        if np.array_equal(level_of_cell, range(len(level_of_cell))):
            return np.asarray(columns[names[0]])
        return np.asarray(level_of_cell[tuple(columns[name] for name in names)])

    def _columns(self, sample: Sample) -> dict[str, Column]:
        return {name: self._values(name, sample) for name in sample.features}

    def _name(self, part: Part) -> str:
        return part.column if part.level is None else f"{part.column}[{self.levels[part.column][part.level]}]"

    def _values(self, name: str, sample: Sample) -> Column:
        column = sample.features[name]
        if not isinstance(column, Factor):
            return column
        positions = column.positions_in(self.levels[name])
        if positions.min() < 0:
            seen = set(self.levels[name])
            unseen = listing(repr(level) for level in column.present() if level not in seen)
            raise FitFailure("unseen_level", f"{name!r} has a level unseen in training: {unseen}")
        return positions


def _multiplied(products: list[tuple[Part, ...]], columns: Mapping[str, Column], rows: int) -> Floats:
    """Terms × rows."""
    terms = np.empty((len(products), rows))

    def fill(at: slice) -> None:
        block = {name: np.asarray(column[at]) for name, column in columns.items()}
        for term, product in zip(terms[:, at], products, strict=True):
            parts = [block[name] if level is None else block[name] == level for name, level in product]
            term[:] = reduce(np.multiply, parts) if parts else 1

    blocks.run(fill, blocks.row_blocks(rows))
    return terms


def _levels(sample: Sample) -> dict[str, list[str]]:
    return {name: column.present() for name, column in sample.features.items() if isinstance(column, Factor)}


def _width(feature: str, levels: Mapping[str, list[str]]) -> int:
    return math.prod(len(levels[column]) for column in split_feature(feature) if column in levels)


def _refuse_too_many_levels(features: list[str], levels: Mapping[str, list[str]], absorbed: str | None) -> None:
    for feature in features:
        if (width := _width(feature, levels)) > (MOST_ABSORBED_LEVELS if feature == absorbed else MOST_LEVELS):
            raise DataError(
                f"The feature {feature!r} has {width:,} levels. A regression takes up to {MOST_ABSORBED_LEVELS:,} for "
                f"one categorical feature, and otherwise a model takes at most {MOST_LEVELS:,}. "
                "Remove it, merge its rare levels, or make it the `group` of a multilevel model."
            )


def _cells(columns: list[str], levels: Mapping[str, list[str]], reduced: set[str]) -> Iterator[tuple[Part, ...]]:
    """One product for each combination of the columns' levels. Columns in `reduced` lose their first level."""

    def parts(column: str) -> list[Part]:
        if column not in levels:
            return [Part(column)]
        count = len(levels[column])
        # A lone level is kept, so that it is named as a constant and does not vanish from the model.
        first = 1 if column in reduced and count > 1 else 0
        return [Part(column, level) for level in range(first, count)]

    return itertools.product(*map(parts, columns))
