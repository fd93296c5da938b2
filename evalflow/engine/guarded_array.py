"""What a plugin's formula gets in place of a result: an array that refuses to mix its slices or its replicates."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from evalflow.engine.terms import Term

ResultShape = tuple[int, int]  # the numbers of replicates and of slices

_ONLY_OF_SHAPE = frozenset({np.ndim, np.shape, np.expand_dims})  # these combine no values


class GuardedArray(np.ndarray):
    """An array by replicate and slice, and perhaps by class. NumPy hands every function of it to the methods below."""

    result_shape: ResultShape

    def __array_finalize__(self, source: Any) -> None:
        self.result_shape = getattr(source, "result_shape", (0, 0))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(each, Term) for each in inputs):
            return NotImplemented  # the term records the operation
        if method != "__call__":  # such as the np.add.reduce behind .sum()
            self._check_axis(options.get("axis", 0))
        options = {name: as_plain(each) for name, each in options.items()}
        if "where" not in options:  # `result += 1` makes a new one, as for a number: a term may hold the old
            options.pop("out", None)
        return as_guarded(getattr(ufunc, method)(*as_plain(inputs), **options), self.result_shape)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if Term in types:
            return NotImplemented
        value = function(*as_plain(arguments), **{name: as_plain(each) for name, each in options.items()})
        if function in _ONLY_OF_SHAPE or not _has_axes(self.shape, self.result_shape):
            return as_guarded(value, self.result_shape)
        if arguments and arguments[0] is self:
            given = _arguments_of(function, arguments, options)
            if "axis" in given:
                self._check_axis(given["axis"])
        if isinstance(value, np.ndarray | np.generic) and not _has_axes(value.shape, self.result_shape):
            raise _mixes_slices()
        return as_guarded(value, self.result_shape)

    def _check_axis(self, axis: Any) -> None:
        """A function may run along any axis but those of the replicates and the slices."""
        along = range(self.ndim) if axis is None else normalize_axis_tuple(axis, self.ndim)
        others = tuple(size for index, size in enumerate(self.shape) if index not in along)
        if _has_axes(self.shape, self.result_shape) and not _has_axes(others, self.result_shape):
            raise _mixes_slices()


def _mixes_slices() -> TypeError:
    return TypeError(
        "a result stands for one number, and reducing it would mix the slices; combine results with operators, "
        "np.maximum or np.where, and sum over classes with axis=-1"
    )


def _has_axes(shape: tuple[int, ...], result_shape: ResultShape) -> bool:
    """Whether the axes of a result are among these. They come first, or second where results are stacked."""
    return result_shape in (shape[:2], shape[1:3])


def _arguments_of(function: Any, arguments: Any, options: Any) -> dict[str, Any]:
    """By name, with the defaults."""
    try:
        bound = inspect.signature(function).bind(*arguments, **options)
    except ValueError:  # some of NumPy's compiled functions have no signature
        return dict(options)
    bound.apply_defaults()
    return bound.arguments


def as_guarded(value: Any, result_shape: ResultShape) -> Any:
    """Guards the results within a value, and leaves all else as it is."""
    if isinstance(value, np.ndarray) and _has_axes(value.shape, result_shape):
        result = value.view(GuardedArray)
        result.result_shape = result_shape
        return result
    return _map_items(value, partial(as_guarded, result_shape=result_shape))


def as_plain(value: Any) -> Any:
    return value.view(np.ndarray) if isinstance(value, GuardedArray) else _map_items(value, as_plain)


def _map_items(value: Any, convert: Callable[[Any], Any]) -> Any:
    """Converts the items of a list, a tuple or a named tuple."""
    if not isinstance(value, list | tuple):
        return value
    rebuild = getattr(value, "_make", type(value))
    return rebuild(map(convert, value))
