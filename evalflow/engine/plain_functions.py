"""Runs a plain function of (truth, prediction) arrays on each slice, and on resamples of it for the interval.

Such a function may be anything, a median included, for which leaving out one bucket tells little. So it is run on
random halves of the buckets; on a large slice, on disjoint sections, which costs one more call's worth of work.
"""

import inspect
import re
import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from evalflow.engine.roles import NotApplicableError
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array
from evalflow.errors import ConfigError

_RESAMPLES = 64
_LARGE_SLICE = 50_000


class Resampled(NamedTuple):
    value: Array
    deviations: Array  # by resample and slice; their squares sum to the variance
    df: Array


def call_on_slices(data: Summary, function: Callable[..., float], uses: str) -> Resampled:
    grouping, occupied = data.grouping, data.occupied
    weights = [] if grouping.weight is None else [grouping.weight]
    if weights and "sample_weight" not in inspect.signature(function).parameters:
        raise NotApplicableError(
            "its function takes no `sample_weight`; add one, or remove `weight`", refuse_as=ConfigError
        )
    if uses == "prediction":
        output = data.prediction
    else:
        output = data.probabilities if "probabilities" in data.roles.terms else data.roles[uses]
    slots, truth, predicted, *others = data.values(grouping.slot, data.target, output, *weights, *data.roles.order)
    weight, order = others[: len(weights)], others[len(weights) :]
    if data.roles.task == "multiclass":
        classes = _class_values(data.classes, in_column_order=uses != "prediction")
        truth, predicted = classes[truth], classes[predicted] if uses == "prediction" else predicted
    elif data.classes:
        truth, predicted = truth.astype(np.int64), predicted.astype(np.int64 if uses == "prediction" else np.float64)

    def call_once(rows: Array) -> float:
        with warnings.catch_warnings(action="ignore"):
            # scikit-learn's stand-in for an undefined value must not pass for a value.
            warnings.filterwarnings("error", message=r".*(ill-defined|not defined|not well-defined)")
            return float(
                function(truth[rows], predicted[rows], **({"sample_weight": weight[0][rows]} if weight else {}))
            )

    def call(rows: Array) -> float:
        """The repeats of a cross-validation lie side by side. Each is a sample of its own."""
        return float(np.mean([call_once(rows[repeat :: grouping.copies]) for repeat in range(grouping.copies)]))

    result = Resampled(
        np.full(grouping.size, np.nan), np.full((_RESAMPLES, grouping.size), np.nan), np.ones(grouping.size)
    )
    codes, buckets = np.divmod(slots, grouping.buckets)
    by_slice = np.split(np.lexsort([*order, codes]), np.cumsum(np.bincount(codes, minlength=grouping.size))[:-1])
    for index, rows in enumerate(by_slice):
        try:
            result.value[index] = call(rows) if len(rows) else np.nan
        except (ValueError, ArithmeticError, Warning) as error:
            data.undefined_where(np.arange(grouping.size) == index, str(error).partition("\n")[0])
            continue
        if (units := int(occupied[:, index].sum())) > 1:
            ranks = (np.cumsum(occupied[:, index]) - 1)[buckets[rows]]
            blocks = max(int(np.sqrt(units) / 1.5), min(units, 4)) if grouping.unit == "time" else units
            result.deviations[:, index], result.df[index] = _resample(call, rows, ranks * blocks // units, blocks)
    return result


def _class_values(classes: tuple[str, ...], *, in_column_order: bool) -> Array:
    """The labels to hand over. scikit-learn takes the probabilities' columns to be in their sorted order."""
    if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", label) for label in classes):
        labels = np.array([int(label) for label in classes])
    else:
        labels = np.array(classes)
    return np.arange(len(classes)) if in_column_order and (labels[1:] < labels[:-1]).any() else labels


def _resample(call: Callable[[Array], float], rows: Array, blocks: Array, count: int) -> tuple[Array, float]:
    if len(rows) > _LARGE_SLICE:
        sections = min(count, _RESAMPLES)
        section = (blocks * sections // count).astype(np.uint8)
        picks: Iterator[Array] = (rows[section == each] for each in range(sections))
        scale, df = 1 / sections, sections - 1.0
    else:
        random = np.random.default_rng(count)  # the same for both models, so that comparisons are paired
        picks = (rows[(random.permutation(count) < count // 2)[blocks]] for _ in range(_RESAMPLES))
        scale, df = (count // 2) / (count - count // 2), 1 / (1 / (count - 1) + 1 / _RESAMPLES)
    power = _growth(call, rows[blocks < max(count * _LARGE_SLICE // len(rows), 1)])
    values = np.array([_or_nan(call, pick) * (len(rows) / max(len(pick), 1)) ** power for pick in picks])
    usable = np.isfinite(values)
    if usable.sum() <= max(len(values) / 2, 1):
        return np.full(_RESAMPLES, np.nan), 1.0
    deviations = np.where(usable, values - values[usable].mean(), 0) * np.sqrt(scale / (usable.sum() - 1))
    return np.pad(deviations, (0, _RESAMPLES - len(values))), max(df, 1.0)


def _growth(call: Callable[[Array], float], rows: Array) -> float:
    """The power of the number of rows that the value grows with: 0 for a mean, 1 for a sum."""
    power = np.log2(np.divide(_or_nan(call, np.tile(rows, 2)), _or_nan(call, rows)))
    return float(np.round(2 * power) / 2) if np.isfinite(power) else 0.0


def _or_nan(call: Callable[[Array], float], rows: Array) -> float:
    try:
        return call(rows)
    except (ValueError, ArithmeticError, Warning):
        return np.nan
