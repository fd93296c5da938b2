"""How quality builds up down the list, which queries gained and lost, and what the numbers cannot see."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from evalflow.core.columns import model_column
from evalflow.core.wording import percent
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Term, Value, apply
from evalflow.result.figures import Chart, Figure, Table, Trace
from evalflow.result.records import Finding
from evalflow.tasks.charts.binning import rounded
from evalflow.tasks.diagnosis import Diagnosis, WholeDataset
from evalflow.tasks.ranking.columns import IRRELEVANT, RELEVANT, RETRIEVED, TOP
from evalflow.tasks.ranking.faults import CHECK_IDS
from evalflow.tasks.ranking.keys import Rank, RankingSpec
from evalflow.tasks.ranking.metrics import answer_rate, linear, logarithmic, ndcg_of_query
from evalflow.tasks.ranking.query_selection import is_short
from evalflow.tasks.ranking.terms import flat, has_tied_hit, sum_over_relevant, sums_by_cutoff

_CUTOFFS = (1, 3, 5, 10, 20, 50, 100, 1000)  # those that papers report
_SAME = 1e-9  # a change within rounding
_CHANGE_EDGES = np.array([-0.2, -_SAME, _SAME, 0.2])
_CHANGES = ["< −0.2", "to −0.2", "none", "to +0.2", "> +0.2"]
_MUCH_UNJUDGED = 0.25  # precision could then be higher by more than models usually differ
_MANY_TIED = 0.1  # of the queries; enough to show against a tool that breaks ties
_NEARLY_ALL = 0.95


class _Lists(NamedTuple):
    """Means over the queries, of one model: as results, and then as numbers."""

    answered: Any
    retrieved: Any
    relevant_retrieved: Any
    unjudged: Any  # of the top, in the queries that it answered
    tied: Any


def diagnose(whole: WholeDataset[RankingSpec]) -> Diagnosis:
    summaries = {str(model): data for model, data in whole.plain.items()}
    cutoffs = _cutoffs(whole)
    curves = {model: _curves(data, cutoffs) for model, data in summaries.items()}
    changes = _changes(summaries, whole.spec.baseline)
    asked = {model: _lists_of(data) for model, data in summaries.items()}
    relevant = whole.any_model.mean(Term(RELEVANT))

    lists = {model: _Lists(*map(whole.read, each)) for model, each in asked.items()}
    figures: list[Figure] = [
        _by_cutoff(name, cutoffs, {model: list(map(whole.read, each[name])) for model, each in curves.items()})
        for name in ("nDCG", "Recall")
    ]
    if changes:
        figures.append(_gains_and_losses(whole, {model: whole.read(each) for model, each in changes.items()}))
    figures.append(_table(lists, float(whole.read(relevant))))
    findings = [finding for model, each in lists.items() for finding in _findings(whole, model, each)]
    return Diagnosis(figures, [*findings, *_on_short_baseline(whole.spec, lists)])


def _cutoffs(whole: WholeDataset[RankingSpec]) -> tuple[int, ...]:
    """Up to the first that takes in the longest list, and at least the first page."""
    longest = max(TOP, *(whole.rows.ranges[model_column(model, RETRIEVED)][1] for model in whole.spec.models))
    return _CUTOFFS[: np.searchsorted(_CUTOFFS, longest) + 1]


def _curves(data: Summary, cutoffs: tuple[int, ...]) -> dict[str, list[Value]]:
    gained = sums_by_cutoff(data, logarithmic, cutoffs, gain=linear)
    ideal = sums_by_cutoff(data, logarithmic, cutoffs, gain=linear, ideal=True)
    return {
        "nDCG": [data.mean(own / best) for own, best in zip(gained, ideal, strict=True)],
        "Recall": [data.mean(found / data.roles["relevant"]) for found in sums_by_cutoff(data, flat, cutoffs)],
    }


def _changes(summaries: dict[str, Summary], baseline: str | None) -> dict[str, Value]:
    if baseline is None:
        return {}
    before = ndcg_of_query(summaries[baseline], TOP)
    return {
        model: data.tally(apply(np.searchsorted, _CHANGE_EDGES, ndcg_of_query(data, TOP) - before), len(_CHANGES))
        for model, data in summaries.items()
        if model != baseline
    }


def _lists_of(data: Summary) -> _Lists:
    answered = answer_rate(data)
    return _Lists(
        answered=answered,
        retrieved=data.mean(data.roles["retrieved"]),
        relevant_retrieved=data.mean(sum_over_relevant(data, flat)),
        unjudged=data.mean(data.roles["unjudged"]) / answered,
        tied=data.mean(has_tied_hit(data, TOP)),
    )


def _by_cutoff(name: str, cutoffs: tuple[int, ...], values: dict[str, list[Value]]) -> Chart:
    labels = list(map(str, cutoffs))
    return Chart(
        title=f"{name} by cutoff",
        caption=f"{name} of the first k items, as a mean over the queries.",
        x_label="k",
        y_label=name,
        x_scale="category",
        traces=[Trace(name=model, model=model, x=labels, y=rounded(np.array(each))) for model, each in values.items()],
    )


def _gains_and_losses(whole: WholeDataset[RankingSpec], tallies: dict[str, Value]) -> Chart:
    return Chart(
        title="Queries that gained and lost",
        caption=f"Each query's ndcg(k={TOP}), less that of {whole.spec.baseline}. A better mean can hide large losses.",
        x_label=f"change in ndcg(k={TOP})",
        y_label="share of queries",
        x_scale="category",
        traces=[
            Trace(name=model, model=model, mark="bars", x=_CHANGES, y=rounded(tally / tally.sum()))
            for model, tally in tallies.items()
        ],
    )


def _table(lists: dict[str, _Lists], relevant: float) -> Table:
    return Table(
        title="What was retrieved",
        caption=f"Means over the queries, which have {relevant:,.1f} relevant items each.",
        columns=["model", "answered", "items", "relevant items", f"unjudged in top {TOP}"],
        rows=[[model, *_cells(each)] for model, each in lists.items()],
    )


def _cells(lists: _Lists) -> list[str | None]:
    unjudged = percent(lists.unjudged) if lists.answered else None
    return [percent(lists.answered), f"{lists.retrieved:,.1f}", f"{lists.relevant_retrieved:,.1f}", unjudged]


def _findings(whole: WholeDataset[RankingSpec], model: str, lists: _Lists) -> Iterator[Finding]:
    lists_irrelevant = whole.rows.ranges[IRRELEVANT][1] > 0
    if lists.unjudged >= _MUCH_UNJUDGED:
        advice = "It may be better than it looks: have them judged."
        if not lists_irrelevant:  # as with clicks, where this is to be expected
            advice = "The judgements list only relevant items."
        if lists.unjudged == 1:
            advice = CHECK_IDS
        message = (
            f"{percent(lists.unjudged)} of the first {TOP} items of {model} are unjudged, and count as irrelevant. "
            f"{advice}"
        )
        yield Finding("unjudged_items", message, model, prominent=bool(lists_irrelevant or lists.unjudged == 1))
    if lists.tied >= _MANY_TIED:
        message = (
            f"In {percent(lists.tied)} of the queries, {model} ties a relevant item among its first {TOP} with another "
            "item. Values are means over all orders of tied items, so a tool that breaks ties will differ."
        )
        yield Finding("tied_scores", message, model)
    relevant_share = lists.relevant_retrieved / lists.retrieved
    if relevant_share >= _NEARLY_ALL and not isinstance(whole.spec.models[model], Rank):
        message = (
            f"{percent(relevant_share)} of the items that {model} retrieved are relevant, so it had little to get "
            "wrong. Check that the data lists the irrelevant items too."
        )
        yield Finding("only_relevant_items", message, model, prominent=True)


def _on_short_baseline(spec: RankingSpec, lists: dict[str, _Lists]) -> Iterator[Finding]:
    """Ranks are left alone: they may list only the relevant items."""
    if spec.baseline is None or isinstance(spec.models[spec.baseline], Rank):
        return
    length = lists[spec.baseline].retrieved
    longest = max(each.retrieved for each in lists.values())
    if is_short(length, longest):
        message = (
            f"The baseline {spec.baseline} retrieved {length:,.1f} items a query, and another model {longest:,.1f}. A "
            "short list is easy to beat. Check that its run was not cut."
        )
        yield Finding("short_baseline", message, spec.baseline, prominent=True)
