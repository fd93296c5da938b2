"""The metrics of drift. Each is a function of one slice's compared columns, and has no interval."""

from functools import partial

import numpy as np

from evalflow.engine.terms import Array
from evalflow.intervals.significance import Significance, of_any
from evalflow.metrics.definition import SHARED, Metric, metric
from evalflow.tasks.drift.distributions import MISSING, ColumnKind, ComparedSlice, OfNumbers, UndefinedError

_EMPTY_BIN = 1e-4  # the share that stands in for 0, whose logarithm is infinite; the custom in credit scoring
_BROKEN = "the column is absent or has changed its type"
_NOT_COMPARABLE = f"{_BROKEN}, or the reference lacks the slice"

_of_a_column = partial(metric, SHARED, uses="distributions", interval=False)


@_of_a_column(
    range=(0, 1), undefined="the reference lacks the slice, or has it in too few periods", exempt=["repeated_rows"]
)
def drift_p(data: ComparedSlice, column: str | None = None) -> Significance:
    """The p-value for no drift in a column; without `column`, in any column, allowing for their number.

    With `time`, it ranks today among the reference's periods. It is 0 if a column is absent or has changed its type.
    """
    evidence = [data.columns[each].evidence for each in ([column] if column else data.watched)]
    tests = [each.test for each in evidence if not isinstance(each, str)]
    if not tests:
        raise UndefinedError(evidence[0])
    return of_any(tests)


@_of_a_column(better="lower", range=(0, None), undefined=_NOT_COMPARABLE)
def psi(data: ComparedSlice, column: str) -> float:
    """The population stability index, over the reference's deciles or levels and a bin for missing."""
    today, reference = (np.where(each > 0, each, _EMPTY_BIN) for each in data.with_reference(column).grouped_shares)
    return float(np.sum((today - reference) * np.log(today / reference)))


@_of_a_column(better="lower", range=(0, 1), undefined=_NOT_COMPARABLE)
def js_distance(data: ComparedSlice, column: str) -> float:
    """The Jensen-Shannon distance in base 2, over the bins of `psi`."""
    today, reference = data.with_reference(column).grouped_shares
    middle = (today + reference) / 2
    divergence = (_relative_entropy(today, middle) + _relative_entropy(reference, middle)) / 2
    return float(np.sqrt(np.clip(divergence, 0, 1)))


def _relative_entropy(shares: Array, other: Array) -> float:
    is_filled = shares > 0
    return float(np.sum(shares[is_filled] * np.log2(shares[is_filled] / other[is_filled])))


@_of_a_column(better="lower", range=(0, 1), undefined=f"{_BROKEN}, or either dataset has no number")
def ks_distance(data: ComparedSlice, column: str) -> float:
    """The largest gap between the two distribution functions of a numeric column, without its missing values."""
    return _numbers(data, column).largest_gap


@_of_a_column(
    better="lower", range=(0, None), undefined=f"{_BROKEN}, or either dataset has no number or an infinite one"
)
def wasserstein(data: ComparedSlice, column: str) -> float:
    """The area between the two distribution functions of a numeric column, in the column's own unit."""
    area = _numbers(data, column).area
    if not np.isfinite(area):
        raise UndefinedError("the column has an infinite value")
    return area


def _numbers(data: ComparedSlice, column: str) -> OfNumbers:
    found = data.with_reference(column)
    for totals, where in ((found.today, "today"), (found.reference, "in the reference")):
        if not totals.present.weight.any():
            raise UndefinedError(f"the column is missing in every row {where}")
    assert found.numbers
    return found.numbers


@_of_a_column(better="lower", range=(0, 1), undefined=_BROKEN)
def missing_share(data: ComparedSlice, column: str) -> float:
    """The share of today's rows in which the column is null, NaN or empty."""
    return float(data.sound(column).today.shares[MISSING])


@_of_a_column(better="lower", range=(0, 1), undefined=_NOT_COMPARABLE)
def unseen_share(data: ComparedSlice, column: str) -> float:
    """The share of today's rows with a level that the reference lacks, or a number outside its range."""
    found = data.with_reference(column)
    return float(found.today.weight[found.is_unseen].sum() / found.today.weight.sum())


# The columns that each metric has a value for.
KINDS_SERVED: dict[Metric, tuple[ColumnKind, ...]] = {
    drift_p: ("numbers", "levels", "presence"),
    psi: ("numbers", "levels"),
    js_distance: ("numbers", "levels"),
    ks_distance: ("numbers",),
    wasserstein: ("numbers",),
    missing_share: ("numbers", "levels", "presence"),
    unseen_share: ("numbers", "levels"),
}
