"""Turns the arrays of `evalflow.compare` into the columns of one table."""

import sys
from typing import Any

import numpy as np
import polars as pl

from evalflow.core.batches import length_of
from evalflow.errors import DataError, suggest
from evalflow.sources import frames


def is_array(value: object) -> bool:
    """As against a setting, such as a column's name or a list of them."""
    if isinstance(value, list | tuple):
        return not all(isinstance(each, str) for each in value)
    return np.ndim(value) > 0 if hasattr(value, "__array__") else hasattr(value, "toarray")


class ArrayTable:
    """Rows are matched by their position."""

    def __init__(self, data: object) -> None:
        self._columns: dict[str, pl.Series] = {}
        self.headers: dict[str, list[str]] = {}  # of the matrices that came as frames
        self._length: tuple[str, int] | None = None  # of the first array, with its name
        self._indexes: dict[str, Any] = {}  # of those from pandas
        self._data: Any = None if data is None else frames.accept("data", data)
        self._names = [] if self._data is None else frames.names(self._data)
        if self._data is not None:
            self._check_rows("`data`", data, _height(self._data))

    def column(self, name: str, values: Any) -> pl.Series:
        """The values as a column, under a name that is not taken. A matrix becomes one column of arrays.

        Text names a column of `data`.
        """
        if isinstance(values, str):
            return self._of_data(values)
        column = _as_series(name, values)
        self._check_rows(repr(name), values, len(column))
        column = self._added(name, column)
        header = list(getattr(values, "columns", []))
        if header != list(range(len(header))):  # pandas' own numbers name nothing
            self.headers[column.name] = list(map(str, header))
        return column

    def column_for_each_tag(self, matrix: pl.Series, target: pl.Series) -> str:
        """Spreads a matrix out, and gives the pattern of its columns.

        Tags are a frame's columns; or else those of the target, in their order; or else positions.
        """
        del self._columns[matrix.name]
        width = len(matrix[0])
        of_target = self.headers.get(target.name, [])
        tags = self.headers.get(matrix.name) or (of_target if len(of_target) == width else range(width))
        for position, tag in enumerate(tags):
            self._added(f"{matrix.name}:{tag}", matrix.arr.get(position))
        return f"{matrix.name}:{{class}}"

    def _of_data(self, name: str) -> pl.Series:
        if name not in self._names:
            raise DataError(f"`data` has no column {name!r}. {suggest(name, self._names) or 'Give an array.'}")
        column = (
            self._data.select(name).collect().to_series() if isinstance(self._data, pl.LazyFrame) else self._data[name]
        )
        return _as_series(name, column)

    def _added(self, name: str, column: pl.Series) -> pl.Series:
        taken = {each.casefold() for each in (*self._names, *self._columns)}
        while name.casefold() in taken:
            name += "_"
        self._columns[name] = column.alias(name)
        return self._columns[name]

    def frame(self) -> object:
        """A pandas frame stays one, so that only the columns in use are converted."""
        own = pl.DataFrame(self._columns)
        if self._data is None:
            return own
        if frames.is_polars(self._data):
            return self._data.with_columns(own.get_columns())
        joined = self._data.copy(deep=False)
        for column in own:
            joined[column.name] = column.to_list() if column.dtype.is_nested() else column.to_numpy()
        return joined

    def _check_rows(self, name: str, values: Any, length: int) -> None:
        first, expected = self._length = self._length or (name, length)
        if length != expected:
            raise DataError(f"{name} has {length:,} rows, and {first} has {expected:,}. Give one value for each row.")
        if not _is_from_pandas(values):
            return
        for other, index in self._indexes.items():
            if _are_misaligned(values.index, index):
                raise DataError(
                    f"{name} and {other} have different pandas indexes, so their rows may not match. Align them; or, "
                    "to match rows by position, pass `.to_numpy()`."
                )
        self._indexes[name] = values.index


def _height(frame: Any) -> int:
    return length_of(frame) if isinstance(frame, pl.LazyFrame) else len(frame)


def _are_misaligned(one: Any, other: Any) -> bool:
    """pandas numbers a fresh array 0, 1, 2 ... That says nothing of its rows, unless the other has the same numbers."""
    if one.equals(other):
        return False
    fresh = sys.modules["pandas"].RangeIndex(len(one))
    return not (one.equals(fresh) or other.equals(fresh)) or set(one) == set(other)


def _is_from_pandas(values: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(values, pandas.Series | pandas.DataFrame)


def _as_series(name: str, values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    if _is_from_pandas(values) and values.ndim == 1:
        return frames.converted(name, values, "The arrays")
    if hasattr(values, "toarray"):  # SciPy's sparse matrices
        values = values.toarray()
    try:
        if _is_proba_of_each_tag(values):
            values = np.column_stack([each[:, 1] for each in values])
        if hasattr(values, "__array__"):
            values = _unmasked(values)
            if values.ndim == 2 and values.shape[1] == 1:
                values = values[:, 0]
            if values.ndim not in (1, 2):
                raise ValueError(f"it has {values.ndim} dimensions")
            if values.dtype == object:
                values = [None if each != each else each for each in values.tolist()]  # NaN among text is a gap
        elif isinstance(values, str | dict | set):
            raise TypeError(f"it is a {type(values).__name__}")
        if isinstance(values, list | tuple):
            values = [sorted(each) if isinstance(each, set | frozenset) else each for each in values]
        return pl.Series(name, _as_array_if_numbers(values))
    except Exception as error:  # NumPy and Polars each raise their own kinds
        cause = str(error).partition("\n")[0]
        raise DataError(
            f"{name!r} cannot be read: {cause}. Give an array with one type, and a row for each case."
        ) from error


def _is_proba_of_each_tag(values: Any) -> bool:
    """As scikit-learn's `predict_proba` of several outputs: a list with a matrix of two columns for each."""
    is_list = isinstance(values, list) and bool(values)
    return is_list and all(isinstance(each, np.ndarray) and each.shape[1:] == (2,) for each in values)


def _unmasked(values: Any) -> Any:
    """What a mask hides is missing. `asarray` alone would uncover it."""
    if not np.ma.is_masked(values):
        return np.asarray(values)
    return values.astype(np.float64 if values.dtype.kind in "biuf" else object).filled(np.nan)


def _as_array_if_numbers(values: Any) -> Any:
    """Polars takes a list's type from its first entry, and would refuse [0, 0.5]."""
    if not isinstance(values, list | tuple):
        return values
    if all(isinstance(each, int | float | None) for each in values) and float in set(map(type, values)):
        return np.array(values, dtype=np.float64)
    is_rows_of_floats = all(isinstance(each, list | tuple) for each in values) and any(
        isinstance(cell, float) for row in values for cell in row
    )
    return np.array(values, dtype=np.float64) if is_rows_of_floats else values
