"""Reads a column in which each row has a list of labels: stored as lists, or written as text."""

import re

import polars as pl

from evalflow.sources import missing
from evalflow.sources.column import Column, holds_text

_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_BARE = r"""[^\s,"'\[\]{}](?:[^,"\[\]{}]*[^\s,"\[\]{}])?"""
_ITEM = f"(?:{_QUOTED}|{_BARE})"
_WITH_COMMAS = rf"(?:{_ITEM}\s*,\s*)*{_ITEM}?"  # as JSON, Python, Spark and PostgreSQL write a list
_WITH_SPACES = rf"(?:(?:{_QUOTED})\s+)+(?:{_QUOTED})"  # as NumPy does
_INSIDE = rf"\s*(?:{_WITH_COMMAS}|{_WITH_SPACES})\s*"
_LIST = rf"(?s)^(?:\[{_INSIDE}\]|\{{{_INSIDE}\}})$"

_NUMBER = r"(?:-?\d+\.?\d*(?:e[-+]\d+)?|True|False)"
_SPACED_NUMBERS = rf"^\[\s*{_NUMBER}(?:\s+{_NUMBER})+\s*\]$"
# Other ways to write a list, each with what turns it into one in square brackets.
_REWRITINGS = [
    (rf"np\.(?:str_|bool_?|u?int\d+|float\d+)\(({_QUOTED}|[^()]*)\)", "$1"),
    (r"(?s)^(?:array|tensor|list|frozenset)\(([\[{].*[\]}])(?:,\s*dtype=[^()]*)?\)$", "$1"),
    (r"^(?:(?:frozen)?set\(\)|(?:character|integer|numeric)\(0\))$", "[]"),
    (r"(?s)^(?:c\((.*)\)|\((['\"].*|[\d\s,]*)\))$", "[${1}${2}]"),  # R's vectors, and tuples
]
_WORD = r"^[\w.\-]+$"  # so that nothing in it can be a separator
_MOST_DISTINCT = 100_000  # ten spellings for each of the most classes that an evaluation may have

_ESCAPE = re.compile(r"""\\(?:u([0-9a-fA-F]{4})|U(000[0-9a-fA-F]{5})|x([0-9a-f]{2})|([\\"'/nrt]))""")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


def as_labels(column: Column) -> pl.Expr:
    """A missing item within a list is null. A column of single labels gives lists of one."""
    dtype = column.dtype
    if holds_text(dtype):
        return _from_text(column)
    inner = dtype.inner if isinstance(dtype, pl.List | pl.Array) else dtype
    if inner == pl.Null:
        return column.cells.cast(pl.List(pl.String))
    if inner.is_nested() or inner in (pl.Object, pl.Binary):
        raise column.wrong_type("a list of labels in each row")
    if isinstance(dtype, pl.Array):
        return column.cells.arr.to_list()
    if isinstance(dtype, pl.List):
        return column.cells
    cells = column.cells.fill_nan(None) if dtype.is_float() else column.cells
    return pl.when(cells.is_not_null()).then(pl.concat_list(cells))


def _from_text(column: Column) -> pl.Expr:
    text = column.text.str.strip_chars()
    text = pl.when(~text.is_in(sorted(_missing_spellings(column)))).then(text)
    is_plain_list = text.str.contains(_LIST) & ~text.str.contains(rf"np\.|{_SPACED_NUMBERS}")
    if not column.any(~is_plain_list) and column.any(text.is_not_null()):
        return _items(column, text)

    lists = _in_brackets(text)
    is_list = lists.str.contains(_LIST)
    if column.spec.list_separator and not column.any(is_list & (lists != "[]")):
        return _separated(column, text.replace("[]", ""), column.spec.list_separator)
    is_unread = ~is_list & (text != "") & ~text.str.contains(_WORD)
    if column.any(is_unread):
        raise column.refuse(is_unread, _why_unread(column, is_list | text.str.contains(r"^[\[{]")))
    return _items(column, lists.replace("", None))


def _missing_spellings(column: Column) -> frozenset[str]:
    declared = column.spec.missing
    return missing.SPELLINGS if declared is None else missing.NOT_A_NUMBER | {"null", *declared}


