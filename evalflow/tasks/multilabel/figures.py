"""Charts and tables of tags. Each stays readable with thousands of them."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from evalflow.core.wording import percent
from evalflow.engine.summary import Confusion
from evalflow.engine.terms import Array
from evalflow.result.figures import Chart, Forest, ForestRow, Table, Trace
from evalflow.result.numbers import numbers
from evalflow.tasks.charts.binning import rounded
from evalflow.tasks.classification.rates import F1, PRECISION, RECALL
from evalflow.tasks.multilabel.changes import FEWEST_TAG_ROWS, TagChanges

_MOST_DOTS = 32  # tags times models; more would not fit a screen, so the tags are then drawn in groups
_MOST_BARS = 10  # as many as a chart can label
_MOST_CHANGES = 16  # half of them losses, and half gains


def commonest_first(support: Array) -> Array:
    return np.argsort(-support, kind="stable")


def f1_by_tag(tags: Sequence[str], support: Array, counts: Mapping[str, Confusion]) -> Chart | Forest:
    order = commonest_first(support)[: max(np.count_nonzero(support), 1)]
    f1 = {model: F1.or_zero(each) for model, each in counts.items()}
    if len(order) * len(f1) > _MOST_DOTS:
        return _f1_in_groups(order, f1)
    dots = [ForestRow(label=tags[at], model=model, value=float(f1[model][at])) for at in order for model in f1]
    caption = "The commonest tag comes first."
    return Forest(title="F1 by tag", caption=caption, x_label="f1", estimates=dots, reference=None)


def _f1_in_groups(order: Array, f1: Mapping[str, Array]) -> Chart:
    groups = min(len(order), _MOST_BARS)
    spans = list(pairwise(np.arange(groups + 1) * len(order) // groups))
    names = [f"{start + 1}–{end}" if end > start + 1 else str(end) for start, end in spans]
    traces = []
    for model, values in f1.items():
        means = np.array([values[order[start:end]].mean() for start, end in spans])
        traces.append(Trace(name=model, model=model, mark="bars", x=names, y=rounded(means)))
    return Chart(
        title="F1 by tag",
        caption=f"The mean f1 in groups of the {len(order):,} tags that occur.",
        x_label="tags, from the commonest to the rarest",
        y_label="f1",
        x_scale="category",
        traces=traces,
    )


def sizes_chart(actual: Array, predicted: Mapping[str, Array]) -> Chart:
    """The arrays are weights of rows, by their number of tags."""
    largest = max(int(np.flatnonzero(each)[-1]) for each in (actual, *predicted.values()))
    step = largest // (_MOST_BARS + 1) + 1
    starts = np.arange(0, largest + 1, step)
    names = [str(start) if step == 1 else f"{start}–{start + step - 1}" for start in starts]

    def bars(name: str, model: str | None, weights: Array) -> Trace:
        shares = np.add.reduceat(weights, starts) / weights.sum()
        return Trace(name=name, model=model, mark="bars", x=names, y=rounded(shares))

    return Chart(
        title="Tags in a row",
        caption="A model that gives too few or too many tags may need another threshold.",
        x_label="number of tags",
        y_label="share of rows",
        x_scale="category",
        traces=[bars("target", None, actual), *(bars(model, model, each) for model, each in predicted.items())],
    )


def changes_plot(model: str, baseline: str, tags: Sequence[str], changes: TagChanges, confidence: float) -> Forest:
    low, high = changes.limits(1 - confidence)
    shown = np.arange(len(low))
    caption = f"Tags with at least {FEWEST_TAG_ROWS} rows, with {percent(confidence)} intervals."
    if len(shown) > _MOST_CHANGES:
        surest_losses = np.argsort(high, kind="stable")[: _MOST_CHANGES // 2]
        surest_gains = np.argsort(-low, kind="stable")[: _MOST_CHANGES // 2]
        shown = np.union1d(surest_losses, surest_gains)
        caption += f" Of {len(low):,}, these are the surest losses and gains; among so many, some stand out by chance."
    shown = shown[np.argsort(changes.difference[shown], kind="stable")]
    estimates = []
    for at in shown:
        value, start, end = numbers(np.array([changes.difference[at], low[at], high[at]]))
        estimates.append(ForestRow(label=tags[changes.positions[at]], model=model, value=value, low=start, high=end))
    return Forest(
        title=f"Change in f1 by tag: {model}", caption=caption, x_label=f"{model} − {baseline}", estimates=estimates
    )


def table_by_tag(
    model: str, tags: Sequence[str], support: Array, counts: Confusion | None, areas: Array | None, *, weighted: bool
) -> Table:
    columns = {"weight" if weighted else "rows": support}
    occurs = support > 0
    if counts:
        occurs |= counts.predicted > 0
        columns["predicted"] = counts.predicted
        columns |= {rate.name: counts.correct / rate.out_of(counts) for rate in (PRECISION, RECALL, F1)}
    if areas is not None:
        columns["average precision"] = areas
    values = np.column_stack(list(columns.values()))
    order = [int(position) for position in commonest_first(support) if occurs[position]]
    dashes = " A dash is undefined." if np.isnan(values[order]).any() else ""
    return Table(
        title=f"By tag: {model}",
        caption=f"The commonest tag comes first.{dashes}",
        columns=["tag", *columns],
        rows=[[tags[position], *numbers(values[position])] for position in order],
    )
