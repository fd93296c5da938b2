"""Lists in which each row has its own order of classes, as where the likeliest comes first."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from evalflow.data.checks import Check
from evalflow.data.inputs import Input
from evalflow.data.labels import MAX_CLASSES, in_order, spellings
from evalflow.data.table import LazyTable
from evalflow.errors import DataError
from evalflow.sources.scored_classes import CLASSES, VALUES
from evalflow.tasks.classification.layouts import spelled_as

_FIRST_ROWS = 1000  # honest probabilities nearly always show themselves within these
# A class may well be the likeliest in every row. It is then about as common as the model says: within this much,
# and within so many standard errors.
_MOST_OVERSTATED = 0.1
_STANDARD_ERRORS = 4


@dataclass(frozen=True)
class OwnClasses:
    classes: tuple[str, ...]
    places: pl.Expr  # for each of a row's numbers, the place of its class among `classes`
    values: pl.Expr

    @classmethod
    def of(
        cls, column: Input, classes_in: Input | None, table: LazyTable, labels: Collection[str]
    ) -> "OwnClasses | None":
        """None if the column holds plain lists, and no other lists their classes."""
        if table.schema[column.name] == pl.Struct:
            listed, values = (column.values.struct.field(name) for name in (CLASSES, VALUES))
        elif classes_in:
            listed = classes_in.values
            values = column.values
        else:
            return None
        distinct = listed.explode().drop_nulls().unique().head(MAX_CLASSES + 1)
        (found,) = table.ask(lambda part: part.select(distinct))
        written = found.to_series().unique()
        named = spelled_as(labels, (_without_prefix(each, labels) for each in spellings(written)))
        classes = tuple(in_order(named or labels))
        place = pl.element().replace_strict(
            written, pl.Series([classes.index(each) for each in named], dtype=pl.Int64), default=None
        )
        return cls(classes, listed.list.eval(place), values)

    def in_one_order(self, subject: str, checks: list[Check]) -> pl.Expr:
        """An array in the order of `classes`. The rule that each row has them all is added to `checks`."""
        width = len(self.classes)
        values = self.values.cast(pl.List(pl.Float64))
        lengths = self.places.list.len(), self.places.list.drop_nulls().list.n_unique(), values.list.len()
        is_complete = pl.all_horizontal(length == width for length in lengths)
        fault = f"does not have one number for each of the {width} classes"
        remedy = (
            "List every class once in each row. For the top class alone, write `{label: column, confidence: column}`."
        )
        checks.append(Check(~is_complete & values.is_not_null(), subject, fault, remedy))
        ordered = values.list.gather(self.places.list.eval(pl.element().arg_sort()), null_on_oob=True)
        return pl.when(is_complete).then(ordered).list.to_array(width)


def _without_prefix(name: str, labels: Collection[str]) -> str:
    """Transformers calls class 1 LABEL_1, unless it was given names."""
    return name if name in labels else name.removeprefix("LABEL_")


def refuse_top_scores(table: LazyTable, top: pl.Expr, is_top: pl.Expr, is_of_class: pl.Expr, message: str) -> None:
    """`top` is read as one class's probability. Is it rather that of whichever class each row predicts?

    It is if it `is_top` in every row, and far fewer rows are of that class than it says.
    """
    (first,) = table.ask(lambda part: part.head(_FIRST_ROWS).select(is_top.all()))
    if not first.to_series().all():
        return
    excess = (top - is_of_class.cast(pl.Float64)).fill_nan(None)
    (parts,) = table.ask(
        lambda part: part.select(
            always=is_top.all(), excess=excess.sum(), rows=excess.count().cast(pl.Int64), low=top.min(), high=top.max()
        )
    )
    rows = int(parts["rows"].sum())
    if not rows or not parts["always"].all() or parts["low"].min() == parts["high"].max():
        return
    largest_error = 0.5 / math.sqrt(rows)
    if float(parts["excess"].sum()) / rows > max(_MOST_OVERSTATED, _STANDARD_ERRORS * largest_error):
        raise DataError(message)
