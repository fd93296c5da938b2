"""What the formula of a `fit.` metric receives and returns. Every run imports this, so it stays light."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalflow.intervals import distributions

if TYPE_CHECKING:
    from evalflow.fitting.regressors import Regressors

Array = NDArray[np.float64]

INTERCEPT = "intercept"
RESIDUAL = "residual"
# In place of a finding's code, where errors are widened on evidence that chance may explain.
PRECAUTION = "precaution"
# Residuals that are this small a share of the largest target are only rounding.
PERFECT_FIT = 1e-13
# A chi-square this little skewed has millions of degrees of freedom, and is the normal distribution in effect.
_LEAST_SKEWNESS = 1e-3

# A formula's arguments. Their annotations say what it is reported for.
Term = Annotated[str, "term"]
Predictor = Annotated[str, "predictor"]  # a term other than the intercept
Component = Annotated[str, "component"]  # a random effect, or the residual
Outcome = Annotated[str, "outcome"]  # a path variable that has causes
Cause = Annotated[str, "cause"]  # with `to`: the two ends of an arrow
Ancestor = Annotated[str, "ancestor"]  # with `to`: the two ends of a chain of arrows
Partner = Annotated[str, "partner"]  # with `to`: two variables whose errors covary
Variable = Annotated[str, "variable"]  # with `to`: any two variables


class Undefined(Exception):
    """Raised by a formula that has no value for this fit, with the reason."""


class FitFailure(Undefined):
    """The model gives no numbers that can be trusted."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(reason)
        self.code = code


class Inferred(NamedTuple):
    """A value with what is known of its uncertainty. Infinite degrees of freedom stand for the normal distribution."""

    value: float
    low: float | None = None
    high: float | None = None
    std_error: float | None = None
    df: float | None = None


def wald(value: float, std_error: float, confidence: float, df: float = np.inf) -> Inferred:
    half_width = float(distributions.critical(1 - confidence, df)) * std_error
    return Inferred(value, value - half_width, value + half_width, std_error, df)


def two_sided_p(statistic: float, df: float = np.inf) -> float:
    return float(distributions.two_sided_p(np.asarray(statistic), np.asarray(df)))


def chi_square_p(statistic: float, df: float) -> float:
    if df < 1:
        raise Undefined("there are no degrees of freedom to test")
    return float(distributions.chi_square_p(np.asarray(max(statistic, 0.0)), df))


def are_whole(values: Array) -> bool:
    """But for rounding, as when a rate is multiplied by its exposure."""
    return bool(np.allclose(values, np.round(values), rtol=1e-12, atol=0))


def f_test_p(statistic: float, tested: float, df: float) -> float:
    from scipy import special

    if np.isinf(df):
        return chi_square_p(statistic * tested, tested)
    return float(special.fdtrc(tested, df, max(statistic, 0.0)))


def skewed_upper_tail(excess: Array, variance: Array, third_cumulant: Array) -> Array:
    """The chance of lying this far above the mean, by the chi-square with the same three moments (Pearson, 1959)."""
    # A tail that is shorter than the normal's is taken as the normal's.
    skewness = np.maximum(third_cumulant / variance**1.5, _LEAST_SKEWNESS)
    df = 8 / skewness**2
    return distributions.chi_square_p(np.maximum(df + excess * np.sqrt(2 * df / variance), 0), df)


@dataclass(kw_only=True, eq=False, repr=False)
class Fit:
    """Any model fitted here, other than an estimator."""

    rows: int
    confidence: float
    parameters: int
    log_likelihood: float


@dataclass(kw_only=True, eq=False, repr=False)
class RegressionFit(Fit):
    terms: list[str]
    coefficients: Array
    covariance: Array
    df: Array  # of each coefficient's t statistic
    no_error: dict[str, str]  # the terms that have no standard error, and why
    inflation: Array  # each term's variance inflation factor
    target: Array
    fitted: Array
    weight: Array | None = None  # with a mean of 1
    clusters: int = 0  # how many clusters, or blocks of time, the errors allow for
    time_blocks: int = 0
    textbook: bool = False  # the config names the kind of error, so no test is adapted to the data
    widened: bool = False  # the data suggest that the textbook's errors are too small

    @property
    def clustered(self) -> bool:
        return self.clusters > 0

    @cached_property
    def position(self) -> dict[str, int]:
        """Of each term."""
        return {term: at for at, term in reversed(list(enumerate(self.terms)))}


@dataclass(kw_only=True, eq=False, repr=False)
class LinearFit(RegressionFit):
    """OLS, logistic or Poisson."""

    basis: "Regressors"  # the design matrix, made orthonormal
    deviance: float
    null_deviance: float
    variance: Array  # of each row's target, as the family has it; 1 for OLS
    robust: bool  # the errors are not the classical ones
    # The rows' total weight, less what the fit and the null model use up. Without weights, n − terms and n − 1.
    residual_weight: float
    null_weight: float

    @property
    def df_residual(self) -> int:
        return self.rows - len(self.terms)


class OlsFit(LinearFit):
    pass


class GlmFit(LinearFit):
    """Logistic or Poisson."""


class LogisticFit(GlmFit):
    pass


class PoissonFit(GlmFit):
    pass


@dataclass(kw_only=True, eq=False, repr=False)
class MultilevelFit(RegressionFit):
    """`log_likelihood` is the restricted one."""

    model_covariance: Array  # of the coefficients; `covariance` is this too, unless it was widened
    groups: int
    random_terms: list[str]
    random_covariance: Array
    residual_variance: float
    fixed_variance: float  # of the predictions from the fixed effects
    group_variance: float  # the mean over rows of the variance from the random effects
    unrestricted_log_likelihood: float


@dataclass(kw_only=True, eq=False, repr=False)
class PathFit(Fit):
    """A path diagram. It is here, and not with its task, so that plugins find every kind of fit in one module."""

    variables: list[str]
    estimates: dict[str, Array]  # by quantity, for each pair of variables, as [to, from]
    # A quantity's standard error and its degrees of freedom, given the positions `to` and `from`.
    uncertainty: Callable[[str, int, int], tuple[float, float]]
    has_robust_effects: bool  # not only the errors of standardized values and covariances are widened
    widened_for: str | None  # what the data show against the normal theory: the code of a finding, or PRECAUTION
    chi2_scale: float  # Satorra and Bentler's; 1 unless the data show the need
    observed: Array  # the sample's correlations
    implied: Array  # the model's covariances, in units of the sample's standard deviations
    chi2: float
    df: int
    baseline_chi2: float
    baseline_df: int

    def read(self, quantity: str, source: str, target: str) -> Inferred:
        at = (self.variables.index(target), self.variables.index(source))
        std_error, df = self.uncertainty(quantity, *at)
        return wald(float(self.estimates[quantity][at]), std_error, self.confidence, df)
