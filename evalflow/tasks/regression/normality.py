"""Whether residuals look normal: the test of Jarque and Bera (1980)."""

from functools import partial

import numpy as np

from evalflow.engine.replicates import FULL, SQUARED
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Value
from evalflow.intervals.distributions import chi_square_p
from evalflow.metrics.definition import metric
from evalflow.metrics.formulas import SUBTRACTION_ROUNDING, residual
from evalflow.metrics.weighted_tests import needs_enough_rows

_CONSTANT = "the residuals are constant"
_test = partial(metric, "regression", interval=False, undefined=_CONSTANT, by_series=True, exempt=["repeated_rows"])


@_test(better="lower", range=(0, None))
def jarque_bera(data: Summary) -> Value:
    """n/6 × (skewness² + (kurtosis − 3)²/4) of the residuals, or of the series.

    With weights, each of the two terms has its own effective n, as the design may have favoured extreme rows.
    """
    second, third, fourth = data.moments(residual(data), 4)
    # Residuals that differ only by the subtraction's rounding would otherwise be tested as if they were data.
    size = data.maximum(abs(data.target) + abs(residual(data)))
    least_span = 2 * np.sqrt(np.maximum(second, 0))  # of values with this variance
    data.undefined_where(least_span <= SUBTRACTION_ROUNDING * size, _CONSTANT)
    skewness = third / second**1.5
    excess_kurtosis = fourth / second**2 - 3
    rows_for_skewness, rows_for_kurtosis = _effective_rows(data, second)
    return rows_for_skewness * skewness**2 / 6 + rows_for_kurtosis * excess_kurtosis**2 / 24


def _effective_rows(data: Summary, variance: Value) -> tuple[Value, Value]:
    """Kish's, with each row counting for as much as it adds to the variance of the skewness, and of the kurtosis."""
    if data.grouping.own_weight is None:
        return data.rows, data.rows
    needs_enough_rows(data)
    z = (residual(data) - data.per_row(data.mean(residual(data)))) / data.per_row(np.sqrt(variance))
    # A row's influences on the two, where the residuals are normal: the third and the fourth Hermite polynomial.
    for_skewness, for_kurtosis = (data.total(np.square(each)) for each in (z**3 - 3 * z, z**4 - 6 * z**2 + 3))
    weight = data.total()
    return weight * for_skewness[FULL] / for_skewness[SQUARED], weight * for_kurtosis[FULL] / for_kurtosis[SQUARED]


@_test(better="higher", range=(0, 1))
def jarque_bera_p(data: Summary) -> Value:
    """The p-value of `jarque_bera` on 2 degrees of freedom. A small one speaks against normality."""
    return chi_square_p(jarque_bera(data), 2)
