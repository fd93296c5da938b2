"""Checks ids, and joins datasets on them."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from evalflow.core.columns import ROW
from evalflow.core.shares import exceeds
from evalflow.core.workers import map_on_threads
from evalflow.data.table import LazyTable
from evalflow.engine.terms import Array
from evalflow.errors import DataError, counted, listing
from evalflow.sources.column import holds_text
from evalflow.sources.dataset import Wanted

if TYPE_CHECKING:
    from evalflow.data.inputs import Opened

# Ids are checked a share of their hashes at a time, so that no check holds more than this many.
_IDS_AT_ONCE = 20_000_000
_EXAMPLES = 5
_WHOLE_FLOAT = r"^-?(?:(?:0|[1-9]\d*)\.0|\d(?:\.\d+)?[eE]\+\d\d)$"


def with_plain_ids(dataset: "Opened", key: list[str]) -> "Opened":
    """Once an id has been a float, pandas writes it as 7.0 and R as 1e+05. For a join, these are 7 and 100000."""
    aliases = [Wanted(column, "text").alias for column in dict.fromkeys(key)]
    texts = [pl.col(alias).cast(pl.String) for alias in aliases if holds_text(dataset.table.schema[alias])]
    if not texts:
        return dataset
    may_be_float = pl.any_horizontal(text.str.contains(_WHOLE_FLOAT) for text in texts)
    (found,) = dataset.table.ask(lambda part: part.select(may_be_float.any()))
    if not found.to_series().any():
        return dataset
    plain = [_as_whole_number(text) for text in texts]
    return replace(dataset, table=dataset.table.pipe(lambda part: part.with_columns(plain)))


def _as_whole_number(text: pl.Expr) -> pl.Expr:
    number = text.cast(pl.Float64, strict=False)
    is_exact = text.str.contains(_WHOLE_FLOAT) & (number % 1 == 0) & (number.abs() < 2**53)
    return pl.when(is_exact).then(number.cast(pl.Int64, strict=False).cast(pl.String)).otherwise(text)


def check_present(dataset: "Opened", columns: list[str], rule: str) -> None:
    """Every row that passes the filter needs a value in each of these columns."""
    blank = pl.any_horizontal(each.is_null() for each in _ids(columns))
    (blanks,) = dataset.kept.ask(lambda part: part.select(count=blank.sum(), first=pl.col(ROW).filter(blank).min()))
    if count := blanks["count"].cast(pl.Int64).sum():
        raise DataError(
            f"Dataset {dataset.name!r}: {' and '.join(map(repr, columns))} is empty in {counted(int(count), 'row')}, "
            f"first at {dataset.locate(blanks['first'].drop_nulls()[0])}. {rule}"
        )


def check_unique(dataset: "Opened", key: list[str]) -> None:
    """Every row that passes the filter needs an id of its own."""
    name = " and ".join(map(repr, key))
    check_present(dataset, key, "Every row needs an id.")
    count, examples = repeated(dataset, key)
    if count:
        raise DataError(
            f"Dataset {dataset.name!r}: {name} must identify one row, but {counted(count, 'id')} "
            f"{'is' if count == 1 else 'are'} repeated: {examples}. Remove the repeats, or add a column to the id. "
            "If each model has a row for it, name the models' column under `long`."
        )


def check_matched(dataset: "Opened", other: "Opened", key: list[str], allowed: float, lacking: str) -> None:
    """The ids that pass the dataset's filter must be in the other, but for the share of rows that may lack a value."""
    count, examples = unmatched(dataset, other, key)
    if count and exceeds(count, max(_kept_rows(dataset), _kept_rows(other)), allowed):
        raise DataError(
            f"{counted(count, 'id')} of dataset {dataset.name!r} {'is' if count == 1 else 'are'} unmatched in dataset "
            f"{other.name!r}: {examples}. {_first_ids(other, key)}Add the missing rows, or allow them with "
            f"`max_missing: {{{lacking}: ...}}`."
        )


def _kept_rows(dataset: "Opened") -> int:
    (counts,) = dataset.kept.ask(lambda part: part.select(pl.len().cast(pl.Int64)))
    return int(counts["len"].sum())


def _first_ids(dataset: "Opened", key: list[str]) -> str:
    """These show where two datasets spell their ids differently, as 7 and 007."""
    (first,) = dataset.table.ask(lambda part: part.select(_ids(key)).head(3))
    ids = ["/".join(map(str, row)) for row in first.head(3).rows()]
    return f"The ids of {dataset.name!r} begin {listing(ids)}. " if ids else ""


def repeated(dataset: "Opened", key: list[str]) -> tuple[int, str]:
    """How many ids occur more than once among the rows that pass the filter, and examples."""
    return _search(dataset, partial(_repeated, _ids(key)), dataset.kept.parts)


def unmatched(dataset: "Opened", other: "Opened", key: list[str]) -> tuple[int, str]:
    """How many ids that pass the dataset's filter are absent from the other, and examples."""
    ids, other_ids = comparable(key, dataset.table.schema, other.table.schema)
    return _search(
        dataset, partial(_unmatched, ids, other_ids), dataset.kept.parts, (other.unfiltered or other.table).parts
    )


def _ids(key: list[str]) -> list[pl.Expr]:
    return [pl.col(Wanted(column, "text").alias).alias(f"id:{column}") for column in key]


