"""A model's probabilities or logits for every class: finding their columns, and checking them."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import polars as pl

from evalflow.core.columns import TARGET, model_column
from evalflow.data.checks import Check
from evalflow.data.inputs import ColumnLister, Input
from evalflow.data.labels import canonical, is_numeric
from evalflow.data.rows import RoleColumns
from evalflow.data.table import LazyTable
from evalflow.errors import DataError, listing
from evalflow.spec.sections import EvaluationSpec
from evalflow.tasks.classification.forms import ScoresByClass
from evalflow.tasks.classification.layouts import (
    PLACEHOLDER,
    as_array,
    classes_of_list,
    columns_fitting,
    refuse_single_numbers,
    spelled_as,
)
from evalflow.tasks.classification.own_classes import OwnClasses, refuse_top_scores

_SURELY_ROUNDING = 0.005  # half-precision floats miss a sum of 1 by this much
_MOST_ROUNDING = 0.2  # however many the classes; beyond this, rounding would excuse any wrong set of columns
_FLOAT_ERROR = 1e-6  # a sum that misses 1 by exactly what rounding allows must pass


@dataclass(frozen=True)
class ClassScores:
    model: str
    role: str  # probabilities or logits
    classes: tuple[str, ...]
    columns: tuple[Input, ...]  # one for each class, or one of lists
    is_list: bool
    guessed: bool = False  # the classes come from the column names that fit a pattern
    listed: Input | None = None  # the column of each row's own classes
    own: OwnClasses | None = None  # once settled, if rows have their own

    @property
    def inputs(self) -> list[Input]:
        return [*self.columns, self.listed] if self.listed else list(self.columns)

    @classmethod
    def of(cls, name: str, spec: EvaluationSpec, columns_of: ColumnLister) -> "ClassScores | None":
        model = spec.models[name]
        if not isinstance(model, ScoresByClass):
            return None
        role = model.form
        given = model.given
        if isinstance(given, str) and PLACEHOLDER not in given:
            lists = (Input(given, "scored", model.dataset),)
            if isinstance(model.classes, str):
                return cls(name, role, (), lists, is_list=True, listed=Input(model.classes, "labels", model.dataset))
            return cls(name, role, tuple(map(canonical, model.classes or ())), lists, is_list=True)
        guessed = isinstance(given, str) and not model.classes
        if isinstance(given, str):
            listed = {each: given.replace(PLACEHOLDER, each) for each in model.classes or ()}
            given = listed or columns_fitting(given, model.dataset, spec, columns_of(model.dataset))
        columns = tuple(Input(column, "auto" if guessed else "number", model.dataset) for column in given.values())
        return cls(name, role, tuple(map(canonical, given)), columns, is_list=False, guessed=guessed)

    def settled(self, table: LazyTable, labels: Collection[str]) -> "ClassScores":
        """With the classes and columns that the data bears out, given the target's labels."""
        scores = self._with_width(table, labels) if self.is_list else self
        if self.guessed:
            scores = replace(self, classes=spelled_as(labels, self.classes))._without_strays(table, labels)
        if len(set(scores.classes)) < len(scores.classes):
            raise DataError(f"Model {self.model!r} has a class twice among {listing(scores.classes)}. List each once.")
        return scores

    def _with_width(self, table: LazyTable, labels: Collection[str]) -> "ClassScores":
        (column,) = self.columns
        refuse_single_numbers(column, self.model, self.role, table.schema)
        if own := OwnClasses.of(column, self.listed, table, labels):
            return replace(self, classes=own.classes, own=own)
        return replace(self, classes=classes_of_list(column, self.classes, table))

    def _refuse_falling_lists(self, vector: pl.Expr, roles: RoleColumns, table: LazyTable) -> None:
        if self.own or self.role != "probabilities" or self.classes[0] not in roles.classes:
            return
        is_falling = vector.arr.to_list() == vector.arr.sort(descending=True).arr.to_list()
        is_of_first = roles.columns[TARGET] == roles.classes.index(self.classes[0])
        message = (
            f"{self.columns[0].subject} falls from first to last in every row, though far fewer rows are of the class "
            f"{self.classes[0]!r} than that would mean. Its lists seem to be sorted by score. Name the column that "
            "lists each row's own classes, as `classes: column`; if the order is fixed, give a column for each class."
        )
        refuse_top_scores(table, vector.arr.first(), is_falling, is_of_first, message)

    def _without_strays(self, table: LazyTable, labels: Collection[str]) -> "ClassScores":
        """A column that fits the pattern but no label is a class absent from this data, or a stray like `p_value`."""
        are_numbers = sum(map(is_numeric, labels)) == len(labels) > 1
        pairs = [
            (label, column)
            for label, column in zip(self.classes, self.columns, strict=True)
            if label in labels or (table.schema[column.name].is_numeric() and (is_numeric(label) or not are_numbers))
        ]
        if text := [column for _, column in pairs if not table.schema[column.name].is_numeric()]:
            raise DataError(f"{text[0].subject} holds text, but model {self.model!r} needs numbers in it.")
        known = [pair for pair in pairs if pair[0] in labels]
        if self.role == "probabilities" and 0 < len(known) < len(pairs):
            # Of the two sets of columns, the right one sums nearer to 1.
            of_known = _total_miss([column for _, column in known])
            of_everything = _total_miss([column for _, column in pairs])
            (found,) = table.ask(lambda part: part.select(known=of_known, everything=of_everything))
            pairs = known if found["known"].sum() < found["everything"].sum() else pairs
        return replace(self, classes=tuple(label for label, _ in pairs), columns=tuple(column for _, column in pairs))

    def encode(self, roles: RoleColumns, table: LazyTable, labels: Collection[str]) -> None:
        if unscored := [label for label in labels if label not in self.classes]:
            raise DataError(
                f"Model {self.model!r} has {self.role} for the classes {listing(self.classes) or '(none)'}, but the "
                f"target also has {listing(map(repr, unscored))}. Name a column for each class, or set `classes`."
            )
        if self.is_list:
            subject = self.columns[0].subject
            if self.own:
                vector = self.own.in_one_order(subject, roles.checks)
            else:
                vector = as_array(self.columns[0], len(self.classes), table.schema, roles.checks)
            self._refuse_falling_lists(vector, roles, table)
            values = vector
            total = vector.arr.sum()
            least = vector.arr.min()
            is_missing = vector.is_null() | (vector.arr.count_matches(None) > 0)
        else:
            each = [column.values for column in self.columns]
            subject = f"The {self.role} of model {self.model!r} ({listing(column.column for column in self.columns)})"
            values = pl.struct(column.alias(str(index)) for index, column in enumerate(each))
            total = pl.sum_horizontal(each, ignore_nulls=False)
            least = pl.min_horizontal(each)
            vector = pl.concat_arr(each)
            is_missing = total.is_null()
        roles.columns[model_column(self.model, self.role)] = values
        roles.no_prediction[subject] = is_missing | total.is_nan()
        position = {label: index for index, label in enumerate(self.classes)}
        roles.class_positions[self.model] = tuple(position.get(label, -1) for label in roles.classes)
        if self.role == "logits":  # −inf masks a class
            infinite = total.is_infinite() | total.is_nan()
            roles.checks.append(
                Check(infinite, subject, "is infinite", "Mend the values.", confirm=vector.arr.max().is_infinite())
            )
            roles.checks.append(_not_probabilities(subject, total, least, len(self.classes)))
            return
        remedy = "Probabilities must be 0 or more and sum to 1; name raw scores under `logits`."
        if self.guessed:
            remedy += " If these are not the right columns, list the `classes`."
        miss = (total - 1).abs()
        roles.checks += [
            Check(least < 0, subject, "is negative", remedy, least),
            Check(
                (miss > _SURELY_ROUNDING) & miss.is_not_nan() & ~is_missing,
                subject,
                "does not sum to 1",
                remedy,
                total,
                confirm=~_is_rounding(vector, miss, len(self.classes)),
            ),
        ]


