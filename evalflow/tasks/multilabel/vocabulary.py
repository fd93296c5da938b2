"""Settles which tags an evaluation has, and refuses those that nothing is known of.

The *known* tags are the declared `classes`, or else the target's. Where the target lists each row's tags and nothing
is declared, a model's further tags are false positives, as a rare tag may be absent from these rows.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from evalflow.data.labels import MAX_CLASSES, in_order, refuse_case_twins
from evalflow.data.table import LazyTable
from evalflow.errors import DataError, listing
from evalflow.tasks.classification.labels import refuse_other_coding
from evalflow.tasks.classification.layouts import spelled_as
from evalflow.tasks.multilabel.keys import MultilabelSpec
from evalflow.tasks.multilabel.tag_columns import TagColumns, with_tags


class Vocabulary(NamedTuple):
    columns: list[TagColumns]  # the target's first
    known: list[str]
    tags: list[str]  # the known ones, and those that only a model has
    closed_by: str | None  # why no other tag is allowed, as the end of a sentence


def vocabulary_of(spec: MultilabelSpec, named: Sequence[TagColumns], table: LazyTable) -> Vocabulary:
    target = with_tags(named[0], table, None)
    known = spec.classes or in_order(target.tags)
    if not known:
        raise DataError(
            f"{target.columns[0].subject} has no tag in any row. Check the column, or list the tags under `classes`."
        )
    models = [_of_model(with_tags(each, table, target), known, table.schema) for each in named[1:]]
    closed_by = _closed_by(spec, target)
    for each in target, *models:
        _refuse_repeats(each)
    for model in models:
        if model.layout == "names":
            refuse_other_coding(model.columns[0], list(model.tags), known)
            continue
        _refuse_unscored(model, known)
        if closed_by and not spec.classes:
            _refuse_without_target(model, known)

    tags = known if closed_by else in_order([*known, *(tag for model in models for tag in model.tags)])
    if len(tags) > MAX_CLASSES:
        raise DataError(f"The target and the models have {len(tags):,} tags; the most is {MAX_CLASSES:,}.")
    if not spec.classes:
        remedy = "Spell them alike; or, if they are two, list every tag under the evaluation's `classes`."
        refuse_case_twins(tags, "the target and the models", remedy)
    return Vocabulary([target, *models], known, tags, closed_by)


def _closed_by(spec: MultilabelSpec, target: TagColumns) -> str | None:
    if spec.classes:
        return "`classes` does not list"
    return None if target.layout == "names" else f"the target has no {_place_in(target)} for"


def _place_in(columns: TagColumns) -> str:
    return "column" if columns.layout == "columns" else "place in its lists"


def _of_model(model: TagColumns, known: list[str], schema: pl.Schema) -> TagColumns:
    """A column of text that fits a pattern of scores is a stray, such as `p_source`, unless it is a known tag's."""
    if not model.guessed:
        return model
    model = replace(model, tags=spelled_as(known, model.tags))
    if model.form == "label":
        return model
    is_number = [schema[column.name].is_numeric() for column in model.columns]
    of_text = model.with_only([not each for each in is_number])
    for tag, column in zip(of_text.tags, of_text.columns, strict=True):
        if tag in known:
            raise DataError(f"{column.subject} holds text, but model {model.model!r} needs numbers in it.")
    return model.with_only(is_number)


def _refuse_repeats(columns: TagColumns) -> None:
    if len(set(columns.tags)) < len(columns.tags):
        raise DataError(f"{columns.owner} has a tag twice among {listing(columns.tags)}. List each once.")


def _refuse_unscored(model: TagColumns, known: list[str]) -> None:
    """A missing column may be a slip, and says nothing of what the model would predict."""
    if unscored := in_order(set(known).difference(model.tags)):
        remedy = (
            "Give it a column for every tag (of zeros, if it never predicts one), or mend the tag's spelling."
            if model.layout == "columns"
            else "List the tags under `classes`, in the order of its numbers."
        )
        raise DataError(
            f"{model.owner} has no {_place_in(model)} for the tag {listing(map(repr, unscored))}, so that is unknown "
            f"to it. Its tags are {listing(model.tags) or '(none)'}. {remedy}"
        )


def _refuse_without_target(model: TagColumns, known: list[str]) -> None:
    if unknown := in_order(set(model.tags).difference(known)):
        raise DataError(
            f"{model.owner} has the unknown tag {listing(map(repr, unknown))}, of which the target says nothing. Add "
            "it to the target, or list the tags to judge under the evaluation's `classes`."
        )
