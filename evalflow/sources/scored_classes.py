"""Reads a number for each class: a plain list, or records such as `[{"label": "cat", "score": 0.9}, ...]`."""

import polars as pl

from evalflow.sources.column import Column, holds_text
from evalflow.sources.convert import as_vector

# The fields of the struct that records become. Each is a list, in the row's own order.
CLASSES = "classes"
VALUES = "values"

_CLASS_KEYS = ("label", "class", "class_name", "name", "category")
_VALUE_KEYS = ("score", "prob", "probability", "proba", "confidence", "logit")
_QUOTED = r""""(?:[^"\\]|\\.)*"|'[^']*'"""
_RECORD = rf"""\{{(?:{_QUOTED}|[^{{}}"'])*\}}"""
_FAULT = 'is not a list of records such as [{"label": "cat", "score": 0.9}]. Mend the cell.'


def holds_records(column: Column) -> bool:
    if isinstance(column.dtype, pl.List):
        return isinstance(column.dtype.inner, pl.Struct)
    return holds_text(column.dtype) and any(
        cell.lstrip("[ ").startswith("{") and cell[0] == "[" for cell in column.sample()[:5]
    )


def as_scored_classes(column: Column) -> pl.Expr:
    if not holds_records(column):
        return as_vector(column)
    return _from_text(column) if holds_text(column.dtype) else _from_structs(column)


def _from_structs(column: Column) -> pl.Expr:
    assert isinstance(column.dtype, pl.List)
    assert isinstance(column.dtype.inner, pl.Struct)
    fields = [field.name for field in column.dtype.inner.fields]

    def listed(keys: tuple[str, ...], dtype: type[pl.DataType]) -> pl.Expr:
        name = next((field for field in fields if field.lower() in keys), None)
        if name is None:
            raise column.wrong_type(f"records with a field named one of {', '.join(keys)}")
        return column.cells.list.eval(pl.element().struct.field(name).cast(dtype))

    return pl.struct(listed(_CLASS_KEYS, pl.String).alias(CLASSES), listed(_VALUE_KEYS, pl.Float64).alias(VALUES))


def _from_text(column: Column) -> pl.Expr:
    """As JSON or Python writes them. BigQuery puts quotes around whole numbers."""

    def field(keys: tuple[str, ...]) -> pl.Expr:
        pattern = rf"""(?i)["'](?:{"|".join(keys)})["']\s*:\s*(?:np\.\w+\()?({_QUOTED}|[^,\s}})]+)"""
        return pl.element().str.extract(pattern).str.replace(r"""^["'](.*)["']$""", "$1")

    records = column.text.str.extract_all(_RECORD)
    classes = records.list.eval(_unescaped(field(_CLASS_KEYS)))
    values = records.list.eval(field(_VALUE_KEYS).cast(pl.Float64, strict=False))
    complete = pl.min_horizontal(classes.list.drop_nulls().list.len(), values.list.drop_nulls().list.len())
    column.checked(pl.when((complete == records.list.len()) & (complete > 0)).then(complete), _FAULT)
    return pl.struct(classes.alias(CLASSES), values.alias(VALUES))


def _unescaped(label: pl.Expr) -> pl.Expr:
    """JSON may write é as \\u00e9."""
    escaped = pl.when(label.str.contains("\\", literal=True)).then('"' + label + '"')
    return pl.coalesce(escaped.str.json_path_match("$"), label)