def _total_miss(columns: list[Input]) -> pl.Expr:
    """How far the columns' sum is from 1, added up over the rows."""
    return (pl.sum_horizontal(column.values for column in columns) - 1).abs().fill_nan(None).sum()


def _not_probabilities(subject: str, total: pl.Expr, least: pl.Expr, width: int) -> Check:
    """A softmax of probabilities flattens them, which makes a good model look poor. A row may look so by chance."""
    rounding = min(width * _SURELY_ROUNDING, _MOST_ROUNDING) + _FLOAT_ERROR  # of numbers with two decimals
    total = total.fill_nan(None)
    are_shares = (least >= 0) & (((total - 1).abs() <= rounding) | ((total / 100 - 1).abs() <= rounding))
    return Check(
        (are_shares.mean() > 0.5).fill_null(False),
        subject,
        "are 0 or more and sum to 1 or 100, as probabilities do and logits do not,",
        "Name them under `probabilities`; divide percentages by 100 under the dataset's `columns`.",
        confirm=are_shares,
    )


def _is_rounding(vector: pl.Expr, miss: pl.Expr, width: int) -> pl.Expr:
    """Whether the numbers were rounded to so few decimals that their sum can miss 1 by this much."""

    def explains(decimals: int) -> pl.Expr:
        scaled = pl.element().cast(pl.Float64) * 10**decimals
        is_rounded = vector.arr.to_list().list.eval((scaled - scaled.round()).abs() < 1e-3).list.all()
        return is_rounded & (miss <= min(width * 0.5 * 10**-decimals, _MOST_ROUNDING) + _FLOAT_ERROR)

    return pl.any_horizontal(explains(decimals) for decimals in (2, 3, 4))
