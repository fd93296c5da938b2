"""Long data has a row for each id and model. It is widened to a row for each id, and the rest knows no difference.

Each model's rows count as a dataset of their own, which is named by `rows_of_model`. So a task asks for a model's
columns just as it does for those of a model from another file.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from evalflow.core.columns import KEPT, ROW, model_of_rows, row_in
from evalflow.core.shares import exceeds
from evalflow.data.groups import CountedTable, map_groups
from evalflow.data.ids import check_present
from evalflow.data.labels import canonical, in_order, spellings
from evalflow.data.varying import may_vary, varying_mark, without_varying
from evalflow.engine.terms import Array
from evalflow.errors import DataError, NotArrivedError, counted, listing, suggest
from evalflow.sources.column import holds_text
from evalflow.sources.dataset import Wanted

if TYPE_CHECKING:
    from evalflow.data.inputs import Input, Opened

MOST_MODELS = 1_000  # a column with more values does not name models
_EXAMPLES = 5
# Null for a sound id. Otherwise its two rows that clash, and the column that they clash in with their two values.
# The column is null where the id is repeated for one model, which both values then name.
_CLASH = "long:clash"
_CLASH_TYPE = pl.Struct({"rows": pl.List(pl.Int64), "column": pl.String, "values": pl.List(pl.String)})


def find_models(dataset: "Opened", column: str, named: Collection[str]) -> dict[str, Any]:
    """By name, each model's value in the column. Those that the config has `named` must be there."""
    cells = pl.col(Wanted(column, "text").alias)
    (found,) = dataset.kept.ask(lambda part: part.select(cells.unique().head(MOST_MODELS + 1)))
    values = found.to_series().unique()
    if values.dtype.is_float():
        values = values.fill_nan(None)
    if values.has_nulls():
        check_present(dataset, [column], "Every row of `long` data needs its model.")
    if len(values) > MOST_MODELS:
        raise DataError(
            f"Dataset {dataset.name!r}: {column!r} has more than {MOST_MODELS:,} values, such as "
            f"{listing(values[:3])}, so it does not name models. Check `long`."
        )
    if values.is_empty():
        cause = "has no row that passes its filter" if dataset.rows else "has no rows"
        raise NotArrivedError(f"Dataset {dataset.name!r} {cause}, so it holds no model. Check the file and `filter`.")
    names = values.to_list() if holds_text(values.dtype) else spellings(values)
    models = dict(zip(names, values, strict=True))
    for name in named:
        # Version 2.0 is stored as a number, which is spelled 2.
        alike = [each for each in models if canonical(each) == canonical(name) and each not in named]
        if name not in models and len(alike) != 1:
            raise DataError(
                f"Dataset {dataset.name!r} has no row of the model {name!r} in its column {column!r}. "
                f"{suggest(name, in_order(models))}"
            )
        if name not in models:
            models[name] = models.pop(alike[0])
    return {name: models[name] for name in in_order(models)}


def widen(dataset: "Opened", column: str, key: Sequence[Wanted], inputs: Sequence["Input"], scratch: Path) -> "Opened":
    """A row for each key that passes the filter, at the place of its first one.

    The `inputs` that are of a model's rows get their `name`, and are null where the model has no row. The dataset's
    own keep theirs, and must agree between the models.
    """
    of_models = [each for each in inputs if model_of_rows(each.dataset)]
    sources = {str(each.dataset): str(model_of_rows(each.dataset)) for each in of_models}
    models = find_models(dataset, column, list(sources.values()))
    schema = dataset.table.schema
    model = Wanted(column, "text").alias
    widening = _Widening(
        key=[each.alias for each in key],
        model=model,
        values=pl.Series(list(models.values()), dtype=schema[model]),
        shared=[each for each in inputs if each.dataset is None and each.wanted not in key],
        positions={source: list(models).index(name) for source, name in sources.items()},
        of_models=of_models,
    )
    table = map_groups(widening, widening.key, [CountedTable(dataset.kept, dataset.rows)], scratch)
    wide = replace(dataset, table=table, unfiltered=dataset.table if KEPT in schema else None)
    _refuse_clashes(wide, key)
    return replace(wide, table=without_varying(table.pipe(lambda part: part.drop(_CLASH))), rows=table.length())


def check_complete(wide: "Opened", key: Sequence[Wanted], sources: Collection[str], allowed: float) -> None:
    """Each model needs a row for every id, but for the share that may lack a prediction."""
    lacks_row = {source: pl.col(row_in(source)).is_null() for source in sources}
    (counts,) = wide.table.ask(lambda part: part.select(ROW, **lacks_row).select(pl.exclude(ROW).cast(pl.Int64).sum()))
    for source in sources:
        if (count := int(counts[source].sum())) and exceeds(count, wide.rows, allowed):
            (first,) = wide.table.filter(lacks_row[source]).ask(lambda part: part.head(_EXAMPLES))
            ids = [_spelled(row, key) for row in first.head(_EXAMPLES).iter_rows(named=True)]
            raise DataError(
                f"Dataset {wide.name!r}: the model {model_of_rows(source)!r} has no row for {counted(count, 'id')} of "
                f"{wide.rows:,}: {listing(ids)}{', ...' if count > len(ids) else ''} (another model's is at "
                f"{wide.locate(first[ROW][0])}). Add the rows, or allow them with `max_missing: {{prediction: ...}}`."
            )


