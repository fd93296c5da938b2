"""Gives a column the type that its role asks for. Every choice is made for the whole column."""

import math
import re
from dataclasses import replace

import polars as pl

from evalflow.errors import DataError
from evalflow.sources import missing, numbers
from evalflow.sources.column import Column, holds_text
from evalflow.sources.numbers import Mark

_TRUTH = {"true": 1.0, "false": 0.0}
_SPARK_FIELDS = {"type", "size", "indices", "values"}
# tensor([0.1, 0.9]), DenseVector([0.1, 0.9]), and a dense vector in Spark's JSON.
_WRAPPED_LIST = r"""(?s)^[\w.]+\((\[[^\[\]]*\])(?:, *\w+=.*)?\)$|^\{"type": ?1,.*"values": ?(\[[^\[\]]*\])\}$"""
_OTHER_MARK: dict[Mark, Mark] = {".": ",", ",": "."}


def as_number(column: Column) -> pl.Expr:
    dtype = column.dtype
    if dtype in (pl.Float32, pl.Float64):
        return column.cells
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        return column.cells.cast(pl.Float64)
    if _holds_lists_of_one(column):
        return column.cells.cast(pl.List(pl.Float64)).list.first()
    if not holds_text(dtype):
        raise column.wrong_type("numbers")
    if any(cell.lower() in _TRUTH for cell in column.sample()[:5]):
        truth = column.text.str.strip_chars().str.to_lowercase().replace_strict(_TRUTH, default=None)
        return column.checked(truth, "is neither true nor false, as the column's first cells are. Mend it.")
    mark = _decimal_mark(column)
    number = _numbers(column, mark)
    if number is None:
        raise _not_numbers(column, mark)
    return number


def _holds_lists_of_one(column: Column) -> bool:
    """As a network with one output gives its scores."""
    if not (isinstance(column.dtype, pl.List | pl.Array) and column.dtype.inner.is_float()):
        return False
    lengths = column.cells.cast(pl.List(pl.Float64)).list.len()
    return not column.any(lengths != 1)


def _numbers(column: Column, mark: Mark) -> pl.Expr | None:
    """The column as numbers, in the quickest way that reads all of it."""
    readings = (numbers.plain(column.text, mark), numbers.to_number(column.text, mark))
    return next((number for number in readings if not column.any(column.is_unread(number))), None)


def _not_numbers(column: Column, mark: Mark) -> Exception:
    is_unread = column.is_unread(numbers.to_number(column.text, mark))
    is_mixed = is_unread & numbers.to_number(column.text, _OTHER_MARK[mark]).is_not_null()
    if column.any(is_mixed):
        return column.refuse(
            is_mixed,
            f"is not a number where the decimal mark is {mark!r}. Use one mark in the column, and see `decimal`.",
        )
    remedy = "Mend the cell, or leave its row out with `filter`."
    if not column.any(numbers.to_number(column.text, mark).is_not_null()):
        remedy = "Name another column, or derive numbers under the dataset's `columns`, as in `won: result = 'win'`."
    return column.refuse(is_unread, f"is not a number. {remedy}")


def _decimal_mark(column: Column) -> Mark:
    """From the config, or else from the first cells, the whole column, or the file's other columns, in that order."""
    if column.spec.decimal:
        return column.spec.decimal
    sample = column.sample()
    shown = numbers.marks_shown(sample[:100])
    if len(shown) == 1:
        return "," if "," in shown else "."
    if not column.any(column.text.str.contains("[.,]")):
        return "."
    point = numbers.to_number(column.text, ".")
    comma = numbers.to_number(column.text, ",")
    marked = replace(column, rows=column.rows.filter(column.text.str.contains("[.,]")))
    # How many cells can be read with one mark only.
    points, commas = marked.count(point.is_not_null() & comma.is_null(), comma.is_not_null() & point.is_null())
    if points or commas:
        return "," if commas > points else "."
    doubtful = marked.rows.filter(point != comma).select(column.text).head(1)
    if doubtful.is_empty():
        return "."
    written = "," if "," in doubtful.item() else "."
    if mark := numbers.settle_mark(written, column.table.separator, numbers.marks_shown(column.table.sample)):
        return mark
    raise column.refuse(
        point != comma,
        f"is ambiguous: {written!r} may mark decimals or thousands. "
        'Set `decimal: "."` or `decimal: ","` on the dataset.',
    )


def as_text(column: Column) -> pl.Expr:
    if column.dtype in (pl.List, pl.Array):
        raise DataError(
            f"{column.wrong_type('one label or number in each row')} Rows with several labels need the task "
            "`multilabel`, which reads such lists as its target and as a model's `label`."
        )
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        raise column.wrong_type("one label or number in each row")
    if column.dtype == pl.Int128:  # as whole-number arithmetic gives
        is_narrow = not column.any(column.is_unread(column.cells.cast(pl.Int64, strict=False)))
        return column.cells.cast(pl.Int64, strict=False) if is_narrow else column.text
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone and column.spec.timezone:
        return column.cells.dt.convert_time_zone(column.spec.timezone)
    if not column.table.is_text or not holds_text(column.dtype):
        return column.cells
    # Padding, no-break spaces and accents saved apart from their letters do not make another value.
    if not column.any(column.text.str.contains(r"^$|^\s|\s$|[\xa0\x00\p{M}\u1100-\u11ff]")):
        return column.cells
    text = column.text.str.replace_all("\xa0", " ").str.replace_all("\0", "").str.strip_chars().str.normalize("NFC")
    return text.replace("", None).cast(column.dtype)


