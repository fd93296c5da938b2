"""The default metrics and charts that depend on what the config gives."""

from collections.abc import Sequence

from evalflow.metrics.ids import split_id
from evalflow.spec.sections import EvaluationSpec
from evalflow.tasks.regression.forms import QuantilePrediction
from evalflow.tasks.regression.outputs import roles_by_model, shared_levels

_USUAL_LEVELS = (0.8, 0.95)  # of many levels, only the nearest to each of these is reported
_OF_AN_INTERVAL = ("coverage", "interval_width", "interval_score")
_OF_PRICES = ("gini", "tweedie_deviance", "gamma_deviance")


def is_pricing(spec: EvaluationSpec) -> bool:
    return bool(spec.exposure) or any(split_id(text)[0] in _OF_PRICES for text in spec.named_metrics)


def with_pricing(usual: Sequence[str], spec: EvaluationSpec) -> list[str]:
    return [*usual, "gini", "observed_over_expected"] if spec.exposure else list(usual)


def with_probabilistic(usual: Sequence[str], spec: EvaluationSpec) -> list[str]:
    """`coverage` among the usual metrics gives way to all those of the quantiles or intervals that are supplied."""
    if any(isinstance(form, QuantilePrediction) for form in spec.models.values()):
        levels = usual_levels(shared_levels(roles_by_model(spec).values()))
        instead = ["crps", "weighted_quantile_loss"]
        instead += [f"{name}(level={level})" for level in levels for name in _OF_AN_INTERVAL]
    elif any(form.nominal_level(spec.intervals.confidence) for form in spec.models.values() if not form.is_fitted):
        instead = list(_OF_AN_INTERVAL)
    else:
        return list(usual)
    return [each for name in usual for each in (instead if name == "coverage" else [name])]


def usual_levels(levels: list[float]) -> list[float]:
    return sorted({_nearest(levels, usual) for usual in _USUAL_LEVELS}) if levels else []


def _nearest(levels: list[float], wanted: float) -> float:
    return min(levels, key=lambda level: abs(level - wanted))
