"""Tables that are handed over in Python. A pandas frame stays as it is until it is known which columns are used."""

import hashlib
import sys
from collections.abc import Collection, Iterator
from datetime import timezone
from typing import Any

import polars as pl

from evalflow.errors import DataError
from evalflow.sources import scans
from evalflow.sources.staging import keep
from evalflow.sources.table import Request, SourceTable, folded, position_of

_FINGERPRINTED_CELLS = 4_000_000
_ROWS_FOR_NAMES = 1000


def accept(name: str, table: object) -> object:
    """A Polars frame, lazy if it came so; or a pandas frame."""
    if "pandas" in sys.modules and isinstance(table, sys.modules["pandas"].DataFrame):
        return _with_named_index(table)
    try:
        return table if isinstance(table, pl.LazyFrame) else pl.DataFrame(table)  # type: ignore[arg-type]
    except Exception as error:  # Arrow and Polars each raise their own kinds
        raise DataError(
            f"The dataset {name!r} cannot be read as a table: {error}. Give a Polars, pandas or Arrow table."
        ) from error


def is_polars(frame: object) -> bool:
    return isinstance(frame, pl.DataFrame | pl.LazyFrame)


def names(frame: Any) -> list[str]:
    return scans.names_in(frame.lazy()) if is_polars(frame) else list(_pandas_names(frame))


def read(request: Request, frame: Any) -> SourceTable:
    place = f"Dataset {request.name!r}"
    lazy = frame.lazy() if is_polars(frame) else _from_pandas(frame, request.columns, place)
    selected = scans.select(lazy, request.columns, place)
    if isinstance(frame, pl.LazyFrame):
        # A query such as `unique` may order its rows anew each time, and passes are matched by position.
        selected = keep(selected, None, request.scratch)

    def identify() -> str:
        stride = table.rows * len(request.columns) // _FINGERPRINTED_CELLS + 1
        hashes = selected.gather_every(stride).select(pl.struct(pl.all()).hash()).collect().to_series()
        digest = hashlib.sha256(f"{table.rows}".encode() + hashes.to_numpy().tobytes()).hexdigest()
        return f"{'sampled-' if stride > 1 else ''}frame-sha256:{digest}"

    table = scans.whole_table(selected, f"dataset {request.name!r}", identify)
    return table


def _with_named_index(frame: Any) -> Any:
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if levels:
        frame = frame.copy(deep=False)
        for name in levels:
            frame[name] = frame.index.get_level_values(name)
    return frame


def _pandas_names(frame: Any) -> Iterator[str]:
    for name, cells in frame.head(_ROWS_FOR_NAMES).items():
        try:
            yield from scans.names_in(converted(str(name), cells, "").to_frame().lazy())
        except DataError:  # which matters only once the column is read
            yield str(name)


def _from_pandas(frame: Any, used: Collection[str], place: str) -> pl.LazyFrame:
    """Unused columns are left empty. They keep their names, for the message about a misspelt one."""
    header = [str(name) for name in frame.columns]
    columns = {name: pl.Series(name).extend_constant(None, len(frame)) for name in header}
    for name in columns:
        if any(f"{folded(column)}.".startswith(f"{folded(name)}.") for column in used):  # itself, or a field of it
            columns[name] = converted(name, frame.iloc[:, position_of(name, header, place)], place)
    return pl.LazyFrame(columns)


def converted(name: str, cells: Any, place: str) -> pl.Series:
    # Arrow would give an interval's ends as a struct, and a period as its count since 1970.
    if str(getattr(cells.dtype, "categories", cells).dtype).startswith(("interval", "period")):
        codes, distinct = cells.factorize()
        return pl.Series(name, [*map(str, distinct), None], pl.String).gather(codes)
    # Polars has no zone for an offset such as +05:30, but it reads the offset from text.
    if isinstance(getattr(cells.dtype, "tz", None), timezone) and cells.dtype.tz.utcoffset(None).seconds % 3600:
        cells = cells.dt.strftime("%Y-%m-%d %H:%M:%S.%f%z")
    try:
        return pl.Series(name, cells, nan_to_null=True)
    except Exception as error:  # pandas, Arrow and Polars each raise their own kinds
        raise DataError(
            f"{place}, column {name!r} cannot be read: {error}. Give its cells one type, as `astype(str)` does."
        ) from error
