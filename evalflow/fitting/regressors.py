"""A design matrix that holds the indicators of one feature's levels as a code for each row.

Its columns are those indicators, and then the other columns. A model without such a feature has one level: its
intercept. Coefficients lie along the last axis of an array, and so do the rows of a result.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from evalflow.fitting import blocks
from evalflow.fitting.arrowhead import Arrowhead
from evalflow.fitting.sample import Floats, Indices

# Given a slice of some vectors of coefficients and a slice of the rows, their products.
Multiplier = Callable[[slice, slice], Floats]


class ClusteredRows(Protocol):
    """Some rows of a matrix, each in a cluster."""

    def totals(self, values: Floats) -> Floats:
        """Σ row × value, for each cluster."""

    def times(self, coefficients: Floats) -> Floats:
        """Each row times its own cluster's coefficients."""


class Matrix(Protocol):
    """What standard errors need of a design matrix."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def totals(self, values: Floats) -> Floats:
        """Σ row × value."""

    def gram(self, weights: Floats | None) -> Arrowhead:
        """Σ row × rowᵀ × weight."""

    def distances(self, information: Arrowhead) -> Floats:
        """rowᵀ × information⁻¹ × row, for each row."""

    def multiplier(self, coefficients: Floats) -> Multiplier: ...

    def in_clusters(self, rows: Indices | slice, cluster: Indices) -> ClusteredRows:
        """`cluster` numbers those of these rows from 0, without gaps."""


@dataclass(frozen=True)
class Regressors:
    level: Indices  # of each row
    scale: Floats  # what each level's indicator has in place of 1
    others: Floats  # columns × rows

    def __len__(self) -> int:
        return len(self.level)

    def __getitem__(self, rows: Indices | slice) -> "Regressors":
        others = self.others[:, rows] if isinstance(rows, slice) else self.others.take(rows, axis=1)
        return Regressors(self.level[rows], self.scale, others)

    @property
    def levels(self) -> int:
        return len(self.scale)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.levels + len(self.others)

    @property
    def blocks(self) -> list[slice]:
        return self.blocks_of(len(self))

    def blocks_of(self, rows: int) -> list[slice]:
        """Each has enough rows to be worth its sums by level, and its cross-products."""
        return blocks.row_blocks(rows, len(self.others), fewest=4 * self.shape[1])

    def dense(self) -> Floats:
        """Columns × rows."""
        return self.times(np.eye(self.shape[1]))

    def times(self, coefficients: Floats) -> Floats:
        product: Floats = np.dot(coefficients[..., self.levels :], self.others)
        product += self.of_own_level(coefficients[..., : self.levels] * self.scale)
        return product

    def multiplier(self, coefficients: Floats) -> Multiplier:
        return lambda vectors, at: self[at].times(coefficients[vectors])

    def totals(self, values: Floats) -> Floats:
        def of_block(at: slice) -> Floats:
            rows = self[at]
            own = values[..., at]
            return np.concatenate([rows.by_level(own) * self.scale, np.dot(own, rows.others.T)], axis=-1)

        return blocks.summed(of_block, self.blocks)

    def gram(self, weights: Floats | None) -> Arrowhead:
        def of_block(at: slice) -> Arrowhead:
            rows = self[at]
            weighted = rows.others if weights is None else rows.others * weights[at]
            sizes = rows.sizes(None if weights is None else weights[at])
            return Arrowhead(sizes * self.scale**2, rows.by_level(weighted) * self.scale, weighted @ rows.others.T)

        return blocks.summed(of_block, self.blocks)

    def quadratic(self, matrix: Arrowhead) -> Floats:
        """rowᵀ × matrix × row, for each row."""
        diagonal = matrix.diagonal * self.scale**2
        border = 2 * matrix.border * self.scale

        def of_block(at: slice) -> Floats:
            rows = self[at]
            product = np.dot(matrix.corner, rows.others)
            product += rows.of_own_level(border)
            return np.asarray(np.einsum("ij,ij->j", product, rows.others) + rows.of_own_level(diagonal))

        return blocks.joined(of_block, self.blocks)

    def distances(self, information: Arrowhead) -> Floats:
        return self.quadratic(information.inverse_part)

    def in_clusters(self, rows: Indices | slice, cluster: Indices) -> ClusteredRows:
        return _InClusters(self[rows], cluster)

    def of_own_level(self, by_level: Floats) -> Floats:
        """Each row's entry; with one level, as an axis of length 1."""
        return by_level if self.levels == 1 else by_level.take(self.level, axis=-1)

    def by_level(self, values: Floats) -> Floats:
        """The sums of values that have an entry for each row."""
        if self.levels == 1:
            return np.asarray(values.sum(axis=-1, keepdims=True))
        sums = [np.bincount(self.level, each, self.levels) for each in np.atleast_2d(values)]
        return np.reshape(sums, (*values.shape[:-1], self.levels))

    def sizes(self, weights: Floats | None = None) -> Floats:
        """Each level's total weight."""
        if self.levels == 1:
            return np.array([len(self) if weights is None else weights.sum()], dtype=np.float64)
        return np.bincount(self.level, weights, self.levels).astype(np.float64)


class _InClusters:
    def __init__(self, rows: Regressors, cluster: Indices) -> None:
        self.rows = rows
        self.cluster = cluster
        self.shape = int(cluster.max()) + 1, rows.shape[1]
        self.cell = cluster * rows.shape[1] + rows.level  # in a flat array of that shape
        self.scale = rows.of_own_level(rows.scale)

    def totals(self, values: Floats) -> Floats:
        totals = np.bincount(self.cell, values * self.scale, self.shape[0] * self.shape[1]).reshape(self.shape)
        for at, column in enumerate(self.rows.others, self.rows.levels):
            totals[:, at] = np.bincount(self.cluster, column * values)
        return np.asarray(totals, dtype=np.float64)

    def times(self, coefficients: Floats) -> Floats:
        of_others = coefficients[:, self.rows.levels :].T.take(self.cluster, axis=1)
        return np.asarray(
            coefficients.take(self.cell) * self.scale + np.einsum("ij,ij->j", of_others, self.rows.others)
        )
