"""Whether residuals look normal."""

from evalflow.engine.summary import Summary
from evalflow.engine.terms import Value
from evalflow.intervals.distributions import chi_square_p
from evalflow.metrics.definition import metric
from evalflow.metrics.formulas import residual

TASKS = ("regression", "count", "forecast", "series")
_CONSTANT = "the residuals are constant"


@metric(
    TASKS,
    better="lower",
    range=(0, None),
    interval=False,
    undefined=_CONSTANT,
    by_series=True,
    exempt=["repeated_rows"],
)
def jarque_bera(data: Summary) -> Value:
    """n/6 × (skewness² + (kurtosis − 3)²/4) of the residuals, or of the series. With weights, n is Kish's."""
    second, third, fourth = data.moments(residual(data), 4)
    data.undefined_where(second <= 0, _CONSTANT)
    return data.effective_rows / 6 * (third**2 / second**3 + (fourth / second**2 - 3) ** 2 / 4)


@metric(
    TASKS, better="higher", range=(0, 1), interval=False, undefined=_CONSTANT, by_series=True, exempt=["repeated_rows"]
)
def jarque_bera_p(data: Summary) -> Value:
    """The p-value of `jarque_bera` on 2 degrees of freedom. A small one speaks against normality."""
    return chi_square_p(jarque_bera(data), 2)
