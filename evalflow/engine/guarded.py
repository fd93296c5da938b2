"""Keeps the promise made to a plugin's formula: that it may treat each result as one number.

A result is in fact an array by replicate and slice. So a result inside a term must become each row's own slice's value,
and no function may run along those two axes. The built-in formulas see to both themselves.
"""

import inspect
from collections.abc import Callable, Iterator
from functools import partial, wraps
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from evalflow.engine.replicates import FULL, LEFT_OUT
from evalflow.engine.row_wise import is_elementwise
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, Value, apply

Frame = tuple[int, int]  # the numbers of replicates and of slices

_ONLY_OF_SHAPE = frozenset({np.ndim, np.shape, np.expand_dims})


def guard(formula: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(formula)
    def guarded(summary: Summary, *arguments: Any, **keywords: Any) -> Any:
        data = Guarded(summary)
        value = _plain(formula(data, *arguments, **keywords))
        if isinstance(value, np.ndarray) and value.shape not in (data.frame, (2, data.frame[1])):
            raise TypeError("a formula must return one result of data.mean or its kin; pick a class with [..., index]")
        return value

    return guarded


class Guarded:
    """A `Summary`, as a plugin's formula sees it."""

    def __init__(self, summary: Summary) -> None:
        self.summary = summary
        self.frame: Frame = summary.rows.shape

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.summary, name)
        return partial(self.call_plainly, found) if inspect.ismethod(found) else _as_result(found, self.frame)

    def call_plainly(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        """Calls a function that knows nothing of this class. Results inside terms are held at their values."""
        arguments = tuple(self._bound(each) if isinstance(each, Term) else _plain(each) for each in arguments)
        keywords = {
            key: self._bound(each) if isinstance(each, Term) else _plain(each) for key, each in keywords.items()
        }
        return _as_result(function(*arguments, **keywords), self.frame)

    def mean(self, term: Term) -> Value:
        return self._reduce(self.summary.mean, term)

    def total(self, term: Term | None = None) -> Value:
        return self._reduce(self.summary.total, term)

    def variance(self, term: Term) -> Value:
        return self._reduce(self.summary.variance, term)

    def tally(self, category: Term, size: int, term: Term | None = None) -> Value:
        return self._reduce(lambda category, term: self.summary.tally(category, size, term), category, term)

    def _reduce(self, reduction: Callable[..., Value], *terms: Term | None) -> Value:
        """A result inside a term is uncertain too, and the delta method carries that into the replicates.

        The slope is a secant over one standard error either side, which also serves steps such as `error > mean`.
        """

        def at(changed: Array | None = None, by: Array | float = 0.0) -> Value:
            return reduction(*(None if term is None else self._bound(term, changed, by) for term in terms))

        value = at()
        results = (result for term in terms if term is not None for result in self._results_in(term))
        inner = {id(result): result for result in results if result.dtype.kind == "f"}  # a condition has no slope
        if not inner or self.summary.grouping.bucket is None:
            return _as_result(value, self.frame)
        value = np.array(value)
        for result in inner.values():
            for of_class in np.ndindex(result.shape[2:]):
                replicates = np.asarray(result)[:, :, *of_class]
                moved = np.where(self.summary.occupied, replicates[LEFT_OUT] - replicates[FULL], 0)
                error = np.sqrt(np.nansum(np.square(moved), axis=0))
                step = np.zeros(result.shape[1:])
                step[:, *of_class] = error
                secant = (at(result, step)[FULL] - at(result, -step)[FULL]) / 2
                in_errors = moved / np.where(error > 0, error, 1)
                value[LEFT_OUT] += np.einsum("rs,s...->rs...", in_errors, secant)
        return _as_result(value, self.frame)

    def _is_result(self, part: Any, term: Term) -> bool:
        """A result that went through a list is a plain array again, but no table of constants is used elementwise."""
        is_candidate = isinstance(part, GuardedArray) or (
            isinstance(part, np.ndarray) and is_elementwise(term.function)
        )
        return is_candidate and part.shape[:2] == self.frame

    def _results_in(self, term: Term) -> Iterator[Array]:
        return (part for each in term.walk() for part in each.parts if self._is_result(part, each))

    def _bound(self, term: Term, changed: Array | None = None, by: Array | float = 0.0) -> Term:
        """The term with each result replaced by its value in the row's slice; `changed` is moved `by` that much."""
        if term.function is None or next(self._results_in(term), None) is None:
            return term
        self.summary.wait()

        def bind(part: Any) -> Any:
            if isinstance(part, Term):
                return self._bound(part, changed, by)
            if not self._is_result(part, term):
                return part
            of_slices = np.asarray(part)[FULL] + by if part is changed else np.asarray(part)[FULL]
            return apply(np.take, of_slices, self.summary.grouping.code, axis=0)

        options = {name: bind(part) for name, part in term.options.items()}
        return apply(term.function, *map(bind, term.arguments), **options)


class GuardedArray(np.ndarray):
    """An array by replicate and slice, and perhaps by class. It refuses what would mix its slices or its replicates."""

    frame: Frame

    def __array_finalize__(self, source: Any) -> None:
        self.frame = getattr(source, "frame", (0, 0))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(each, Term) for each in inputs):
            return NotImplemented
        if method != "__call__":
            self._check_axis(options.get("axis", 0))
        options = {name: _plain(each) for name, each in options.items()}
        if "where" not in options:  # `result += 1` makes a new one, as for a number: a term may hold the old
            options.pop("out", None)
        return _as_result(getattr(ufunc, method)(*_plain(inputs), **options), self.frame)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if Term in types:
            return NotImplemented
        value = function(*_plain(arguments), **{name: _plain(each) for name, each in options.items()})
        if function in _ONLY_OF_SHAPE or not _holds(self.shape, self.frame):
            return _as_result(value, self.frame)
        if arguments and arguments[0] is self and "axis" in (given := _arguments_of(function, arguments, options)):
            self._check_axis(given["axis"])
        if isinstance(value, np.ndarray | np.generic) and not _holds(value.shape, self.frame):
            raise _mixes_slices()
        return _as_result(value, self.frame)

    def _check_axis(self, axis: Any) -> None:
        along = range(self.ndim) if axis is None else normalize_axis_tuple(axis, self.ndim)
        others = tuple(size for index, size in enumerate(self.shape) if index not in along)
        if _holds(self.shape, self.frame) and not _holds(others, self.frame):
            raise _mixes_slices()


