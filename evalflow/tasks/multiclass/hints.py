"""A first config for several classes."""

import math

from evalflow.data.profile import ColumnProfile
from evalflow.errors import ConfigError
from evalflow.tasks.classification.hints import (
    FLOOR_OF_LABELS,
    MARGIN_OF_LABELS,
    MARGIN_OF_PROBABILITIES,
    class_outputs,
)
from evalflow.tasks.hints import FoundColumns, Hints, Plan
from evalflow.tasks.multiclass.keys import MOST_NUMBERED_CLASSES

_MOST_MISCALIBRATION = 0.15
_NOISE_IN_ECE = 1.5  # over the root of the rows: what ten bins show of a calibrated model, on a bad day


def hints(found: FoundColumns) -> Hints | None:
    target = found.target
    if not (target and target.may_be_classes):
        return None
    if target.is_number and not (found.choices.task == "multiclass" or _are_numbered_classes(target, found)):
        return None
    return Hints(reason=f"the target has {target.distinct:,} labels", specificity=3, plan=lambda: _plan(target, found))


def _are_numbered_classes(target: ColumnProfile, found: FoundColumns) -> bool:
    """Whether a target of whole numbers is predicted with a score for each of them, or with one of them."""
    if found.class_columns or any(column.is_list for column in found.predictions):
        return True
    has_few = target.distinct <= min(MOST_NUMBERED_CLASSES, len(target.sample) / 2)
    labels = [column for column in found.predictions if not column.is_probability]
    return has_few and bool(labels) and all(column.may_be_classes for column in labels)


def _plan(target: ColumnProfile, found: FoundColumns) -> Plan:
    outputs = class_outputs(target, found)
    models = dict(outputs.models)
    for score in outputs.scores:
        if score.is_probability and (label := outputs.label_beside(score)):
            models[label.name] = {"label": label.name, "confidence": score.name}
        elif score.says("prediction", "incumbent", "newcomer"):
            raise ConfigError(
                f"{score.name!r} has one number in a row, which cannot predict one of {target.distinct:,} classes. "
                "Name the models' columns with --model, or say --task regression."
            )
    are_probabilities = models == outputs.models and not outputs.labels
    models |= {column.name: column.name for column in outputs.labels}
    most = round(min(1, _MOST_MISCALIBRATION + _NOISE_IN_ECE / math.sqrt(found.rows)), 2)
    return Plan(
        models=models,
        columns=outputs.derived,
        used=outputs.used,
        fitted_model={"estimator": "sklearn.ensemble.RandomForestClassifier"},
        floors=[FLOOR_OF_LABELS],
        margins=[MARGIN_OF_LABELS, MARGIN_OF_PROBABILITIES] if are_probabilities else [MARGIN_OF_LABELS],
        gates=[{"name": "calibrated", "metric": "ece", "max": most}] if models and not outputs.labels else [],
    )