@dataclass(frozen=True)
class _Widening:
    """Widens a portion of whole ids. It may run on a worker."""

    key: list[str]
    model: str  # the column
    values: pl.Series  # all that it holds
    shared: list["Input"]  # the columns that must agree
    positions: dict[str, int]  # in `values`, of each model that is read, by the name of its rows
    of_models: list["Input"]

    def __call__(self, rows: pl.DataFrame) -> pl.DataFrame:
        numbered = rows.select(*self.key, place=pl.int_range(pl.len()))
        first_of_id = numbered.select(pl.col("place").first().over(self.key)).to_series().to_numpy()
        is_first = first_of_id == np.arange(len(rows))
        ids = np.cumsum(is_first)[first_of_id] - 1
        coded = rows[self.model].replace_strict(self.values, range(len(self.values)), return_dtype=pl.Int64)
        models = coded.cast(pl.Int64).to_numpy()
        wide = rows.select(ROW, *dict.fromkeys([*self.key, *(each.name for each in self.shared)])).filter(is_first)

        columns = []
        for source, position in self.positions.items():
            own = np.flatnonzero(models == position)
            places_by_id = pl.repeat(None, len(wide), dtype=pl.Int64, eager=True).scatter(ids[own], own)
            names = {each.name: each.wanted.alias for each in self.of_models if each.dataset == source}
            columns += [
                rows[old].gather(places_by_id).alias(new) for new, old in (names | {row_in(source): ROW}).items()
            ]

        marks = {varying_mark(each): _differs(rows, each, first_of_id).any() for each in filter(may_vary, self.shared)}
        clashes = pl.repeat(None, len(wide), dtype=_CLASH_TYPE, eager=True)
        if found := self._repeats(rows, ids * len(self.values) + models) or self._disagreements(rows, first_of_id):
            place, clash = found
            clashes = pl.select(
                pl.when(pl.int_range(len(wide)) == ids[place]).then(pl.lit(clash, _CLASH_TYPE))
            ).to_series()
        return wide.with_columns(*columns, clashes.alias(_CLASH), **marks)

    def _repeats(self, rows: pl.DataFrame, cells: Array) -> tuple[int, dict[str, Any]] | None:
        """The first row whose id and model an earlier one has."""
        is_repeat = ~pl.Series(cells).is_first_distinct()
        if not is_repeat.any():
            return None
        place = int(is_repeat.arg_true()[0])
        return place, _clash(rows, self.model, int(np.argmax(cells == cells[place])), place)

    def _disagreements(self, rows: pl.DataFrame, first_of_id: Array) -> tuple[int, dict[str, Any]] | None:
        """The first row that differs from its id's first one."""
        for column in filterfalse(may_vary, self.shared):
            differs = _differs(rows, column, first_of_id)
            if differs.any():
                place = int(differs.arg_true()[0])
                return place, _clash(rows, column.name, int(first_of_id[place]), place) | {"column": column.column}
        return None


def _differs(rows: pl.DataFrame, column: "Input", first_of_id: Array) -> pl.Series:
    cells = rows[column.name]
    cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
    differs = cells.ne_missing(cells.gather(first_of_id))
    if column.kind == "labels" and differs.any():
        cells = _in_one_order(cells)
        return cells.ne_missing(cells.gather(first_of_id))
    return differs


def _in_one_order(lists: pl.Series) -> pl.Series:
    """Each run prints a set of labels in an order of its own. Only in a list of flags do the places have a meaning."""
    labels = pl.first().cast(pl.List(pl.String))
    are_flags = labels.list.eval(pl.element().str.contains(r"(?i)^([01](\.0*)?|true|false)$")).list.all()
    return lists.to_frame().select(pl.when(are_flags).then(labels).otherwise(labels.list.sort())).to_series()


def _clash(rows: pl.DataFrame, column: str, *places: int) -> dict[str, Any]:
    both = rows[list(places)]
    values = ["empty" if value is None else repr(str(value)) for value in both[column].to_list()]
    return {"rows": both[ROW].to_list(), "column": None, "values": values}


def _refuse_clashes(wide: "Opened", key: Sequence[Wanted]) -> None:
    (found,) = wide.table.ask(lambda part: part.filter(pl.col(_CLASH).is_not_null()).head(1))
    if found.is_empty():
        return
    row = found.row(0, named=True)
    first, second = map(wide.locate, row[_CLASH]["rows"])
    one, other = row[_CLASH]["values"]
    named = " and ".join(repr(each.column) for each in key)
    column = row[_CLASH]["column"]
    if column is None:
        raise DataError(
            f"Dataset {wide.name!r}: {named} must identify one row of each model, but {_spelled(row, key)} is repeated "
            f"for the model {one}, at {first} and at {second}. Remove the repeats, or add a column to `id`."
        )
    raise DataError(
        f"Dataset {wide.name!r}: {column!r} must agree between the models of one {named}, but for "
        f"{_spelled(row, key)} it is {one} at {first} and {other} at {second}. Mend the rows, or check `id`."
    )


def _spelled(row: dict[str, Any], key: Sequence[Wanted]) -> str:
    return "/".join(str(row[each.alias]) for each in key)
