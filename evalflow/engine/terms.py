"""Terms: NumPy expressions over rows, recorded now and computed later, one batch at a time."""

import hashlib
import inspect
import pickle
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from evalflow.engine import row_wise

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
        self.key = key
        self.function = function
        self.arguments = arguments
        self.options = options or {}

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__":
            raise row_wise.mixes_rows(f"np.{ufunc.__name__}.{method}")
        out = options.pop("out", None)  # `term += 1` makes a new term
        if "where" not in options:
            return _numpy_call(ufunc, inputs, options)
        if out is None:
            raise TypeError("`where=` needs `out=` for the other rows; or use np.where")
        return apply(np.where, options.pop("where"), _numpy_call(ufunc, inputs, options), out[0])

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> "Term":
        return _numpy_call(function, arguments, options)

    if not TYPE_CHECKING:  # a type checker would take a term for an array

        def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
            raise TypeError("a term has no values yet; reduce it with data.mean or its kin, or use @array_metric")

    def __bool__(self) -> bool:
        raise TypeError("a term has a value for each row; use np.where, & and | in place of if, and, or")

    def __repr__(self) -> str:
        return f"Term({self.key})"

    @property
    def parts(self) -> tuple[Any, ...]:
        """All that the function is given: terms and constants."""
        return *self.arguments, *self.options.values()

    def walk(self) -> Iterator["Term"]:
        yield self
        for part in self.parts:
            if isinstance(part, Term):
                yield from part.walk()

    @property
    def columns(self) -> set[str]:
        return {term.key for term in self.walk() if term.function is None}


def _numpy_call(function: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Term:
    """The term for a NumPy function of terms, if it is known to treat each row by itself."""
    # Where the terms stand among the arguments: positions, and names of options.
    places = [place for place, part in [*enumerate(arguments), *options.items()] if isinstance(part, Term)]
    gives_row_numbers = function is np.where and len(arguments) == 1
    is_lookup = places == [row_wise.LOOKUPS.get(function)]
    if (row_wise.is_elementwise(function) and not gives_row_numbers) or is_lookup:
        return apply(function, *arguments, **options)
    if function is np.expand_dims and options.get("axis", arguments[-1]) in (1, -1):
        return apply(function, arguments[0], axis=-1)
    is_over_classes = function in row_wise.OVER_CLASSES and options.get("axis") in (1, -1) and 0 in places
    if is_over_classes or (function in row_wise.PRODUCTS and places == [0]):
        return apply(row_wise.over_classes, function, *arguments, **options)
    raise row_wise.mixes_rows(f"np.{function.__name__}")


def apply(function: Callable[..., Any], *arguments: Any, **options: Any) -> Term:
    """A term from a named function of arrays that treats each row by itself."""
    spelled = [*map(_spell, arguments), *(f"{name}={_spell(each)}" for name, each in options.items())]
    return Term(f"{_spell_function(function)}({', '.join(spelled)})", function, arguments, options)


def _spell_function(function: Any) -> str:
    """The same on each call of a formula, and different for functions that differ, even if their names do not."""
    name = getattr(function, "__name__", "")
    if not name.isidentifier() or inspect.ismethod(function) or getattr(function, "__closure__", None):
        raise TypeError("apply() needs a module-level function; pass what varies as arguments")
    if not inspect.isfunction(function):
        return f"{name}#{id(function):x}"
    # A function that a formula defines is made anew on each call, from the same code.
    defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    return f"{name}#{id(function.__code__):x}{_spell(defaults)}"


def _spell(argument: Any) -> str:
    """An argument as part of a term's key. Terms with equal keys are taken to be equal."""
    if isinstance(argument, Term):
        return argument.key if argument.function else repr(argument.key)
    if argument is None or isinstance(argument, int | float | str | type | np.generic | np.dtype):
        return repr(argument)
    if isinstance(argument, list | tuple):
        return f"[{', '.join(map(_spell, argument))}]"
    if inspect.isroutine(argument) or isinstance(argument, np.ufunc):
        return _spell_function(argument)
    if isinstance(argument, np.ndarray):
        return f"{argument.dtype}{argument.shape}#{_digest(argument.tobytes())}"
    return f"{type(argument).__name__}#{_digest(pickle.dumps(argument))}"  # a repr may leave out what differs


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]  # 96 bits, too many for two constants to collide


def count_uses(terms: Iterable[Term]) -> Counter[str]:
    """How often each term is asked for, when each is computed only once."""
    uses = Counter[str]()
    waiting = list(terms)
    while waiting:
        term = waiting.pop()
        uses[term.key] += 1
        if uses[term.key] == 1:
            waiting.extend(part for part in term.parts if isinstance(part, Term))
    return uses


class TermEvaluator:
    """Computes terms over some rows. A result is kept until its last use, so that memory stays in the cache."""

    def __init__(self, column: Callable[[str], Array], uses: Counter[str]) -> None:
        self._column = column
        self._uses = uses.copy()
        self._kept = dict[str, Array]()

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
        parts = [self[part] if isinstance(part, Term) else part for part in term.parts]
        is_of_rows = [isinstance(part, Term) for part in term.parts]
        if row_wise.is_elementwise(term.function):
            constants = [part for part in term.parts if not isinstance(part, Term)]
            row_wise.check_broadcast(list(compress(parts, is_of_rows)), constants)
            return _call(term, parts)
        values = _call(term, parts)
        if not _is_trusted(term):  # a plugin's function might mix rows

            def on_rows(rows: slice) -> Array:
                paired = zip(parts, is_of_rows, strict=True)
                return _call(term, [part[rows] if has_rows else part for part, has_rows in paired])

            row_wise.check_on_single_rows(term.function.__name__, values, on_rows)
        return values


def _call(term: Term, parts: list[Any]) -> Array:
    assert term.function is not None
    positional = len(term.arguments)
    values: Array = term.function(*parts[:positional], **dict(zip(term.options, parts[positional:], strict=True)))
    return values


def _is_trusted(term: Term) -> bool:
    """This package's own functions, and lookups in a constant table."""
    if (place := row_wise.LOOKUPS.get(term.function)) is not None:
        return all(index == place for index, part in enumerate(term.parts) if isinstance(part, Term))
    return str(getattr(term.function, "__module__", "")).startswith("evalflow.")
