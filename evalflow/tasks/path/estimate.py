"""Maximum likelihood for a path diagram. The definitions are lavaan's defaults."""

import math
from functools import cache

import numpy as np

from evalflow.errors import counted, listing
from evalflow.fitting.collinearity import refuse_collinear
from evalflow.fitting.fits import FitFailure, PathFit
from evalflow.fitting.sample import Floats
from evalflow.tasks.path.moments import Moments
from evalflow.tasks.path.quantities import Quantities
from evalflow.tasks.path.robust import Batches, Residuals
from evalflow.tasks.path.structure import Structure, moments_among

MOST_ITERATIONS = 2_000  # Fisher scoring converges only linearly where the model fits badly
_LAST_STEP = 1e-9  # the change in the implied covariances, whitened


def fit_paths(structure: Structure, moments: Moments, confidence: float, batches: Batches | None = None) -> PathFit:
    """The moments are in the order of the structure's variables. Raises FitFailure.

    Given the rows, it widens the errors if they show the need.
    """
    rows = moments.rows
    count = len(structure.variables)
    exogenous = structure.exogenous
    if rows <= count:
        raise FitFailure("collinearity", f"too few rows: {rows:,} for {counted(count, 'variable')}")
    refuse_collinear(moments.covariance, moments.mean, structure.variables)
    spread = moments.spread
    # The fit is to the correlations, so that no tolerance depends on the variables' units.
    observed = moments.correlation
    parameters = maximise(structure, observed)
    covariance = _normal_covariance(structure, parameters, rows)
    widened = None
    if batches:
        try:
            widened = Residuals(structure, parameters, moments, batches).widened(covariance)
        except np.linalg.LinAlgError:
            raise FitFailure("collinearity", "collinearity: some variables are too alike for robust errors") from None
    quantities = Quantities(structure, parameters, spread, covariance, widened)
    implied = structure.implied(parameters)
    chi2 = rows * discrepancy(implied, observed) if structure.df else 0.0
    # Of the outcomes given the exogenous variables, whose own moments are not counted as parameters.
    log_unexplained = np.linalg.slogdet(observed)[1] - np.linalg.slogdet(observed[:exogenous, :exogenous])[1]
    saturated = -rows / 2 * (np.log(math.tau * math.e * np.square(spread[exogenous:])).sum() + log_unexplained)
    return PathFit(
        rows=rows,
        confidence=confidence,
        parameters=structure.size - moments_among(exogenous),
        log_likelihood=float(saturated - chi2 / 2),
        variables=structure.variables,
        estimates=quantities.estimates,
        uncertainty=cache(quantities.uncertainty),
        has_robust_effects=bool(widened and widened.affects_effects),
        widened_for=widened.cause if widened else None,
        chi2_scale=widened.chi2_scale if widened and widened.affects_effects else 1.0,
        observed=observed,
        implied=implied,
        chi2=chi2,
        df=structure.df,
        baseline_chi2=float(-rows * log_unexplained),
        baseline_df=moments_among(count - 1) - moments_among(exogenous - 1),
    )


def discrepancy(implied: Floats, observed: Floats) -> float:
    """Twice the log-likelihood that a row loses against the saturated model."""
    try:
        whiten = np.linalg.inv(np.linalg.cholesky(implied))
    except np.linalg.LinAlgError:
        return np.inf
    excess = np.linalg.eigvalsh(whiten @ (observed - implied) @ whiten.T)
    return float((excess - np.log1p(excess)).sum())


def maximise(structure: Structure, observed: Floats) -> Floats:
    """Fisher scoring from each equation's least squares, which is the answer already unless errors covary."""
    parameters = _least_squares(structure, observed)
    if not structure.covariances:
        return parameters
    for _ in range(MOST_ITERATIONS):
        implied = structure.implied(parameters)
        whiten, jacobian = _whitened_jacobian(structure, parameters)
        misfit = whiten @ (observed - implied) @ whiten.T
        step = np.linalg.lstsq(jacobian.T, _distinct_cells(misfit))[0]
        if np.linalg.norm(step @ jacobian) < _LAST_STEP:
            return parameters
        limit = discrepancy(implied, observed) * (1 + 1e-12)  # a rise within rounding is no rise
        while discrepancy(structure.implied(parameters + step), observed) > limit:
            step /= 2
        parameters = parameters + step
    raise FitFailure("non_convergence", f"non-convergence: no solution after {MOST_ITERATIONS:,} iterations")


def _least_squares(structure: Structure, observed: Floats) -> Floats:
    direct = np.zeros_like(observed)
    for outcome in range(structure.exogenous, len(observed)):
        causes = structure.causes_of(outcome)
        direct[outcome, causes] = np.linalg.solve(observed[np.ix_(causes, causes)], observed[causes, outcome])
    to_errors = np.eye(len(observed)) - direct
    error_covariance = to_errors @ observed @ to_errors.T
    cells = [0.0 if cell in structure.covariances else error_covariance[cell] for cell in structure.cells]
    return np.array([direct[arrow] for arrow in structure.arrows] + cells)


def _whitened_jacobian(structure: Structure, parameters: Floats) -> tuple[Floats, Floats]:
    whiten = np.linalg.inv(np.linalg.cholesky(structure.implied(parameters)))
    left, right = (factor @ whiten.T for factor in structure.jacobian_factors(parameters))
    halves = map(np.outer, left, right)
    return whiten, np.array([_distinct_cells(half + half.T) for half in halves])


def _distinct_cells(symmetric: Floats) -> Floats:
    """Those below the diagonal are enlarged to stand for their mirror images too, which keeps the sum of squares."""
    return np.append(np.diag(symmetric), math.sqrt(2) * symmetric[np.tri(len(symmetric), k=-1, dtype=bool)])


def _normal_covariance(structure: Structure, parameters: Floats, rows: int) -> Floats:
    """The inverse of the expected information."""
    triangle = np.asarray(np.linalg.qr(_whitened_jacobian(structure, parameters)[1].T, mode="r"))
    if structure.covariances and (undetermined := structure.undetermined(triangle.T @ triangle)):
        raise FitFailure("singular_fit", f"singular fit: these data cannot tell {listing(undetermined, most=8)} apart")
    root = np.linalg.inv(triangle)
    return np.asarray(root @ root.T * 2 / rows)
