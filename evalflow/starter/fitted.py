"""For a file without predictions: the model that a first config fits, and its features."""

import math

from evalflow.data.profile import ColumnProfile
from evalflow.errors import DataError
from evalflow.starter import roles
from evalflow.tasks.hints import Guess, Plan

_MOST_FEATURES = 10  # keeps the first config short
_ROWS_PER_FEATURE = 10  # the usual rule of thumb against overfitting
_MOST_LEVELS = 20  # each takes a coefficient
_ROWS_PER_LEVEL = 5  # as many as there are folds


def find_features(target: ColumnProfile, others: list[ColumnProfile], rows: int) -> list[ColumnProfile]:
    usable = [
        column
        for column in others
        if not column.missing and not roles.is_bookkeeping(column) and column.distinct > 1
        if (column.is_number and math.isfinite(column.high - column.low))
        or (_has_large_groups(column) and (target.is_number or target.distinct == 2))
    ]
    return usable[: min(_MOST_FEATURES, max(1, rows // _ROWS_PER_FEATURE))]


def _has_large_groups(column: ColumnProfile) -> bool:
    """Cross-validation cannot score a level that its training rows lack."""
    return (
        column.may_be_classes
        and column.distinct <= _MOST_LEVELS
        and bool((column.sample.unique_counts() >= _ROWS_PER_LEVEL).all())
    )


def fitted_model(plan: Plan, features: list[ColumnProfile]) -> Guess:
    if not features or not plan.fitted_model:
        raise DataError(
            "No column looks like a prediction, or like a feature to fit a model on. Check --target, or name one "
            "with --model."
        )
    model = {**plan.fitted_model, "features": [column.name for column in features]}
    return Guess(
        "models",
        {"fitted": model},
        "no column looks like a prediction, so a model is cross-validated; --model names one",
    )
