"""Maximum likelihood for a path diagram. The definitions are lavaan's defaults."""

import math

import numpy as np

from evalflow.errors import counted, listing
from evalflow.fitting.basis import refuse_collinear
from evalflow.fitting.fits import FitFailure, PathFit
from evalflow.fitting.sample import Floats
from evalflow.tasks.path.moments import Moments
from evalflow.tasks.path.robust import Batches, Residuals, Widened
from evalflow.tasks.path.structure import Structure, moments_among, reduced_form

MOST_ITERATIONS = 2_000  # Fisher scoring converges only linearly where the model fits badly
_LAST_STEP = 1e-9  # the change in the implied covariances, whitened
# A step along the imaginary axis gives a derivative that is exact to rounding (Squire and Trapp, 1998). It takes no
# difference, so it can be this small.
_COMPLEX_STEP = 1e-30
_PER_COMPLEX_STEP = 1e30
_EFFECTS = ("direct", "indirect", "total")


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
    spread = np.sqrt(np.diag(moments.covariance))
    # The fit is to the correlations, so that no tolerance depends on the variables' units.
    observed = moments.covariance / np.outer(spread, spread)
    parameters = maximise(structure, observed)
    covariance = _normal_covariance(structure, parameters, rows)
    widened = None
    if batches:
        residuals = Residuals(
            structure, parameters, observed, rows, lambda: ((batch - moments.mean) / spread for batch in batches())
        )
        widened = residuals.widened(covariance)
    std_errors, error_df = _standard_errors(structure, parameters, spread, covariance, widened)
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
        estimates=_quantities(structure, parameters, spread),
        errors=std_errors,
        error_df=error_df,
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
    for _ in range(MOST_ITERATIONS):
        implied = structure.implied(parameters)
        whiten, jacobian = _whitened_jacobian(structure, parameters)
        misfit = whiten @ (observed - implied) @ whiten.T
        step = np.linalg.lstsq(jacobian.T, misfit.ravel())[0]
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
    return whiten, (whiten @ structure.jacobian(parameters) @ whiten.T).reshape(structure.size, -1)


def _normal_covariance(structure: Structure, parameters: Floats, rows: int) -> Floats:
    """The inverse of the expected information."""
    jacobian = _whitened_jacobian(structure, parameters)[1]
    if structure.covariances and (undetermined := structure.undetermined(jacobian)):
        raise FitFailure("singular_fit", f"singular fit: these data cannot tell {listing(undetermined, most=8)} apart")
    root = np.linalg.inv(np.linalg.qr(jacobian.T, mode="r"))
    return np.asarray(root @ root.T * 2 / rows)


def _standard_errors(
    structure: Structure, parameters: Floats, spread: Floats, covariance: Floats, widened: Widened | None
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """Every reported quantity's standard error, by the delta method; and its degrees of freedom, by Satterthwaite's."""
    steps = 1j * _COMPLEX_STEP * np.eye(structure.size)
    moved = [_quantities(structure, parameters + step, spread) for step in steps]
    std_errors = {}
    df = {}
    for name in moved[0]:
        gradient = np.stack([each[name].imag * _PER_COMPLEX_STEP for each in moved], axis=-1)
        own = covariance
        df[name] = np.full(gradient.shape[:-1], np.inf)
        if widened and (widened.affects_effects or name not in _EFFECTS):
            own = widened.covariance
            parts = np.square(gradient) * np.diag(own)
            varies = parts.any(axis=-1)
            shares = parts[varies] / parts[varies].sum(axis=-1, keepdims=True)
            df[name][varies] = 1 / (np.square(shares) @ (1 / widened.df))
        variance = (gradient @ own * gradient).sum(axis=-1)
        std_errors[name] = np.sqrt(np.maximum(variance, 0))
    return std_errors, df


def _quantities(structure: Structure, parameters: np.ndarray, spread: Floats) -> dict[str, np.ndarray]:
    """All that is reported, each as a matrix indexed [to, from]."""
    direct, error_covariance = structure.matrices(parameters)
    total = reduced_form(direct) - np.eye(len(direct))
    effects = {"direct": direct, "indirect": total - direct, "total": total}
    implied = structure.implied(parameters)
    implied_spread = np.sqrt(np.diag(implied))
    error_spread = np.sqrt(np.diag(error_covariance))
    to_own_units = np.outer(spread, 1 / spread)
    to_standardized = np.outer(1 / implied_spread, implied_spread)
    return {
        **{name: effect * to_own_units for name, effect in effects.items()},
        **{f"standardized_{name}": effect * to_standardized for name, effect in effects.items()},
        "correlation": implied / np.outer(implied_spread, implied_spread),
        "error_covariance": error_covariance * np.outer(spread, spread),
        "error_correlation": error_covariance / np.outer(error_spread, error_spread),
        "standardized_error": error_covariance / np.outer(implied_spread, implied_spread),
    }