def _why_unread(column: Column, is_bracketed: pl.Expr) -> str:
    if column.any(is_bracketed):
        return 'is not a list of labels, such as ["a", "b"]. Mend the cell, or save the column as JSON or Parquet.'
    return (
        'may be one label or several. Say on the dataset what separates them, as in `list_separator: "|"`; or write '
        'lists, such as ["a", "b"].'
    )


def _in_brackets(text: pl.Expr) -> pl.Expr:
    for pattern, replacement in _REWRITINGS:
        text = text.str.replace_all(pattern, replacement)
    with_commas = text.str.replace_all(r"([\w.])\s+", "${1},")
    return pl.when(text.str.contains(_SPACED_NUMBERS)).then(with_commas).otherwise(text)


def _separated(column: Column, text: pl.Expr, separator: str) -> pl.Expr:
    """Joining no labels gives an empty cell, so in a CSV file that is an empty list."""
    has_another = text.str.contains("[|;,]")
    if column.any(has_another) and not column.any(text.str.contains(separator, literal=True)):
        raise column.refuse(
            has_another,
            f"may be several labels, and no cell of the column has the `list_separator` {separator!r}. Use one "
            'separator in all columns, or write lists, such as ["a", "b"].',
        )
    if column.table.separator is not None:
        if column.spec.missing and column.any(column.cells.is_null()):
            raise column.refuse(
                column.cells.is_null(),
                "is an empty list or a missing value, which cannot be told apart with both `list_separator` and "
                "`missing`. Remove `missing`, as NA and its kin are missing by default; or write lists in brackets.",
            )
        text = pl.when(column.cells.is_null()).then(pl.lit("")).otherwise(text)
    item = pl.element().str.strip_chars()
    return text.str.split(separator).list.eval(item.filter(item != ""))


def _items(column: Column, lists: pl.Expr) -> pl.Expr:
    """From well-formed text. Labels are few however many the rows, so each distinct one is decoded once."""
    written = lists.str.extract_all(f"(?s){_ITEM}")
    distinct = column.values.select(written.explode().drop_nulls().unique().head(_MOST_DISTINCT + 1))
    items = distinct.of_each_part().to_series().unique().to_list()
    if len(items) > _MOST_DISTINCT:
        raise column.refuse(
            lists.is_not_null(),
            f"is in a column of over {_MOST_DISTINCT:,} distinct items, so these are no labels. Name another column; "
            "name lists of scores under `probabilities` or `score`.",
        )
    _refuse_doubtful(column, lists, written, [item for item in items if not _is_quoted(item)])
    absent = _missing_spellings(column)
    labels = pl.Series([None if item in absent else _decoded(item) for item in items], dtype=pl.String)
    return written.list.eval(pl.element().replace_strict(pl.Series(items, dtype=pl.String), labels, default=None))


def _refuse_doubtful(column: Column, lists: pl.Expr, written: pl.Expr, bare: list[str]) -> None:
    if shortened := [item for item in bare if "..." in item.split()]:
        problem = "was shortened when it was printed, and has lost labels. Save the column as JSON or Parquet."
        raise column.refuse(written.list.contains(min(shortened)), problem)
    joined = [item for item in bare if re.search(r"[\s|;]", item)]
    if joined and not column.any(lists.str.contains(",", literal=True)):
        problem = 'may be one label or several. Write lists with quotes or commas, such as ["a", "b"].'
        raise column.refuse(written.list.contains(min(joined)), problem)


def _is_quoted(item: str) -> bool:
    return item[0] in "\"'"


def _decoded(item: str) -> str:
    if not _is_quoted(item):
        return re.sub(r"^(-?\d+)\.$", r"\1", item)  # NumPy writes 1.0 as 1.
    text = _ESCAPE.sub(_unescaped, item[1:-1])
    # JSON writes an emoji as two halves.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _unescaped(escape: re.Match[str]) -> str:
    *codes, character = escape.groups()
    if character:
        return _CONTROLS.get(character, character)
    return chr(int(next(filter(None, codes)), 16))