def _mixes_slices() -> TypeError:
    return TypeError(
        "a result stands for one number, and reducing it would mix the slices; combine results with operators, "
        "np.maximum or np.where, and sum over classes with axis=-1"
    )


def _holds(shape: tuple[int, ...], frame: Frame) -> bool:
    """The classes come last; results stacked together, or the moments, first."""
    return frame in (shape[:2], shape[1:3])


def _arguments_of(function: Any, arguments: Any, options: Any) -> dict[str, Any]:
    try:
        bound = inspect.signature(function).bind(*arguments, **options)
    except ValueError:  # some of NumPy's compiled functions have no signature
        return dict(options)
    bound.apply_defaults()
    return bound.arguments


def _as_result(value: Any, frame: Frame) -> Any:
    if isinstance(value, np.ndarray) and _holds(value.shape, frame):
        result = value.view(GuardedArray)
        result.frame = frame
        return result
    return _each(value, partial(_as_result, frame=frame))


def _plain(value: Any) -> Any:
    return value.view(np.ndarray) if isinstance(value, GuardedArray) else _each(value, _plain)


def _each(value: Any, convert: Callable[[Any], Any]) -> Any:
    """Converts the items of a list, a tuple or a named tuple."""
    if not isinstance(value, list | tuple):
        return value
    return getattr(value, "_make", type(value))(map(convert, value))
