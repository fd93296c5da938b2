"""Which NumPy functions treat each row by itself. Any other would see one batch of rows, of all slices mixed."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Like ufuncs, these broadcast their arguments and work on each element.
_ELEMENTWISE = frozenset(
    {np.where, np.clip, np.round, np.around, np.fix, np.nan_to_num, np.isclose, np.isposinf, np.isneginf, np.sinc}
    | {np.zeros_like, np.ones_like, np.full_like, np.astype, np.copy}
)
# These look each row up in a constant table: the position of the one argument that may be a term.
LOOKUPS: dict[Any, int] = {np.interp: 0, np.digitize: 0, np.isin: 0, np.searchsorted: 1, np.take: 1, np.polyval: 1}
# These are row-wise along the last axis of rows by classes.
OVER_CLASSES = frozenset(
    {np.sum, np.prod, np.mean, np.average, np.median, np.std, np.var, np.ptp, np.any, np.all, np.count_nonzero}
    | {np.min, np.amin, np.max, np.amax, np.argmin, np.argmax, np.quantile, np.percentile, np.linalg.norm}
    | {np.nansum, np.nanmean, np.nanmedian, np.nanstd, np.nanmin, np.nanmax}
    | {np.sort, np.argsort, np.partition, np.cumsum, np.cumprod, np.diff, np.roll, np.flip, np.take, np.take_along_axis}
)
PRODUCTS = frozenset({np.matmul, np.dot})


def is_elementwise(function: Any) -> bool:
    if isinstance(function, np.ufunc):
        return function.signature is None and function.nout == 1
    return function in _ELEMENTWISE


def mixes_rows(name: str) -> TypeError:
    return TypeError(
        f"{name} is not known to treat each row by itself, and would see one batch of rows only; use data.mean and "
        "its kin, or declare the metric with @array_metric"
    )


def over_classes(function: Callable[..., Any], by_class: NDArray[Any], *arguments: Any, **options: Any) -> Any:
    """With one value in each row, the last axis would be the rows themselves."""
    if by_class.ndim != 2:
        raise mixes_rows(f"np.{function.__name__} along the last axis of a term with one value in each row")
    return function(by_class, *arguments, **options)


def check_broadcast(of_rows: Sequence[Any], constants: Sequence[Any]) -> None:
    """Broadcasting lines up last axes, so it would match rows with classes, or with the items of an array."""
    dimensions = {np.ndim(each) for each in of_rows} - {0}
    if len(dimensions) > 1:
        raise TypeError(
            "a term with one value in each row is combined with one that has a value for each class; write "
            "np.expand_dims(term, axis=-1) for the first"
        )
    if any(np.size(each) > 1 and np.ndim(each) >= min(dimensions, default=1) for each in constants):
        raise TypeError(
            "an array is combined with a term; name a column as a `Column` parameter, wrap a result in `data.per_row`, "
            "or use one number"
        )


def check_on_single_rows(name: str, values: Any, on_rows: Callable[[slice], Any]) -> None:
    """A function that nothing is known about must give the batch's first and last row the same when they are alone."""
    for row in slice(0, 1), slice(-1, None):
        # Vectorised and scalar code may differ in a float32's last digits.
        if np.ndim(values) == 0 or not np.allclose(on_rows(row), values[row], rtol=1e-5, atol=1e-12, equal_nan=True):
            raise mixes_rows(name)
