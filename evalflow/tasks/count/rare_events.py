"""Counts that are nearly all 0. Their rows vary little, but a few more events would move every metric a long way."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from evalflow.engine.summary import Summary
from evalflow.engine.terms import Value
from evalflow.metrics.definition import Metric
from evalflow.tasks.regression import metrics as regression

_MOST_UNSEEN = 3.7  # the exact upper 95% limit of a Poisson count of 0


def one_event(data: Summary) -> Value:
    """How far one more event moves the target's mean."""
    if "exposure" in data.roles.terms:
        return data.mean(1 / data.roles["exposure"]) / data.rows
    return 1 / data.effective_rows


def unseen_events(data: Summary) -> Value:
    """How many events the sample may have missed. From four rows with events up, their own spread shows that."""
    seen = data.mean(data.target > 0) * data.effective_rows
    return np.maximum(_MOST_UNSEEN - seen, 0)


def _allowing(metric: Metric, widen: Callable[[Summary, Value, Value], None]) -> Metric:
    """The regression's metric, with a longer arm. `widen` also gets the value, and the unseen events' share."""

    def formula(data: Summary) -> Value:
        value = metric(data)
        widen(data, value, unseen_events(data) * one_event(data))
        return value

    return replace(metric, formula=formula, tasks=("count",))


bias = _allowing(regression.bias, lambda data, _, unseen: data.widen(below=unseen))
mae = _allowing(regression.mae, lambda data, _, unseen: data.widen(above=unseen))
mse = _allowing(regression.mse, lambda data, _, unseen: data.widen(above=unseen))
rmse = _allowing(regression.rmse, lambda data, value, unseen: data.widen(above=np.hypot(value, unseen**0.5) - value))

OF_ERRORS = [bias, mae, mse, rmse]
OF_ERRORS += [
    each
    for each in vars(regression).values()
    if isinstance(each, Metric) and each.name not in {own.name for own in OF_ERRORS}
]
