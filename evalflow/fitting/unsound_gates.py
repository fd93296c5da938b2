"""Refuses the gates that a fitted model could pass on no merit. Without such a gate, the report only says so."""

from evalflow.errors import ConfigError, DataError
from evalflow.fitting.forms import EstimatorModel
from evalflow.fitting.interface import FitRequest
from evalflow.result.records import Finding

_REMEDIES = {
    "training_overlap": "Leave them out of one of the two datasets, with its `filter`.",
    "split_clusters": "Keep each cluster in one fold, or remove `cross_validation` to have such folds drawn.",
}


def refuse_leaks(request: FitRequest, leaks: list[Finding]) -> None:
    """`leaks` say how the fitted models have seen the rows that they are scored on."""
    for gate, metric, judged in request.gates:
        fitted = [name for name in judged if request.spec.models[name].is_fitted]
        if not fitted or metric.uses in ("fit", "nothing"):
            continue
        for leak in leaks:
            if leak.code != "in_sample":
                raise DataError(f"{leak.message} No gate on {gate.metric} can rest on that. {_REMEDIES[leak.code]}")
            # A plain bound on a regression's own residuals claims no more than that, as one on fit.r2 does.
            can_memorise = any(isinstance(request.spec.models[name], EstimatorModel) for name in fitted)
            is_comparison = gate.max_degradation or gate.min_improvement
            if can_memorise or gate.mode == "strict" or is_comparison:
                raise ConfigError(
                    f"The gate on {gate.metric} would judge {fitted[0]!r} on the rows that it was fitted to, where "
                    "overfitting looks like merit. Remove `cross_validation`, or name another dataset to `train` on."
                )


def refuse_own_errors(request: FitRequest, model: str, cause: str) -> None:
    """For a multilevel model whose errors were widened."""
    for gate, metric, judged in request.gates:
        if model in judged and metric.name in ("fit.std_error", "fit.statistic"):
            raise DataError(
                f"The gate on {gate.metric} reads the multilevel model's own standard error, which may be too small "
                f"for {model!r}, since {cause}. Gate on fit.coefficient or fit.p_value, which allow for that."
            )
