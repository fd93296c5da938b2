"""Where the target and each model have their tags, and which tags those are."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from evalflow.core.columns import TARGET, model_column
from evalflow.data.inputs import ColumnLister, Input
from evalflow.data.labels import MAX_CLASSES, canonical, in_order, spellings
from evalflow.data.table import LazyTable
from evalflow.errors import DataError, listing
from evalflow.sources import missing
from evalflow.sources.dataset import Kind
from evalflow.sources.table import tidy
from evalflow.tasks.classification.forms import ScoresByClass
from evalflow.tasks.classification.layouts import PLACEHOLDER, classes_of_list, columns_fitting, refuse_single_numbers
from evalflow.tasks.classification.own_classes import OwnClasses
from evalflow.tasks.multilabel.keys import MultilabelSpec

# A column for each tag; a list with a place for each tag, as [0, 1, 1] or [0.1, 0.8, 0.7]; or a list of the row's tags.
Layout = Literal["columns", "vector", "names"]

FLAGS = {"0": False, "1": True, "false": False, "true": True, "no": False, "yes": True}
_FLAGS_IN_LISTS = {"0", "1", "false", "true"}
_FIRST_ROWS = 1000  # show the shape of the lists
_OFTEN = 0.25  # of the rows; even lists of two places for −1 and 1 repeat one in about half


@dataclass(frozen=True)
class TagColumns:
    model: str | None  # None for the target
    form: str  # the model's; `label` for all that is no score
    layout: Layout
    columns: tuple[Input, ...]
    tags: tuple[str, ...]  # of the columns, or of the vector's places; or all that the lists name
    guessed: bool = False  # the tags come from the column names that fit a pattern
    # For lists of labels: the label that each item stands for, or None where it spells a missing one.
    labels: dict[Any, str | None] = field(default_factory=dict)
    listed: Input | None = None  # the column of each row's own tags, beside their scores
    own: OwnClasses | None = None  # once settled, if rows have their own order of tags

    @property
    def inputs(self) -> list[Input]:
        return [*self.columns, self.listed] if self.listed else list(self.columns)

    @property
    def owner(self) -> str:
        """How a message begins that is about it."""
        return "The target" if self.model is None else f"Model {self.model!r}"

    @property
    def role_column(self) -> str:
        return TARGET if self.model is None else model_column(self.model, self.form)

    def with_only(self, is_kept: list[bool]) -> "TagColumns":
        """Of a column for each tag."""
        kept = [pair for pair, keep in zip(zip(self.tags, self.columns, strict=True), is_kept, strict=True) if keep]
        return replace(self, tags=tuple(tag for tag, _ in kept), columns=tuple(column for _, column in kept))


def named_columns(spec: MultilabelSpec, columns_of: ColumnLister) -> list[TagColumns]:
    """The target's and then each model's, as far as the config and the names of the columns tell."""

    def named(
        model: str | None, form: str, given: str | dict[str, str], dataset: str | None, listed: list[str]
    ) -> TagColumns:
        is_label = form == "label"
        if isinstance(given, str) and PLACEHOLDER not in given:
            column = Input(given, "labels" if is_label else "scored", dataset)
            return TagColumns(model, form, "names" if is_label else "vector", (column,), tuple(map(canonical, listed)))
        guessed = isinstance(given, str) and not listed
        if isinstance(given, str):
            by_tag = {tag: given.replace(PLACEHOLDER, tag) for tag in listed}
            given = by_tag or columns_fitting(given, dataset, spec, columns_of(dataset))
        kind: Kind = "label" if is_label else "auto" if guessed else "number"
        columns = tuple(Input(column, kind, dataset) for column in given.values())
        return TagColumns(model, form, "columns", columns, tuple(canonical(tidy(tag)) for tag in given), guessed)

    assert spec.target is not None
    found = [named(None, "label", spec.target.column, spec.target.dataset, spec.classes or [])]
    for name, model in spec.models.items():
        assert isinstance(model, ScoresByClass)
        form = "label" if model.gives_only_labels else model.form
        if isinstance(model.classes, str):
            listed = Input(model.classes, "labels", model.dataset)
            found.append(replace(named(name, form, model.given, model.dataset, []), listed=listed))
        else:
            found.append(named(name, form, model.given, model.dataset, model.classes or spec.classes or []))
    return found


def with_tags(named: TagColumns, table: LazyTable, target: TagColumns | None) -> TagColumns:
    """With the layout and the tags that the rows bear out. `target` is None for the target itself."""
    if named.layout == "columns":
        return named
    (column,) = named.columns
    if named.layout == "vector":
        refuse_single_numbers(column, named.model or "", named.form, table.schema)
        if own := OwnClasses.of(column, named.listed, table, target.tags if target else ()):
            return replace(named, tags=own.classes, own=own)
        return replace(named, tags=classes_of_list(column, named.tags, table))
    labels = _labels_in_lists(column, table)
    tags = in_order(filter(None, labels.values()))
    if tags and _FLAGS_IN_LISTS.issuperset(tags) and _holds_indicators(column, table, target):
        return replace(named, layout="vector", tags=classes_of_list(column, named.tags, table), labels=labels)
    _refuse_fixed_places(column, table)
    return replace(named, tags=tuple(tags), labels=labels)


def _refuse_fixed_places(column: Input, table: LazyTable) -> None:
    """As names, the items of [-1, 1, -1] or the padding of [7, 0, 0] would be tags that every model gets right."""
    lists = column.values.drop_nulls()
    (first,) = table.ask(lambda part: part.head(_FIRST_ROWS).select(size=lists.list.len(), tags=lists.list.n_unique()))
    repeating = (first["tags"] < first["size"]).sum()
    if first["size"].n_unique() == 1 and repeating > len(first) * _OFTEN:
        raise DataError(
            f"{column.subject} has {first['size'][0]} items in every row, and they often repeat, so they are not the "
            "row's tags. List each row's tags without padding, or give 0 or 1 for each tag; name scores under "
            "`probabilities` or `score`."
        )


def _labels_in_lists(column: Input, table: LazyTable) -> dict[Any, str | None]:
    """An empty text, as `"".split(",")` leaves, stands for no tag."""
    items = column.values.explode(empty_as_null=False, keep_nulls=False)
    (found,) = table.ask(lambda part: part.select(items.unique().head(MAX_CLASSES + 1)))
    values = found.to_series().unique()
    if len(values) > MAX_CLASSES:
        raise DataError(
            f"{column.subject} has more than {MAX_CLASSES:,} distinct items, such as {listing(values[:3])}, which is "
            "the most tags that an evaluation may have. Name lists of scores under `probabilities` or `score`."
        )
    present = values.drop_nulls()
    pairs = zip(present, spellings(present), strict=True)
    labels = {value: None if label in missing.NOT_A_NUMBER else tidy(label) for value, label in pairs}
    return labels | {None: None} if values.has_nulls() else labels


def _holds_indicators(column: Input, table: LazyTable, target: TagColumns | None) -> bool:
    """Whether lists of nothing but 0 and 1 have a place for each tag, or name the two tags 0 and 1."""
    length = column.values.list.len()
    has_repeats = column.values.list.n_unique() < length
    (found,) = table.ask(lambda part: part.select(repeats=has_repeats.any(), shortest=length.min()))
    if found["repeats"].any():
        return True
    # As names, [0, 1] and [1, 0] would give every row both tags. A model might do that; a target does not.
    return found["shortest"].min() == 2 and (target is None or target.layout != "names" or target.tags != ("0", "1"))
