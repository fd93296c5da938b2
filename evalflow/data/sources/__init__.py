"""Opens a dataset, wherever it is kept, as clean typed columns."""

import hashlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from evalflow.config.model import DatasetSpec
from evalflow.data.dataset import KEPT, ROW, Dataset, Wanted
from evalflow.errors import DataError, suggest
from evalflow.result.records import DatasetInfo


@contextmanager
def reading(name: str, spec: DatasetSpec) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, OSError) as error:
        raise DataError(f"Dataset {name!r} cannot be read: {error}") from error


def _scan(spec: DatasetSpec, frame: pl.LazyFrame | None) -> pl.LazyFrame:
    if frame is None:
        frame = (
            pl.scan_csv(spec.path, infer_schema=False) if spec.path[0].endswith(".csv") else pl.scan_parquet(spec.path)
        )
    return frame.with_columns(pl.sql_expr(sql).alias(column) for column, sql in spec.columns.items())


def column_names(name: str, spec: DatasetSpec, *, frame: pl.LazyFrame | None = None) -> list[str]:
    with reading(name, spec):
        return _scan(spec, frame).collect_schema().names()


def _convert(raw: pl.LazyFrame, want: Wanted, dtype: pl.DataType) -> pl.Expr:
    column = pl.col(want.column)
    number = column.cast(pl.Float64, strict=False)
    if want.kind == "auto" and dtype == pl.String:
        return number if raw.select((number.is_null() == column.is_null()).all()).collect().item() else column
    if want.kind == "number" or (want.kind == "auto" and dtype.is_numeric()):
        return column if dtype.is_float() else number
    if want.kind == "time" and dtype == pl.String:
        return number if raw.select(number.is_not_null().any()).collect().item() else column.str.to_datetime()
    return column


def open_dataset(
    name: str, spec: DatasetSpec, wanted: Collection[Wanted], *, scratch: Path, frame: pl.LazyFrame | None = None
) -> Dataset:
    with reading(name, spec):
        raw = _scan(spec, frame)
        schema = raw.collect_schema()
        for want in wanted:
            if want.column not in schema:
                raise DataError(f"Dataset {name!r} has no column {want.column!r}. {suggest(want.column, schema)}")
        columns = [_convert(raw, want, schema[want.column]).alias(want.alias) for want in dict.fromkeys(wanted)]
        if spec.filter:
            columns.append(pl.sql_expr(spec.filter).fill_null(False).alias(KEPT))
        rows = raw.select(pl.len()).collect().item()
        clean = raw.with_row_index(ROW).select(pl.col(ROW).cast(pl.Int64), *columns)
    source = ", ".join(spec.path) or name
    digest = hashlib.sha256(f"{schema}{rows}".encode()).hexdigest()[:16]
    info = DatasetInfo(name=name, source=source, rows=rows, fingerprint=f"shape:{digest}", files=len(spec.path))
    return Dataset(name, clean, rows, lambda row: f"{source}, row {row + 1}", lambda: info)
