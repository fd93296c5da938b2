"""Runs a plain function of (truth, prediction) arrays on each slice, and on resamples of it for the interval.

Such a function may be anything, a median included, for which leaving out one bucket tells little. So it is run on
disjoint sections of the rows, which shows whether a few of them decide it, and on random halves of the buckets. On a
large slice the sections alone give the interval, which costs one more call's worth of work.
"""

import inspect
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from evalflow.engine.occupancy import units_filling
from evalflow.engine.roles import NotApplicableError
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term
from evalflow.errors import ConfigError

_RESAMPLES = 64  # each is a call of the function; so many give a standard error to about 9%
_LARGE_SLICE = 50_000  # rows; a section then has enough of them for most functions to be about unbiased
# A mean has half of its sections on each side of it. A value with less than this share on one side lies in a tail.
_TAIL_SHARE = 0.25
# With k sections beyond it, such a value is about as skewed as the k-th highest draw of an exponential tail. The
# simulations of percentiles in benchmarks/uncertainty are what it is tuned on.
_TAIL_SKEW = 1.0


class Resampled(NamedTuple):
    """The last axis is the slice."""

    value: Array
    deviations: Array  # by resample; their squares sum to the variance
    df: Array
    skew: Any = 0.0
    of_sections: Any = 0.0  # by bucket: about how far the value moves without the bucket's section
    rows_behind: Any = np.inf  # about how many rows give the value, where it has none without them


class _OneSlice(NamedTuple):
    deviations: Array
    df: float
    skew: float
    of_blocks: Array
    rows_behind: float


def call_on_slices(data: Summary, function: Callable[..., float], arguments: Mapping[str, Any], uses: str) -> Resampled:
    """An argument that is a term reaches the function as an array, of the same rows as the other two."""
    grouping = data.grouping
    occupied = data.occupied
    of_rows = {name: each for name, each in arguments.items() if isinstance(each, Term)}
    if grouping.weight is not None:
        of_rows["sample_weight"] = grouping.weight
    if "sample_weight" in of_rows and "sample_weight" not in inspect.signature(function).parameters:
        raise NotApplicableError(
            "its function takes no `sample_weight`; add one, or remove `weight`", refuse_as=ConfigError
        )
    if uses == "prediction":
        output = data.prediction
    else:
        output = data.probabilities if "probabilities" in data.roles.terms else data.roles[uses]
    slots, truth, predicted, *others = data.values(
        grouping.slot, data.target, output, *of_rows.values(), *data.roles.order
    )
    columns = dict(zip(of_rows, others, strict=False))
    order = others[len(columns) :]
    if data.roles.gives_labels_as_named:
        classes = _class_values(data.classes, in_column_order=uses != "prediction")
        truth = classes[truth]
        predicted = classes[predicted] if uses == "prediction" else predicted
    elif data.classes:
        truth = truth.astype(np.int64)
        predicted = predicted.astype(np.int64 if uses == "prediction" else np.float64)

    def call_once(rows: Array) -> float:
        with warnings.catch_warnings(action="ignore"):
            # scikit-learn's stand-in for an undefined value must not pass for a value.
            warnings.filterwarnings("error", message=r".*(ill-defined|not defined|not well-defined)")
            options = {**arguments, **{name: column[rows] for name, column in columns.items()}}
            return float(function(truth[rows], predicted[rows], **options))

    def call(rows: Array) -> float:
        """The repeats of a cross-validation lie side by side. Each is a sample of its own."""
        return float(np.mean([call_once(rows[repeat :: grouping.copies]) for repeat in range(grouping.copies)]))

    result = Resampled(
        value=np.full(grouping.size, np.nan),
        deviations=np.full((_RESAMPLES, grouping.size), np.nan),
        df=np.ones(grouping.size),
        skew=np.zeros(grouping.size),
        of_sections=np.zeros(occupied.shape),
        rows_behind=np.full(grouping.size, np.inf),
    )
    in_time_order = grouping.time_layout.lasts_a_while if grouping.time_layout else np.zeros(grouping.size, dtype=bool)
    codes, buckets = np.divmod(slots, grouping.buckets)
    ends_of_slices = np.cumsum(np.bincount(codes, minlength=grouping.size))
    by_slice = np.split(np.lexsort([*order, codes]), ends_of_slices[:-1])
    for index, rows in enumerate(by_slice):
        try:
            result.value[index] = call(rows) if len(rows) else np.nan
        except (ValueError, ArithmeticError, Warning) as error:
            data.undefined_where(np.arange(grouping.size) == index, str(error).partition("\n")[0])
            continue
        if (units := int(occupied[:, index].sum())) > 1:
            blocks = _blocks_of_time(units) if in_time_order[index] else units
            block_of_bucket = np.maximum(np.cumsum(occupied[:, index]) - 1, 0) * blocks // units
            found = _resample(call, result.value[index], rows, block_of_bucket[buckets[rows]], blocks)
            result.deviations[:, index] = found.deviations
            result.df[index] = found.df
            result.rows_behind[index] = found.rows_behind
            result.skew[index] = found.skew
            result.of_sections[:, index] = found.of_blocks[block_of_bucket] * occupied[:, index]
    return result


