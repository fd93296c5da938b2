"""Symmetric matrices whose first block is diagonal, as the cross-products of a feature's indicators are.

Eliminating that block leaves a small one, the Schur complement. So a solve takes a time in line with the levels, where
a dense one takes their cube.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalflow.fitting.sample import Floats


@dataclass(frozen=True)
class Arrowhead:
    """[[diag(diagonal), borderᵀ], [border, corner]]. Vectors lie along the last axis of an array."""

    diagonal: Floats  # by level
    border: Floats  # other columns × levels
    corner: Floats  # other columns × other columns

    @classmethod
    def within(cls, matrix: Floats, levels: int) -> "Arrowhead":
        """Leaves out the cells between two levels, which no row meets."""
        parts = np.diagonal(matrix)[:levels], matrix[levels:, :levels], matrix[levels:, levels:]
        return cls(*map(np.copy, parts))  # a view would keep the whole matrix in memory

    def __add__(self, other: "Arrowhead") -> "Arrowhead":
        return Arrowhead(self.diagonal + other.diagonal, self.border + other.border, self.corner + other.corner)

    def __sub__(self, other: "Arrowhead") -> "Arrowhead":
        return self + other * -1

    def __mul__(self, factor: float) -> "Arrowhead":
        return Arrowhead(self.diagonal * factor, self.border * factor, self.corner * factor)

    def with_ridge(self, share: float) -> "Arrowhead":
        """Adds this share of the trace to the whole diagonal."""
        ridge = share * (self.diagonal.sum() + np.trace(self.corner))
        return Arrowhead(self.diagonal + ridge, self.border, self.corner + ridge * np.eye(len(self.corner)))

    @property
    def is_finite(self) -> bool:
        return all(np.isfinite(part).all() for part in (self.diagonal, self.border, self.corner))

    def dense(self) -> Floats:
        return np.block([[np.diag(self.diagonal), self.border.T], [self.border, self.corner]])

    def solve(self, vectors: Floats) -> Floats:
        return self._solve(vectors, self._schur_inverse)

    def solve_if_singular(self, vector: Floats, negligible: float) -> Floats:
        """Leaves out the directions whose eigenvalue is a negligible share of the largest cell."""
        largest = max(self.diagonal.max(), self.corner.max(initial=0))
        regular = self._without_levels_up_to(0)
        values, vectors = np.linalg.eigh(regular._schur)
        kept = values > negligible * largest
        return regular._solve(vector, vectors[:, kept] / values[kept] @ vectors[:, kept].T)

    @cached_property
    def inverse(self) -> Floats:
        part = self.inverse_part
        among_levels = -self._slopes.T @ part.border
        np.fill_diagonal(among_levels, part.diagonal)
        return np.block([[among_levels, part.border.T], [part.border, part.corner]])

    @cached_property
    def inverse_part(self) -> "Arrowhead":
        """The inverse, without the cells between two levels."""
        border = -self._schur_inverse @ self._slopes
        return Arrowhead(1 / self.diagonal - (self._slopes * border).sum(axis=0), border, self._schur_inverse)

    def null_space(self, negligible: float) -> Floats:
        """The directions in which the matrix is negligible, one in each row."""
        regular = self._without_levels_up_to(negligible)
        empty = np.flatnonzero(self.diagonal <= negligible)
        of_levels = np.zeros((len(empty), len(self.diagonal) + len(self.corner)))
        of_levels[np.arange(len(empty)), empty] = 1
        values, vectors = np.linalg.eigh(regular._schur)
        of_others = vectors.T[values < negligible]
        return np.vstack([of_levels, np.hstack([-of_others @ regular._slopes, of_others])])

    def _without_levels_up_to(self, least: float) -> "Arrowhead":
        """An infinite cell gives its level no part in a solution."""
        return Arrowhead(np.where(self.diagonal > least, self.diagonal, np.inf), self.border, self.corner)

    @cached_property
    def _slopes(self) -> Floats:
        return self.border / self.diagonal

    @cached_property
    def _schur(self) -> Floats:
        return np.asarray(self.corner - self._slopes @ self.border.T)

    @cached_property
    def _schur_inverse(self) -> Floats:
        return np.asarray(np.linalg.inv(self._schur), dtype=np.float64)

    def _solve(self, vectors: Floats, schur_inverse: Floats) -> Floats:
        levels = len(self.diagonal)
        others = (vectors[..., levels:] - vectors[..., :levels] @ self._slopes.T) @ schur_inverse
        return np.concatenate([vectors[..., :levels] / self.diagonal - others @ self._slopes, others], axis=-1)
