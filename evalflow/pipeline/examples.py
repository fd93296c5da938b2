"""Lists each candidate's worst rows and its flipped ones, where the config asks for `examples`."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from evalflow.core.columns import ROW
from evalflow.data.inputs import ColumnLister, Input
from evalflow.engine.roles import NotApplicableError
from evalflow.engine.row_terms import RowTerms
from evalflow.engine.scan import values_in
from evalflow.engine.terms import Array, Term, apply
from evalflow.engine.top_rows import TopRows
from evalflow.metrics.losses import Loss
from evalflow.pipeline.measuring import Measured
from evalflow.pipeline.row_losses import errors_of, losses_of, paired_losses
from evalflow.pipeline.search_columns import shown_inputs
from evalflow.pipeline.slicing import Sliced
from evalflow.result.records import ExampleKind, Examples

Cell = str | float | None


class _RowList(NamedTuple):
    model: str
    kind: ExampleKind
    loss: Loss  # by which the rows are ordered
    priority: Term  # NaN for a row that does not belong


def list_examples(measured: Measured, columns_of: ColumnLister) -> list[Examples]:
    """One pass finds the rows, and another fetches them."""
    sliced = measured.sliced
    spec = sliced.plan.spec
    if not spec.examples or not sliced.rows.has_target:
        return []
    rows = sliced.rows
    models = [model for model in spec.candidates or spec.models if model in sliced.roles]
    row_lists = [each for model in models for each in _lists_of(sliced, model)]
    source_row = Term(ROW) // rows.row_stride
    reductions = (
        TopRows(each.priority, Term(rows.identity), source_row, Term(ROW), spec.examples.rows, rows.copies)
        for each in row_lists
    )
    store = measured.summariser.store
    tops = store.settle({at: partial(store.reduced, each) for at, each in enumerate(reductions)})
    positions = [top[-1].tolist() for top in tops.values()]
    is_listed = pl.col(ROW).is_in([row for of_list in positions for row in of_list])
    (fetched,) = rows.table.ask(lambda part: part.filter(is_listed))
    shown = shown_inputs(sliced.plan, columns_of)
    return [
        _table(each, _in_order(fetched, of_list, each.priority), shown, sliced)
        for each, of_list in zip(row_lists, positions, strict=True)
        if of_list
    ]


def _lists_of(sliced: Sliced, model: str) -> Iterator[_RowList]:
    losses = [each for each in errors_of(sliced, model, "examples") if isinstance(each, Loss)]
    pairs = paired_losses(sliced, model)
    for loss in losses:
        if not any(other.refines == loss.metric for other in losses):
            is_flawed = loss.shortfall > (0 if np.isfinite(loss.best) else -np.inf)
            yield _RowList(model, "worst", loss, _only(is_flawed, loss.shortfall))
    for own, baseline in pairs:
        finest, of_baseline = next((pair for pair in pairs if pair[0].refines == own.metric), (own, baseline))
        change = finest.shortfall - of_baseline.shortfall
        if own.is_right is not None and baseline.is_right is not None:
            yield _RowList(model, "to_wrong", finest, _only(own.is_right < baseline.is_right, change))
            yield _RowList(model, "to_right", finest, _only(own.is_right > baseline.is_right, -change))
        elif not own.refines:
            yield _RowList(model, "worsened", own, _only(change > 0, change))


def _only(condition: Term, priority: Term) -> Term:
    return apply(np.where, condition, priority, np.nan)


def _in_order(fetched: pl.DataFrame, positions: list[int], priority: Term) -> pl.DataFrame:
    """Of the repeats of a cross-validation, that which put the row on the list."""
    best_first = fetched[np.argsort(-values_in(fetched, priority), kind="stable")]
    each_once = best_first.unique(ROW, keep="first", maintain_order=True)
    return pl.DataFrame({ROW: positions}).join(each_once, on=ROW, maintain_order="left")


def _table(
    row_list: _RowList, listed: pl.DataFrame, shown: list[tuple[str, dict[str | None, Input]]], sliced: Sliced
) -> Examples:
    spec = sliced.plan.spec
    models = [model for model in dict.fromkeys([spec.baseline, row_list.model]) if model and model in sliced.roles]
    columns: list[tuple[str, list[Cell]]] = []
    if not sliced.plan.task.unit_ids(spec):
        columns.append(("place", list(map(sliced.rows.locate, listed[ROW]))))
    for name, by_model in shown:
        own = {model: listed[each.name].to_list() for model, each in by_model.items() if model in (None, *models)}
        are_alike = len(set(map(tuple, own.values()))) == 1
        columns += [(name, own.popitem()[1])] if are_alike else [(f"{name} of {each}", own[each]) for each in own]
    for heading, term, is_class in _target_and_predictions(models, row_list.loss, sliced):
        columns.append((heading, _cells(values_in(listed, term), sliced.rows.classes if is_class else ())))
    headings, cells = zip(*columns, strict=True)
    rows = [list(row) for row in zip(*cells, strict=True)]
    return Examples(row_list.model, row_list.kind, row_list.loss.metric, list(headings), rows)


def _target_and_predictions(models: list[str], loss: Loss, sliced: Sliced) -> Iterator[tuple[str, Term, bool]]:
    """The target and each model's answer, as far as the task has them; and whether each is a class."""
    spec = sliced.plan.spec
    terms = sliced.roles[models[-1]].terms
    if spec.target and "target" in terms:
        yield spec.target.column, terms["target"], True
    for model in models:
        data = RowTerms(sliced.roles[model])
        with suppress(NotApplicableError):
            yield model, data.prediction, True
        if "probability" in data.roles.terms:
            yield f"probability of {model}", data.probability, False
        for own in losses_of(sliced, model):
            if own.metric == loss.metric and not (own.is_right is not None and "target" in terms):
                yield f"{own.metric} of {model}", own.values, False


def _cells(values: Array, classes: tuple[str, ...]) -> list[Cell]:
    if not classes:
        return list(values.astype(np.float64).tolist())
    labels = np.array(classes)
    if values.ndim == 2:  # a row has several
        return [", ".join(labels[row.astype(bool)]) for row in values]
    return list(labels[values.astype(np.intp)].tolist())