def as_label(column: Column) -> pl.Expr:
    """Among classes that are numbers, tensor(1) is 1, and a dot is missing."""
    text = as_text(column)
    if not holds_text(column.dtype):
        return text
    first = set(column.sample())
    if first and all(re.match(numbers.WRAPPED, cell) for cell in first):
        return numbers.unwrapped(text.cast(pl.String))
    are_numbers = column.spec.missing is None and first - {"."} and all(map(numbers.is_plain_number, first - {"."}))
    if are_numbers and ("." in first or column.any(column.cells == ".")):
        return pl.when(text != ".").then(text)
    return text


def starts_as_numbers(column: Column) -> bool:
    """Whether most of the first cells are numbers, and none is a code like 007. This needs no pass over the data."""
    cells = [cell for cell in column.sample() if not missing.spells_missing(cell)]
    if all(map(numbers.is_plain_number, cells)):
        return bool(cells)
    if not any(character.isdigit() for cell in cells for character in cell):
        return False
    is_number = numbers.in_either_style(column.text).is_not_null()
    question = (is_number.mean() > 0.5) & ~numbers.is_code(column.text).any()
    return bool(pl.DataFrame({column.key: cells}).select(question).item())


def holds_codes(column: Column) -> bool:
    return column.any(numbers.is_code(column.text))


def as_number_if_numeric(column: Column, *, refuses_damage: bool = True) -> pl.Expr | None:
    if not holds_text(column.dtype):
        is_number = column.dtype.is_numeric() or column.dtype == pl.Null or _holds_lists_of_one(column)
        return as_number(column) if is_number else None
    is_unknown = all(missing.spells_missing(cell) for cell in column.sample())
    if not (is_unknown or starts_as_numbers(column)) or holds_codes(column):
        return None
    mark = _decimal_mark(column)
    if (number := _numbers(column, mark)) is not None:
        return number
    # Scores with a few damaged cells are still scores. As labels, each would be a class of its own.
    number = numbers.in_either_style(column.text)
    if refuses_damage:
        read, unread, fractions = column.count(number.is_not_null(), column.is_unread(number), number % 1 != 0)
        if read > unread and fractions:
            raise _not_numbers(column, mark)
    return None


def as_auto(column: Column) -> pl.Expr:
    number = as_number_if_numeric(column)
    return as_text(column) if number is None else number


def as_any(column: Column) -> pl.Expr:
    if not (column.table.is_text and holds_text(column.dtype)):
        return column.cells
    number = as_number_if_numeric(column, refuses_damage=False)
    return as_text(column) if number is None else number


def is_spark_vector(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Struct) and {"type", "values"} <= set(dtype.to_schema()) <= _SPARK_FIELDS


def as_vector(column: Column) -> pl.Expr:
    dtype = column.dtype
    if is_spark_vector(dtype):
        is_sparse = column.cells.struct.field("type") == 0
        if column.any(is_sparse):
            raise column.refuse(is_sparse, "is a sparse vector. Save it as a list, with Spark's `vector_to_array`.")
        return column.cells.struct.field("values")
    if isinstance(dtype, pl.List | pl.Array):
        if dtype.inner in (pl.Float32, pl.Float64):
            return column.cells
        if not dtype.inner.is_nested():
            return column.cells.cast(pl.List(pl.Float64))
    if (number := as_number_if_numeric(column)) is not None:
        return number
    if not holds_text(dtype):
        raise column.wrong_type("a list of numbers in each row")
    inside = column.text.str.replace(_WRAPPED_LIST, "${1}${2}").str.extract(r"^\s*[\[({]([^\[\](){}]*)[\])}]\s*$")
    # An item of its own stands for what is missing between two commas, so that the later ones keep their class.
    items = inside.str.replace_all(r",\s*,", ",?,").str.extract_all(r"[^\s,;\"']+")
    item = pl.element().replace(sorted(missing.SPELLINGS), "NaN")
    vector = items.list.eval(item.cast(pl.Float64, strict=False))
    complete = pl.when(vector.list.drop_nulls().list.len() == vector.list.len()).then(vector)
    return column.checked(complete, "is not a list of numbers, such as [0.1, 0.9]. Mend the cell.")


def without_missing(column: Column) -> pl.Expr:
    """Empties the cells that the dataset's `missing` names. A number is meant however it is stored: -999 is -999.0."""
    spellings = [spelling.strip() for spelling in column.spec.missing or ()]
    codes = pl.Series(spellings).cast(pl.Float64, strict=False).drop_nulls().to_list()
    if holds_text(column.dtype) or column.dtype == pl.Date:
        text = column.text.str.strip_chars()
        is_missing = text.is_in(spellings)
        if any(map(math.isfinite, codes)):
            number = text.str.replace(r",(0{1,2})$", ".$1").cast(pl.Float64, strict=False)
            is_missing |= number.is_in(codes).fill_null(False) & ~numbers.is_code(text)
    elif column.dtype.is_numeric() and codes:
        precision = pl.Float32 if column.dtype == pl.Float32 else pl.Float64
        is_missing = column.cells.cast(precision).is_in(pl.Series(codes, dtype=precision).implode())
    else:
        return column.cells
    return pl.when(~is_missing).then(column.cells)
