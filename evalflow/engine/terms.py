"""Terms: NumPy expressions over rows, recorded now and computed later, one batch at a time."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

Array = NDArray[Any]
# A result of a summary or a formula: floats by replicate and slice. NumPy's annotations lose the type in arithmetic.
Value = NDArray[np.float64] | Any


class Term(NDArrayOperatorsMixin):
    """A value for each row. Operators and NumPy functions give new terms; equal terms are computed once."""

    __slots__ = ("arguments", "function", "key", "options")

    def __init__(
        self,
        key: str,
        function: Callable[..., Any] | None = None,
        arguments: tuple[Any, ...] = (),
        options: Mapping[str, Any] | None = None,
    ) -> None:
        """With a key alone, the term is the column of that name."""
        self.key, self.function, self.arguments, self.options = key, function, arguments, options or {}

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        options.pop("out", None)  # `term += 1` makes a new term
        return apply(ufunc, *inputs, **options) if method == "__call__" else NotImplemented

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> "Term":
        if function in _OVER_ROWS and options.get("axis") not in (1, -1):
            raise TypeError(f"np.{function.__name__} would see one batch of rows only; use data.mean and its kin")
        return apply(function, *arguments, **options)

    if not TYPE_CHECKING:  # a type checker would take a term for an array

        def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
            raise TypeError("a term has no values yet; reduce it with data.mean or its kin, or use @array_metric")

    def __bool__(self) -> bool:
        raise TypeError("a term has a value for each row; use np.where, & and | in place of if, and, or")

    def __repr__(self) -> str:
        return f"Term({self.key})"

    def walk(self) -> Iterator["Term"]:
        yield self
        for argument in self.arguments:
            if isinstance(argument, Term):
                yield from argument.walk()

    @property
    def columns(self) -> set[str]:
        return {term.key for term in self.walk() if term.function is None}


# These mix rows, so their result would depend on where batches happen to end.
_OVER_ROWS = frozenset(
    {np.sum, np.prod, np.mean, np.average, np.median, np.std, np.var, np.min, np.max, np.ptp, np.any, np.all}
    | {np.nansum, np.nanmean, np.nanmedian, np.nanstd, np.nanmin, np.nanmax, np.argmin, np.argmax, np.count_nonzero}
    | {np.quantile, np.percentile, np.sort, np.argsort, np.cumsum, np.diff, np.roll, np.unique, np.corrcoef, np.cov}
)


def apply(function: Callable[..., Any], *arguments: Any, **options: Any) -> Term:
    """A term from a named function of arrays that treats each row by itself."""
    if getattr(function, "__closure__", None) or function.__name__ == "<lambda>":
        raise TypeError("apply() needs a module-level function; pass what varies as arguments")
    spelled = [_spell(argument) for argument in arguments] + [
        f"{name}={_spell(each)}" for name, each in options.items()
    ]
    name = f"{getattr(function, '__module__', '')}.{function.__name__}"
    return Term(f"{name}({', '.join(spelled)})", function, arguments, options)


def _spell(argument: Any) -> str:
    if isinstance(argument, Term):
        return argument.key if argument.function else repr(argument.key)
    if isinstance(argument, np.ndarray):
        return f"{argument.dtype}{argument.shape}#{hashlib.sha256(argument.tobytes()).hexdigest()[:24]}"
    return repr(argument)


def count_uses(terms: Iterable[Term]) -> Counter[str]:
    """How often each term is asked for, when each is computed only once."""
    uses = Counter[str]()
    waiting = list(terms)
    while waiting:
        term = waiting.pop()
        uses[term.key] += 1
        if uses[term.key] == 1:
            waiting.extend(argument for argument in term.arguments if isinstance(argument, Term))
    return uses


class Batch:
    """Computes terms over some rows. A result is kept until its last use, so that memory stays in the cache."""

    def __init__(self, column: Callable[[str], Array], uses: Counter[str]) -> None:
        self._column, self._uses, self._kept = column, uses.copy(), dict[str, Array]()

    def __getitem__(self, term: Term) -> Array:
        values = self._kept.pop(term.key, None)
        if values is None:
            values = self._compute(term)
        self._uses[term.key] -= 1
        if self._uses[term.key] > 0:
            self._kept[term.key] = values
        return values

    def _compute(self, term: Term) -> Array:
        if term.function is None:
            return self._column(term.key)
        arguments = (self[argument] if isinstance(argument, Term) else argument for argument in term.arguments)
        values: Array = term.function(*arguments, **term.options)
        return values
