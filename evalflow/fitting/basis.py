"""An orthonormal basis for a design matrix, so that no fit or tolerance depends on the features' units."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np

from evalflow.errors import counted, listing
from evalflow.fitting.fits import FitFailure
from evalflow.fitting.sample import Floats

# A share of variance this small is rounding.
NEGLIGIBLE = 1e-12
# A term with less than this share of the largest part in a direction is there only by rounding.
_LEAST_INVOLVEMENT = 1e-4
_BLOCK_CELLS = 1 << 16  # half a megabyte, which fits the processor's cache
_FEWEST_BLOCK_ROWS = 1024  # with fewer, Python's own time would outweigh the arithmetic


@dataclass(frozen=True)
class Basis:
    """Maps a design matrix to an intercept and uncorrelated columns of variance 1."""

    centre: Floats  # each term's mean; 0 for the intercept
    rotation: Floats  # the basis is (matrix − centre) @ rotation
    spread: Floats  # each term's standard deviation; 1 for the intercept

    @classmethod
    def of(cls, matrix: Floats, terms: list[str], weight: Floats | None = None) -> "Basis":
        """The first column is the intercept, and weights have a mean of 1. Fails if the columns are collinear."""
        if len(matrix) < len(terms):
            raise FitFailure("collinearity", f"too few rows: {len(matrix):,} for {counted(len(terms), 'term')}")
        centre = np.average(matrix, axis=0, weights=weight)
        centre[0] = 0.0
        covariance = np.zeros((len(terms), len(terms)))
        for rows in row_blocks(matrix):
            centred = matrix[rows] - centre
            if weight is not None:
                centred *= np.sqrt(weight[rows])[:, None]
            covariance += centred.T @ centred / len(matrix)
        refuse_collinear(covariance, centre, terms)
        spread = np.sqrt(np.diag(covariance))
        root = np.linalg.cholesky(covariance / np.outer(spread, spread))
        return cls(centre, np.linalg.inv(root).T / spread[:, None], spread)

    def project(self, matrix: Floats) -> Floats:
        """Overwrites the matrix, which may be large."""
        for rows in row_blocks(matrix):
            matrix[rows] = (self.rotation.T @ (matrix[rows] - self.centre).T).T
        return matrix

    @property
    def to_terms(self) -> Floats:
        """Turns coefficients on the basis into coefficients on the terms."""
        mapping = self.rotation.copy()
        mapping[0] -= self.centre @ self.rotation
        return mapping

    @property
    def inflation(self) -> Floats:
        """The variance inflation factors: the diagonal of the inverse of the terms' correlation matrix."""
        return np.asarray(np.square(self.rotation * self.spread[:, None]).sum(axis=1))


def row_blocks(matrix: Floats) -> Iterator[slice]:
    """Rows that fit the cache: a copy of the whole matrix would cost more than the arithmetic."""
    step = max(_BLOCK_CELLS // matrix.shape[1], _FEWEST_BLOCK_ROWS)
    return (slice(start, start + step) for start in range(0, len(matrix), step))


def refuse_collinear(covariance: Floats, mean: Floats, names: list[str]) -> None:
    spread = np.sqrt(np.diag(covariance))
    is_constant = spread <= NEGLIGIBLE * np.abs(mean)
    if constant := list(compress(names, is_constant)):
        raise FitFailure("collinearity", f"collinearity: there is no variation in {listing(constant)}")
    correlation = covariance / np.outer(spread, spread)
    if tied := involved(null_space(correlation), names):
        raise FitFailure("collinearity", f"collinearity: one of {listing(tied, most=8)} is determined by the others")


def null_space(gram: Floats) -> Floats:
    """The directions in which a matrix of scale 1 has no variance, as columns."""
    values, vectors = np.linalg.eigh(gram)
    return vectors[:, values < NEGLIGIBLE]


def involved(directions: Floats, names: list[str]) -> list[str]:
    """The names that take part in any of the directions."""
    size = np.linalg.norm(directions, axis=1)
    return [name for name, part in zip(names, size, strict=True) if part > _LEAST_INVOLVEMENT * size.max()]
