"""Reductions of terms that have a value for each row and class, such as a row's tags or its score for each.

An *entry* is one such value. It takes its row's slice, bucket and weight, so the row stays the unit of intervals.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from evalflow.engine.grouping import Grouping
from evalflow.engine.replicates import Categories
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, Value, apply

# Each class is sorted by itself, which is quickest. But every sort costs time for each batch, and on a cluster some
# round trips, so beyond this number neighbouring classes share one.
_MOST_SORTS = 64


def tally_by_class(data: Summary, holds: Term, wanted: slice) -> Value:
    """The weight of the rows where a condition holds, for each wanted class as the last axis."""
    entries = apply(_true_entries, holds)
    categories = Categories((apply(_classes_of, entries),), len(data.classes), apply(_rows_of, entries), wanted)
    return data.replicates.sums(None, categories, with_squared=True)


def count_in_row(holds: Term) -> Term:
    """The number of classes for which a condition holds."""
    return apply(_count_in_row, apply(_true_entries, holds), holds)


def mean_over_positives_by_class(data: Summary, value: Term, scores: Term, positive: Term, wanted: slice) -> Value:
    """`Summary.mean_over_positives` for each wanted class, as the last axis."""
    classes = len(data.classes)
    step = math.ceil(classes / _MOST_SORTS)
    start, stop, _ = wanted.indices(classes)
    first = start - start % step
    means = []
    for low in range(first, stop, step):
        sharing = np.arange(low, min(low + step, classes))
        by_slice_and_class = _mean_over_positives(data, value, scores, positive, sharing, _with_a_slice_for_each)
        means.append(by_slice_and_class.reshape(*data.shape, len(sharing)))
    return np.concatenate(means, axis=-1)[..., start - first : stop - first]


def mean_over_pooled_positives(data: Summary, value: Term, scores: Term, positive: Term, classes: Array) -> Value:
    """`Summary.mean_over_positives`, with the entries of all these classes in one ranking."""
    return _mean_over_positives(data, value, scores, positive, classes, _repeated)


def _mean_over_positives(
    data: Summary,
    value: Term,
    scores: Term,
    positive: Term,
    classes: Array,
    grouping_of_entries: Callable[[Grouping, int], Grouping],
) -> Value:
    grouping = data.grouping
    if len(classes) > 1:  # the store knows a grouping by its identity, so it is made only once
        key = grouping_of_entries, grouping, len(classes)
        grouping = data.once(key, lambda: grouping_of_entries(data.grouping, len(classes)))
    of_entries = Summary(data.store, grouping, data.roles)
    mean = of_entries.mean_over_positives(value, apply(_entries, scores, classes), apply(_entries, positive, classes))
    data.replicates.terms_read += of_entries.replicates.terms_read
    return mean


def _repeated(grouping: Grouping, classes: int) -> Grouping:
    """For the entries as `_entries` lays them out. It serves rankings alone."""

    def for_each_class(of_rows: Term | None) -> Term | None:
        return None if of_rows is None else apply(_tiled, of_rows, classes)

    code = apply(_tiled, grouping.code, classes)
    return replace(grouping, code=code, bucket=for_each_class(grouping.bucket), weight=for_each_class(grouping.weight))


def _with_a_slice_for_each(grouping: Grouping, classes: int) -> Grouping:
    code = apply(_slice_and_class, grouping.code, classes)
    return replace(_repeated(grouping, classes), code=code, rows=np.repeat(grouping.rows, classes))


def _entries(matrix: Array, classes: Array) -> Array:
    """All rows' values of the first class, then those of the second, and so on."""
    is_run = classes[-1] - classes[0] == len(classes) - 1  # which needs no copy
    chosen = matrix[:, classes[0] : classes[-1] + 1] if is_run else matrix[:, classes]
    return chosen.ravel(order="F")


def _tiled(of_rows: Array, classes: int) -> Array:
    return np.tile(of_rows, classes)


def _slice_and_class(code: Array, classes: int) -> Array:
    return np.asarray(code.astype(np.intp) * classes + np.arange(classes)[:, None]).ravel()


def _true_entries(holds: Array) -> tuple[Array, Array]:
    """Their rows and classes. Reading the matrix flat, as it lies in memory, is many times quicker than np.nonzero."""
    if not holds.flags.c_contiguous:
        classes, rows = _true_entries(np.ascontiguousarray(holds.T))
        return rows, classes
    places = np.flatnonzero(holds)
    rows = places // holds.shape[1]
    return rows, places - rows * holds.shape[1]


def _rows_of(entries: tuple[Array, Array]) -> Array:
    return entries[0]


def _classes_of(entries: tuple[Array, Array]) -> Array:
    return entries[1]


def _count_in_row(entries: tuple[Array, Array], holds: Array) -> Array:
    return np.bincount(_rows_of(entries), minlength=len(holds)).astype(np.float64)