def attach(table: LazyTable, other: "Opened", key: list[str], columns: dict[str, str]) -> LazyTable:
    """Add the other dataset's columns, renamed. They are null where it has no row, or its filter drops the row."""
    own_ids, other_ids = comparable(key, table.schema, other.table.schema)
    if any(table.schema[Wanted(column, "text").alias] == pl.String for column in key):
        # Joining on 128 bits of hash takes half the time of joining on text.
        own_ids, other_ids = (
            [pl.struct(ids).hash(seed).alias(f"id:{seed}") for seed in (1, 2)] for ids in (own_ids, other_ids)
        )

    def join(part: pl.LazyFrame, other_parts: list[pl.LazyFrame]) -> pl.LazyFrame:
        right = pl.concat(other_parts).select(*other_ids, *(pl.col(old).alias(new) for old, new in columns.items()))
        on = [each.meta.output_name() for each in own_ids]
        return part.with_columns(own_ids).join(right, on=on, how="left", maintain_order="left").drop(on)

    return table.pipe(join, other.kept.parts)


def comparable(key: list[str], *schemas: pl.Schema) -> list[list[pl.Expr]]:
    """Ids of one type in every dataset: a CSV's text 7 is a Parquet file's integer 7."""
    ids: list[list[pl.Expr]] = [[] for _ in schemas]
    for column in key:
        alias = Wanted(column, "text").alias
        types = [schema[alias] for schema in schemas]
        are_unlike = any(dtype != types[0] for dtype in types)
        for of_schema, dtype in zip(ids, types, strict=True):
            values = pl.col(alias)
            if are_unlike and (common := _common_moment(types) or _common_integer(types)):
                values = values.cast(common)
            elif are_unlike:
                values = values.cast(pl.String).str.strip_suffix(".0") if dtype.is_float() else values.cast(pl.String)
            of_schema.append(values.alias(f"id:{column}"))
    return ids


def _common_integer(types: list[pl.DataType]) -> pl.Int64 | None:
    return pl.Int64() if all(dtype.is_integer() and dtype not in (pl.UInt64, pl.Int128) for dtype in types) else None


def _common_moment(types: list[pl.DataType]) -> pl.Datetime | None:
    """One type for dates and times of different precision or zone, unless only one of them has a zone."""
    zoned = {bool(getattr(dtype, "time_zone", None)) for dtype in types}
    if len(zoned) > 1 or not all(dtype in (pl.Date, pl.Datetime) for dtype in types):
        return None
    is_fine = any(getattr(dtype, "time_unit", None) == "ns" for dtype in types)
    return pl.Datetime("ns" if is_fine else "us", "UTC" if zoned.pop() else None)


def _share(parts: list[pl.LazyFrame], ids: list[pl.Expr], index: int, shares: int) -> pl.LazyFrame:
    """One of so many shares of the ids. Equal ids fall in the same share."""
    frame = pl.concat(parts).select(ROW, *ids)
    if shares == 1:
        return frame
    id_hash = pl.struct(pl.col("^id:.*$").cast(pl.String)).hash()
    return frame.filter(id_hash % shares == index)


def _repeated(ids: list[pl.Expr], index: int, shares: int, parts: list[pl.LazyFrame]) -> tuple[int, pl.DataFrame]:
    frame = _share(parts, ids, index, shares)
    hashes = _sorted_hashes(frame)
    if (hashes[1:] != hashes[:-1]).all():
        return 0, pl.DataFrame()
    counts = frame.group_by(pl.exclude(ROW)).agg(pl.col(ROW).max(), times=pl.len())
    return _found(counts.filter(pl.col("times") > 1).drop("times"))


def _unmatched(
    ids: list[pl.Expr],
    other_ids: list[pl.Expr],
    index: int,
    shares: int,
    parts: list[pl.LazyFrame],
    others: list[pl.LazyFrame],
) -> tuple[int, pl.DataFrame]:
    own = _share(parts, ids, index, shares)
    other = _share(others, other_ids, index, shares)
    hashes, known = map_on_threads(_sorted_hashes, (own, other))
    if _are_all_among(hashes, known):
        return 0, pl.DataFrame()
    return _found(own.join(other, on=[each.meta.output_name() for each in ids], how="anti"))


def _are_all_among(hashes: Array, known: Array) -> bool:
    """Both are sorted."""
    if not len(known):
        return False
    if np.array_equal(hashes, known):
        return True
    nearest = known.take(known.searchsorted(hashes), mode="clip")
    return bool((nearest == hashes).all())


def _sorted_hashes(frame: pl.LazyFrame) -> Array:
    """Comparing these settles the usual case, in which all is well, far sooner than grouping or joining text."""
    hashes = frame.select(pl.struct(pl.exclude(ROW)).hash()).collect().to_series().to_numpy(writable=True)
    hashes.sort()
    return hashes


def _found(rows: pl.LazyFrame) -> tuple[int, pl.DataFrame]:
    found = rows.collect()
    return len(found), found.bottom_k(_EXAMPLES, by=ROW)


def _search(dataset: "Opened", find: "partial[tuple[int, pl.DataFrame]]", *parts: list[object]) -> tuple[int, str]:
    """How many ids `find` objects to, and the first few with the place of the first."""
    workers = dataset.table.workers
    shares = dataset.rows // _IDS_AT_ONCE + 1
    calls = [(index, shares, *parts) for index in range(shares)]
    handles = workers.map(find, calls) if workers.remote else [find(*call) for call in calls]
    results = [result for result in workers.gather(handles) if result[0]]
    if not results:
        return 0, ""
    examples = pl.concat(found for _, found in results).sort(ROW).head(_EXAMPLES)
    ids = ["/".join(map(str, row)) for row in examples.drop(ROW).rows()]
    count = sum(count for count, _ in results)
    return count, f"{listing(ids)}{', ...' if count > len(ids) else ''} (see {dataset.locate(examples[ROW][0])})"
