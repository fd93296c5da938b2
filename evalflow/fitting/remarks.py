"""What the report says in words about fitted models."""

from collections.abc import Iterable, Iterator

import numpy as np

from evalflow.errors import listing
from evalflow.fitting.fits import FitFailure, LinearFit, OlsFit, RegressionFit
from evalflow.fitting.forms import MultilevelModel, RegressionModel
from evalflow.fitting.standard_errors import Errors
from evalflow.fitting.values import Lookup
from evalflow.result.records import Finding
from evalflow.spec.sections import EvaluationSpec

HIGH_VIF = 10
HIGH_DISPERSION = 1.5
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


def on_method(name: str, model: RegressionModel, fit: RegressionFit, errors: Errors) -> str:
    if isinstance(model, MultilevelModel):
        return (
            f"{name} is fitted by REML. Its predictions use the effects of each {model.group} that training saw. "
            f"The standard errors of its intervals and p-values are {_described(errors)}."
        )
    estimation = "least squares" if isinstance(fit, OlsFit) else "maximum likelihood"
    weighted = "" if fit.weight is None else "weighted "
    return f"{name} is fitted by {weighted}{estimation}. Its standard errors are {_described(errors)}."


def _described(errors: Errors) -> str:
    if not errors.widened_for:
        return errors.method
    return f"{errors.method}, on each term's effective degrees of freedom, since {CAUSES[errors.widened_for]}"


def on_fit(
    name: str, fit: RegressionFit, errors: Errors, values: Lookup, times: Iterable[np.ndarray]
) -> Iterator[Finding]:
    if inflated := [term for term, vif in zip(fit.terms, fit.inflation, strict=True) if vif > HIGH_VIF]:
        yield Finding(
            "high_vif",
            f"{name}: the VIF of {listing(inflated)} is above {HIGH_VIF}, so their separate effects are uncertain.",
            name,
        )
    if errors.widened_for:
        yield on_widening(name, errors.widened_for)
    if fit.textbook and not fit.clustered:
        for code in _ignored_failures(fit, values, times):
            message = f"{name}: {CAUSES[code]}, so its standard errors may be too small. Remove `errors`."
            yield Finding(code, message, name, prominent=True)


def on_widening(name: str, cause: str) -> Finding:
    return Finding(cause, f"{name}: {CAUSES[cause]}. Its intervals and tests allow for that.", name)


def _ignored_failures(fit: RegressionFit, values: Lookup, times: Iterable[np.ndarray]) -> Iterator[str]:
    """What is plainly wrong with the errors that the config asks for."""
    if any(_is_serially_correlated(fit, time) for time in times):
        yield "serial_residuals"
    if isinstance(fit, LinearFit) and not fit.robust:
        if (values.number("dispersion") or 0) > HIGH_DISPERSION and _rejects(values, "pearson_chi2_p"):
            yield "overdispersion"
        if _rejects(values, "breusch_pagan_p"):
            yield "heteroscedasticity"


def _rejects(values: Lookup, test: str) -> bool:
    p_value = values.number(test)
    return p_value is not None and p_value < 0.01


def _is_serially_correlated(fit: RegressionFit, time: np.ndarray) -> bool:
    """Whether the correlation between the residuals of one time and the next is clearly positive."""
    totals = np.bincount(np.unique(time, return_inverse=True)[1], fit.target - fit.fitted)
    if not (totals.any() and np.isfinite(fit.log_likelihood)):
        return False
    return bool(totals[1:] @ totals[:-1] / (totals @ totals) > max(3 / len(totals) ** 0.5, 0.1))
