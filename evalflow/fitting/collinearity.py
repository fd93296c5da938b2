"""Finds the terms or variables that are constant, or determined by the others, and names them."""

from itertools import compress

import numpy as np

from evalflow.errors import listing
from evalflow.fitting.fits import FitFailure
from evalflow.fitting.sample import Floats

# A share of variance this small is rounding.
NEGLIGIBLE = 1e-12
# A term with less than this share of the largest part in a direction is there only by rounding.
_LEAST_INVOLVEMENT = 1e-4


def refuse_collinear(covariance: Floats, mean: Floats, names: list[str]) -> None:
    spread = np.sqrt(np.diag(covariance))
    refuse_constant(spread, mean, names)
    refuse_tied(null_space(covariance / np.outer(spread, spread)), names)


def refuse_constant(spread: Floats, mean: Floats, names: list[str]) -> None:
    if constant := list(compress(names, spread <= NEGLIGIBLE * np.abs(mean))):
        raise FitFailure("collinearity", f"collinearity: there is no variation in {listing(constant)}")


def refuse_tied(directions: Floats, names: list[str]) -> None:
    if tied := involved(directions, names):
        raise FitFailure("collinearity", f"collinearity: one of {listing(tied, most=8)} is determined by the others")


def null_space(gram: Floats) -> Floats:
    """The directions in which a matrix of scale 1 has no variance, one in each row."""
    values, vectors = np.linalg.eigh(gram)
    return vectors.T[values < NEGLIGIBLE]


def involved(directions: Floats, names: list[str]) -> list[str]:
    """The names that take part in any of the directions."""
    size = np.linalg.norm(directions, axis=0)
    return list(compress(names, size > _LEAST_INVOLVEMENT * size.max()))
