"""What the report says in words about fitted models."""

from collections.abc import Iterator

import numpy as np

from evalflow.config.model import EvaluationSpec, ModelSpec
from evalflow.errors import listing
from evalflow.fitting.fits import FitFailure, MultilevelFit, OlsFit, RegressionFit
from evalflow.fitting.values import Lookup
from evalflow.result.records import Finding

HIGH_VIF = 10
HIGH_DISPERSION = 1.5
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


def on_method(name: str, model: ModelSpec, fit: RegressionFit) -> str:
    if isinstance(fit, MultilevelFit):
        return (
            f"{name} is fitted by REML, with Satterthwaite's degrees of freedom. Its predictions use the effects of "
            f"each {model.group} that training saw."
        )
    if fit.time_blocks:
        errors = f"robust to correlation in time (CR3 over {fit.time_blocks} blocks of time)"
    elif fit.clustered:
        errors = (
            f"cluster-robust ({'CR3' if model.errors == 'hc3' else 'CR1'}) and have {fit.df[0]:,.0f} degrees of freedom"
        )
    elif fit.weight is not None or model.errors == "hc3":
        errors = "robust (HC3)"
    else:
        errors = "classical, and take the rows as independent"
    estimation = "least squares" if isinstance(fit, OlsFit) else "maximum likelihood"
    return (
        f"{name} is fitted by {'weighted ' * (fit.weight is not None)}{estimation}. Its standard errors are {errors}."
    )


def on_fit(
    name: str, model: ModelSpec, fit: RegressionFit, values: Lookup, time: np.ndarray | None
) -> Iterator[Finding]:
    if inflated := [term for term, vif in zip(fit.terms, fit.inflation, strict=True) if vif > HIGH_VIF]:
        yield Finding(
            "high_vif",
            f"{name}: the VIF of {listing(inflated)} is above {HIGH_VIF}, so their separate effects are uncertain.",
            name,
        )
    if fit.time_blocks:
        message = f"{name}: residuals are correlated in time. Its standard errors allow for that."
        yield Finding("serial_residuals", message, name)
    if fit.clustered:
        return
    ignores_time = isinstance(fit, MultilevelFit) or "errors" in model.model_fields_set
    if ignores_time and time is not None and (correlation := _serial_correlation(fit, time)):
        message = f"{name}: residuals are correlated in time ({correlation:.2f}), so its standard errors are too small."
        remedy = "Use `fit: ols`." if isinstance(fit, MultilevelFit) else "Remove `errors`."
        yield Finding("serial_residuals", f"{message} {remedy}", name, prominent=True)
    if model.errors == "hc3" or fit.weight is not None:
        return
    if (dispersion := values.number("dispersion") or 0) > HIGH_DISPERSION and _rejects(values, "pearson_chi2_p"):
        message = (
            f"{name}: counts vary {dispersion:.1f} times as much as Poisson's, so its standard errors are too small."
        )
        yield Finding("overdispersion", f"{message} Set `errors: hc3`.", name, prominent=True)
    if _rejects(values, "breusch_pagan_p"):
        message = f"{name}: the residuals' variance depends on the features (Breusch-Pagan). Set `errors: hc3`."
        yield Finding("heteroscedasticity", message, name)


def _rejects(values: Lookup, test: str) -> bool:
    p_value = values.number(test)
    return p_value is not None and p_value < 0.01


def _serial_correlation(fit: RegressionFit, time: np.ndarray) -> float | None:
    """Between the residuals of one time and the next, if it is clearly positive."""
    totals = np.bincount(np.unique(time, return_inverse=True)[1], fit.target - fit.fitted)
    if not (totals.any() and np.isfinite(fit.log_likelihood)):
        return None
    correlation = float(totals[1:] @ totals[:-1] / (totals @ totals))
    return correlation if correlation > max(3 / len(totals) ** 0.5, 0.1) else None
