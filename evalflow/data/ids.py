"""How ids are spelled, and what is said of those that are blank, repeated or unmatched."""

from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from evalflow.core.columns import ROW
from evalflow.core.shares import exceeds
from evalflow.data.matching import ID_PREFIX, FaultyIds, IdTally
from evalflow.data.table import LazyTable
from evalflow.errors import DataError, counted, listing
from evalflow.sources.column import holds_text
from evalflow.sources.dataset import Wanted

if TYPE_CHECKING:
    from evalflow.data.inputs import Opened

_WHOLE_FLOAT = r"^-?(?:(?:0|[1-9]\d*)\.0|\d(?:\.\d+)?[eE]\+\d\d)$"
_AFTER_THE_DIGITS = chr(ord("9") + 1)


def aliases_of(key: list[str]) -> list[str]:
    return [Wanted(column, "text").alias for column in key]


def as_read(key: list[str]) -> list[pl.Expr]:
    return [pl.col(alias).alias(ID_PREFIX + column) for column, alias in zip(key, aliases_of(key), strict=True)]


def with_plain_ids(dataset: "Opened", key: list[str]) -> "Opened":
    """Once an id has been a float, pandas writes it as 7.0 and R as 1e+05. For a join, these are 7 and 100000."""
    schema = dataset.table.schema
    plain = [
        pl.col(alias).cast(pl.String).map_batches(_as_whole_numbers, pl.String, is_elementwise=True)
        for alias in dict.fromkeys(aliases_of(key))
        if _may_spell_floats(schema[alias])
    ]

    def respelled(table: LazyTable) -> LazyTable:
        return table.pipe(lambda part: part.with_columns(plain))

    if not plain:
        return dataset
    return replace(
        dataset, table=respelled(dataset.table), unfiltered=dataset.unfiltered and respelled(dataset.unfiltered)
    )


def _may_spell_floats(dtype: pl.DataType) -> bool:
    if isinstance(dtype, pl.Enum):  # otherwise it keeps its order, as a column to slice by
        return bool(dtype.categories.str.contains(_WHOLE_FLOAT).any())
    return holds_text(dtype)


def _as_whole_numbers(text: pl.Series) -> pl.Series:
    if (text >= _AFTER_THE_DIGITS).all():  # none starts with a digit or a sign, which is the quickest to find out
        return text
    number = text.cast(pl.Float64, strict=False)
    if number.null_count() == len(text) or not (is_float := text.str.contains(_WHOLE_FLOAT)).any():
        return text
    is_exact = is_float & (number % 1 == 0) & (number.abs() < 2**53)
    return number.cast(pl.Int64, strict=False).cast(pl.String).zip_with(is_exact.fill_null(False), text)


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
            of_schema.append(values.alias(ID_PREFIX + column))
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


def check_present(dataset: "Opened", columns: list[str], rule: str = "Every row needs an id.") -> None:
    """Every row that passes the filter needs a value in each of these columns."""
    blank = pl.any_horizontal(each.is_null() for each in as_read(columns))
    (blanks,) = dataset.kept.ask(lambda part: part.select(count=blank.sum(), first=pl.col(ROW).filter(blank).min()))
    if count := blanks["count"].cast(pl.Int64).sum():
        raise DataError(
            f"Dataset {dataset.name!r}: {' and '.join(map(repr, columns))} is empty in {counted(int(count), 'row')}, "
            f"first at {dataset.locate(blanks['first'].drop_nulls()[0])}. {rule}"
        )


def check_unique(dataset: "Opened", key: list[str], tally: IdTally) -> None:
    """Every row that passes the filter needs an id of its own."""
    if tally.has_blanks:
        check_present(dataset, key)
    if count := tally.repeated.ids:
        raise DataError(
            f"Dataset {dataset.name!r}: {' and '.join(map(repr, key))} must identify one row, but "
            f"{counted(count, 'id')} {'is' if count == 1 else 'are'} repeated: {_examples(dataset, tally.repeated)}. "
            "Remove the repeats, or add a column to the id. "
            "If each model has a row for it, name the models' column under `long`."
        )


def check_matched(
    dataset: "Opened", other: "Opened", key: list[str], unmatched: FaultyIds, rows: int, allowed: float, lacking: str
) -> None:
    """The ids that pass the dataset's filter must be in the other, but for the share of rows that may lack a value."""
    if (count := unmatched.ids) and exceeds(count, rows, allowed):
        raise DataError(
            f"{counted(count, 'id')} of dataset {dataset.name!r} {'is' if count == 1 else 'are'} unmatched in dataset "
            f"{other.name!r}: {_examples(dataset, unmatched)}. {_first_ids(other, key)}Add the missing rows, or allow "
            f"them with `max_missing: {{{lacking}: ...}}`."
        )


def check_spelled_alike(
    dataset: "Opened", other: "Opened", key: list[str], unmatched: FaultyIds, unmatched_in_other: FaultyIds
) -> None:
    """Ids that miss their match only by their spelling must not pass for missing rows, which may be allowed."""
    has_text = any(holds_text(each.table.schema[alias]) for each in (dataset, other) for alias in aliases_of(key))
    if not (has_text and unmatched.ids and unmatched_in_other.ids):
        return
    # Either side may have many ids that are rightly unmatched, so the examples of both are looked for.
    for lacking, searched, examples in (dataset, other, unmatched), (other, dataset, unmatched_in_other):
        first = examples.first.collect().drop(ROW)
        pairs = _with_look_alikes(first, searched, key)
        if len(pairs) > len(first) / 2:  # and not one by chance, among ids in which letter case counts
            own, alike = pairs.row(0)
            raise DataError(
                f"{counted(examples.ids, 'id')} of dataset {lacking.name!r} {'is' if examples.ids == 1 else 'are'} "
                f"unmatched in dataset {searched.name!r}, which spells such ids otherwise: {alike!r} for {own!r}. "
                "Derive one spelling under a dataset's `columns`, as with UPPER, TRIM or CAST."
            )


def _with_look_alikes(ids: pl.DataFrame, searched: "Opened", key: list[str]) -> pl.DataFrame:
    """Each of the ids that the dataset has in another letter case, padding or number of leading zeros, and that id."""
    texts = [pl.selectors.by_name(ID_PREFIX + column).cast(pl.String) for column in key]
    plain = (each.str.strip_chars().str.strip_chars_start("0").str.to_lowercase() for each in texts)
    spellings = {"plain": pl.concat_str(plain, separator="/"), "as written": pl.concat_str(texts, separator="/")}
    wanted = ids.select(**spellings)
    is_wanted = pl.col("plain").is_in(wanted["plain"].implode())
    (found,) = searched.table.ask(lambda part: part.select(as_read(key)).select(**spellings).filter(is_wanted))
    return wanted.join(found.unique("plain", keep="first"), on="plain", maintain_order="left").drop("plain")


def _examples(dataset: "Opened", found: FaultyIds) -> str:
    """The first few ids, with the place of the first."""
    first = found.first.collect()
    ids = _spelled(first.drop(ROW))
    return f"{listing(ids)}{', ...' if found.ids > len(ids) else ''} (see {dataset.locate(first[ROW][0])})"


def _first_ids(dataset: "Opened", key: list[str]) -> str:
    """These show where two datasets spell their ids differently, as 7 and 007."""
    (first,) = dataset.table.ask(lambda part: part.select(as_read(key)).head(3))
    return f"The ids of {dataset.name!r} begin {listing(_spelled(first.head(3)))}. " if len(first) else ""


def _spelled(ids: pl.DataFrame) -> list[str]:
    return ["/".join(map(str, row)) for row in ids.rows()]