def _blocks_of_time(buckets: int) -> int:
    """Nothing is known of how long such a function remembers, so there are fewer than a formula gets at most."""
    return max(int(np.sqrt(buckets) / 1.5), min(buckets, 4))


def _class_values(classes: tuple[str, ...], *, in_column_order: bool) -> Array:
    """The labels to hand over. scikit-learn takes the probabilities' columns to be in their sorted order."""
    if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", label) for label in classes):
        labels = np.array([int(label) for label in classes])
    else:
        labels = np.array(classes)
    return np.arange(len(classes)) if in_column_order and (labels[1:] < labels[:-1]).any() else labels


def _resample(call: Callable[[Array], float], value: float, rows: Array, blocks: Array, count: int) -> _OneSlice:
    """`blocks` is each row's independent block, of `count`."""
    few_blocks = max(count * _LARGE_SLICE // len(rows), 1)  # a sample of a large slice shows the growth as well
    power = _growth(call, rows[blocks < few_blocks])

    def values_on(picks: Iterable[Array]) -> Array:
        """As if each pick were as large as the slice."""
        return np.array([_or_nan(call, pick) * (len(rows) / max(len(pick), 1)) ** power for pick in picks])

    sections = min(count, _RESAMPLES)
    section_of_block = (np.arange(count) * sections // count).astype(np.uint8)
    section = section_of_block[blocks]
    on_sections = values_on(rows[section == each] for each in range(sections))
    tail = _tail(value, on_sections)

    if len(rows) > _LARGE_SLICE and not tail:
        deviations = _deviations(on_sections, 1 / sections)
        df = sections - 1.0
    else:
        random = np.random.default_rng(count)  # the same for both models, so that comparisons are paired
        halves = (rows[(random.permutation(count) < count // 2)[blocks]] for _ in range(_RESAMPLES))
        deviations = _deviations(values_on(halves), (count // 2) / (count - count // 2))
        df = 1 / (1 / (count - 1) + 1 / _RESAMPLES)  # both the blocks and the resamples are finitely many

    usable = on_sections[np.isfinite(on_sections)]
    moves = np.nan_to_num(np.median(usable) - on_sections) / sections if len(usable) else np.zeros(sections)
    skew = 0.0
    if tail:
        skew = _TAIL_SKEW * np.sign(tail) / np.sqrt(abs(tail))
        df = min(df, 2 * abs(tail) - 1)  # as for a sum of so many exponential draws, less one
    # A section that lacks the rows that matter, as the positives are to recall, gives another value or none.
    agreeing = int((on_sections == value).sum())
    rows_behind = np.inf if agreeing == sections == len(rows) else float(units_filling(max(agreeing, 1), sections))
    return _OneSlice(deviations, max(df, 1.0), skew, moves[section_of_block], rows_behind)


def _tail(value: float, on_sections: Array) -> int:
    """Where few sections reach the value, as for a 99th percentile: their number, negative for the lower tail."""
    usable = on_sections[np.isfinite(on_sections)]
    above = int((usable >= value).sum())
    below = int((usable <= value).sum())
    if len(usable) <= len(on_sections) / 2 or min(above, below) >= _TAIL_SHARE * len(usable):
        return 0
    return max(above, 1) if above < below else -max(below, 1)


def _deviations(values: Array, variance_ratio: float) -> Array:
    """`variance_ratio` turns the variance of the resamples' values into that of the slice's."""
    usable = np.isfinite(values)
    if usable.sum() <= max(len(values) / 2, 1):
        return np.full(_RESAMPLES, np.nan)
    deviations = np.where(usable, values - values[usable].mean(), 0) * np.sqrt(variance_ratio / (usable.sum() - 1))
    return np.pad(deviations, (0, _RESAMPLES - len(values)))


def _growth(call: Callable[[Array], float], rows: Array) -> float:
    """The power of the number of rows that the value grows with: 0 for a mean, 1 for a sum."""
    power = np.log2(np.divide(_or_nan(call, np.tile(rows, 2)), _or_nan(call, rows)))
    return float(np.round(2 * power) / 2) if np.isfinite(power) else 0.0


def _or_nan(call: Callable[[Array], float], rows: Array) -> float:
    try:
        return call(rows)
    except (ValueError, ArithmeticError, Warning):
        return np.nan
