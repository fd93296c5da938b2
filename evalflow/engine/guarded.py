"""Keeps the promise made to a plugin's formula: that it may treat each result as one number.

A result is in fact an array by replicate and slice. So a result inside a term must become each row's own slice's value,
and no function may run along those two axes. The built-in formulas see to both themselves.
"""

import inspect
from collections.abc import Callable, Iterator
from functools import partial, wraps
from typing import Any

import numpy as np

from evalflow.engine.guarded_array import GuardedArray, as_guarded, as_plain
from evalflow.engine.replicates import FULL, LEFT_OUT
from evalflow.engine.row_wise import is_elementwise
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term, Value, apply


def guard(formula: Callable[..., Any]) -> Callable[..., Any]:
    """A plugin's formula as one that takes a plain `Summary` and gives a plain result."""

    @wraps(formula)
    def guarded(summary: Summary, *arguments: Any, **keywords: Any) -> Any:
        data = Guarded(summary)
        value = as_plain(formula(data, *arguments, **keywords))
        without_interval = 2, summary.grouping.size  # the replicates FULL and SQUARED alone
        if isinstance(value, np.ndarray) and value.shape not in (summary.shape, without_interval):
            raise TypeError("a formula must return one result of data.mean or its kin; pick a class with [..., index]")
        return value

    return guarded


class Guarded:
    """A `Summary`, as a plugin's formula sees it."""

    def __init__(self, summary: Summary) -> None:
        self.summary = summary
        self.result_shape = summary.shape

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.summary, name)
        return partial(self.call_plainly, found) if inspect.ismethod(found) else as_guarded(found, self.result_shape)

    def call_plainly(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        """Calls a function that knows nothing of this class. Results inside terms are held at their values."""

        def unguarded(argument: Any) -> Any:
            return self._per_row(argument) if isinstance(argument, Term) else as_plain(argument)

        value = function(*map(unguarded, arguments), **{name: unguarded(each) for name, each in keywords.items()})
        return as_guarded(value, self.result_shape)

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

        In mean(abs(error − mean(error))), each replicate of the outer mean moves by its slope in the inner one, times
        the inner one's move. The slope is a secant over one standard error either side, which also serves terms that
        have no derivative, such as `error > mean`.
        """

        def reduce_with(changed: Array | None = None, by: Array | float = 0.0) -> Value:
            return reduction(*(None if term is None else self._per_row(term, changed, by) for term in terms))

        value = reduce_with()
        results = (result for term in terms if term is not None for result in self._results_in(term))
        inner = {id(result): result for result in results if result.dtype.kind == "f"}  # a condition has no slope
        if not inner or self.summary.grouping.bucket is None:
            return as_guarded(value, self.result_shape)
        value = np.array(value)
        for result in inner.values():
            for of_class in np.ndindex(result.shape[2:]):  # once, for a result that has no classes
                replicates = np.asarray(result)[:, :, *of_class]
                moved = np.where(self.summary.occupied, replicates[LEFT_OUT] - replicates[FULL], 0)
                standard_error = np.sqrt(np.nansum(np.square(moved), axis=0))
                shift = np.zeros(result.shape[1:])
                shift[:, *of_class] = standard_error
                per_standard_error = (reduce_with(result, shift)[FULL] - reduce_with(result, -shift)[FULL]) / 2
                in_standard_errors = moved / np.where(standard_error > 0, standard_error, 1)
                value[LEFT_OUT] += np.einsum("rs,s...->rs...", in_standard_errors, per_standard_error)
        return as_guarded(value, self.result_shape)

    def _is_result(self, part: Any, term: Term) -> bool:
        """Whether an argument of the term's function is a result, and not a constant.

        A result that went through a list is a plain array again. It is then known by its shape, and by its use: an
        elementwise function takes no table of constants.
        """
        is_used_as_one = isinstance(part, np.ndarray) and is_elementwise(term.function)
        return (isinstance(part, GuardedArray) or is_used_as_one) and part.shape[:2] == self.result_shape

    def _results_in(self, term: Term) -> Iterator[Array]:
        return (part for each in term.walk() for part in each.parts if self._is_result(part, each))

    def _per_row(self, term: Term, changed: Array | None = None, by: Array | float = 0.0) -> Term:
        """The term with each result replaced by its value in the row's slice; `changed` is moved `by` that much."""
        if term.function is None or next(self._results_in(term), None) is None:
            return term
        self.summary.wait()

        def convert(part: Any) -> Any:
            if isinstance(part, Term):
                return self._per_row(part, changed, by)
            if not self._is_result(part, term):
                return part
            of_slices = np.asarray(part)[FULL]
            if part is changed:
                of_slices = of_slices + by
            return apply(np.take, of_slices, self.summary.grouping.code, axis=0)

        options = {name: convert(part) for name, part in term.options.items()}
        return apply(term.function, *map(convert, term.arguments), **options)
