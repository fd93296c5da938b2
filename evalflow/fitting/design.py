"""From features to a design matrix."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evalflow.errors import DataError, listing
from evalflow.fitting.fits import INTERCEPT, FitFailure
from evalflow.fitting.sample import Factor, Floats, Sample
from evalflow.fitting.terms import split_feature

# More than this is nearly always an identifier taken for a feature, and the matrix would not fit in memory.
MOST_TERMS = 2_000


class Part(NamedTuple):
    """One factor of a term: a numeric column, or the indicator of one level."""

    column: str
    level: int | None = None


@dataclass(frozen=True)
class Design:
    """The terms of a model. They are learned from the training rows alone."""

    levels: dict[str, list[str]]
    products: list[tuple[Part, ...]]  # for each term, the parts that are multiplied; none for the intercept

    @classmethod
    def for_regression(cls, features: list[str], sample: Sample) -> "Design":
        """An intercept, and treatment contrasts against each categorical column's first level."""
        levels = _levels(features, sample)
        listed = {frozenset(split_feature(feature)) for feature in features}
        listed.add(frozenset())  # the intercept
        products: list[tuple[Part, ...]] = [()]
        for columns in map(split_feature, features):
            # As in R: a column's first level is left out only where the rest of the term is in the model.
            reduced = {column for column in columns if frozenset(columns) - {column} in listed}
            cells = list(_cells(columns, levels, reduced))
            adds_up_to_intercept = not reduced and all(column in levels for column in columns)
            products += cells[1:] if adds_up_to_intercept else cells
        return cls(levels, products)

    @classmethod
    def one_hot(cls, features: list[str], sample: Sample) -> "Design":
        """No intercept, and an indicator for every level."""
        levels = _levels(features, sample)
        return cls(levels, [cell for feature in features for cell in _cells(split_feature(feature), levels, set())])

    @property
    def terms(self) -> list[str]:
        return [":".join(map(self._name, product)) or INTERCEPT for product in self.products]

    def matrix(self, sample: Sample) -> Floats:
        columns = {name: self._values(name, sample) for name in sample.features}
        matrix = np.ones((len(sample), len(self.products)), order="F")
        for index, product in enumerate(self.products):
            for column, level in product:
                matrix[:, index] *= columns[column] if level is None else columns[column] == level
        return matrix

    def _name(self, part: Part) -> str:
        return part.column if part.level is None else f"{part.column}[{self.levels[part.column][part.level]}]"

    def _values(self, name: str, sample: Sample) -> np.ndarray:
        column = sample.features[name]
        if not isinstance(column, Factor):
            return column
        positions = column.positions_in(self.levels[name])
        if (positions < 0).any():
            unseen = listing(repr(level) for level in column.present() if level not in self.levels[name])
            raise FitFailure("unseen_level", f"{name!r} has a level unseen in training: {unseen}")
        return positions


def _levels(features: list[str], sample: Sample) -> dict[str, list[str]]:
    levels = {name: column.present() for name, column in sample.features.items() if isinstance(column, Factor)}
    for feature in features:
        width = math.prod(len(levels[column]) for column in split_feature(feature) if column in levels)
        if width > MOST_TERMS:
            raise DataError(
                f"The feature {feature!r} has {width:,} levels, and a model takes at most {MOST_TERMS:,}. "
                "Remove it, merge its rare levels, or make it the `group` of a multilevel model."
            )
    return levels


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
