"""What the report says in words about fitted models."""

from collections.abc import Iterable, Iterator

import numpy as np

from evalflow.errors import listing
from evalflow.fitting.assumptions import FALSE_FINDINGS
from evalflow.fitting.fits import PRECAUTION, FitFailure, LinearFit, OlsFit, RegressionFit
from evalflow.fitting.forms import MultilevelModel, RegressionModel
from evalflow.fitting.standard_errors import StandardErrors
from evalflow.fitting.values import FitValues
from evalflow.result.records import Finding
from evalflow.spec.sections import EvaluationSpec

HIGH_VIF = 10  # the usual rule of thumb
# These decide only whether the report warns about errors that the config asks for, so they pick out plain failures.
HIGH_DISPERSION = 1.5  # the errors are then about a fifth too small
_HIGH_AUTOCORRELATION = 0.1  # the error of a mean is then about a tenth too small
_WARNING_Z = 3
# By the code of its finding, what makes the textbook's errors too small.
CAUSES = {
    "heteroscedasticity": "the residuals' variance depends on the features",
    "overdispersion": "the counts vary more than Poisson's do",
    "misfit": "the outcomes depart from the logistic curve",
    "serial_residuals": "residuals are correlated in time",
    "uneven_clusters": "the clusters are few or uneven",
    "long_tails": "a variable has long tails",
    "few_rows": "a term rests on few rows, in effect",
    "group_differences": "an effect differs between the groups more than the model allows",
    PRECAUTION: "a test hints that an assumption fails, though that may be chance",
}
_REMEDIES = {
    "collinearity": "Remove a feature or a variable, or merge rare levels.",
    "separation": "Check for a feature that leaks the outcome, merge rare levels, or use a penalised estimator.",
    "singular_fit": "Make the model simpler.",
    "non_convergence": "Make the model simpler, and look for extreme values.",
    "unseen_level": "Merge rare levels with the dataset's `columns`.",
}


def on_failure(model: str, failure: FitFailure) -> Finding:
    return Finding(
        failure.code, f"{model}: {failure}. {_REMEDIES.get(failure.code, '')}".strip(), model, prominent=True
    )


def on_validation(spec: EvaluationSpec, has_folds: bool) -> Iterator[str]:
    if has_folds:
        yield "All models share the folds. Metrics pool the out-of-fold predictions; fit. values come from all rows."
    if spec.intervals.enabled:
        yield "The intervals of a fitted model's metrics leave out the variation from refitting."


def on_method(name: str, model: RegressionModel, fit: RegressionFit, errors: StandardErrors) -> str:
    if isinstance(model, MultilevelModel):
        return (
            f"{name} is fitted by REML. Its predictions use the effects of each {model.group} that training saw. "
            f"The standard errors of its intervals and p-values are {_described(errors)}."
        )
    estimation = "least squares" if isinstance(fit, OlsFit) else "maximum likelihood"
    weighted = "" if fit.weight is None else "weighted "
    return f"{name} is fitted by {weighted}{estimation}. Its standard errors are {_described(errors)}."


def on_unlisted(name: str, subjects: str) -> str:
    return f"For {subjects}, the results hold only those values of {name} that a gate or `metrics` names."


def _described(errors: StandardErrors) -> str:
    if not errors.widened_for:
        return errors.method
    return f"{errors.method}, on each term's effective degrees of freedom, since {CAUSES[errors.widened_for]}"


def on_fit(
    name: str, fit: RegressionFit, errors: StandardErrors, values: FitValues, times: Iterable[np.ndarray]
) -> Iterator[Finding]:
    if inflated := [term for term, vif in zip(fit.terms, fit.inflation, strict=True) if vif > HIGH_VIF]:
        yield Finding(
            "high_vif",
            f"{name}: the VIF of {listing(inflated)} is above {HIGH_VIF}, so their separate effects are uncertain.",
            name,
        )
    yield from on_widening(name, errors.widened_for)
    if fit.textbook and not fit.clustered:
        for code in _ignored_failures(fit, values, times):
            message = f"{name}: {CAUSES[code]}, so its standard errors may be too small. Remove `errors`."
            yield Finding(code, message, name, prominent=True)


def on_widening(name: str, cause: str | None) -> Iterator[Finding]:
    """A precaution is no finding about the data, so only the method mentions it."""
    if cause and cause != PRECAUTION:
        yield Finding(cause, f"{name}: {CAUSES[cause]}. Its intervals and tests allow for that.", name)


def _ignored_failures(fit: RegressionFit, values: FitValues, times: Iterable[np.ndarray]) -> Iterator[str]:
    """What is plainly wrong with the errors that the config asks for."""
    if any(_is_serially_correlated(fit, time) for time in times):
        yield "serial_residuals"
    if isinstance(fit, LinearFit) and not fit.robust:
        if (values.number("dispersion") or 0) > HIGH_DISPERSION and _rejects(values, "pearson_chi2_p"):
            yield "overdispersion"
        if _rejects(values, "breusch_pagan_p"):
            yield "heteroscedasticity"


def _rejects(values: FitValues, test: str) -> bool:
    p_value = values.number(test)
    return p_value is not None and p_value < FALSE_FINDINGS


def _is_serially_correlated(fit: RegressionFit, time: np.ndarray) -> bool:
    """Whether the correlation between the residuals of one time and the next is clearly positive."""
    _, time_index = np.unique(time, return_inverse=True)
    totals = np.bincount(time_index, fit.target - fit.fitted)
    is_perfect = not np.isfinite(fit.log_likelihood)
    if is_perfect or not totals.any():
        return False
    autocorrelation = totals[1:] @ totals[:-1] / (totals @ totals)
    return bool(autocorrelation > max(_WARNING_Z / len(totals) ** 0.5, _HIGH_AUTOCORRELATION))
