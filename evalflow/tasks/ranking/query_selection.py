"""Which queries are evaluated, when the datasets do not all have the same ones."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from evalflow.core.columns import model_column
from evalflow.core.shares import exceeds
from evalflow.core.wording import percent
from evalflow.data.checks import Check
from evalflow.data.table import LazyTable
from evalflow.errors import DataError, counted, listing
from evalflow.metrics.ids import split_id
from evalflow.result.records import Finding
from evalflow.spec.sections import DatasetSpec
from evalflow.tasks.ranking.collapsing import Contents
from evalflow.tasks.ranking.columns import (
    HITS,
    IDEAL,
    IRRELEVANT,
    IS_KEPT,
    IS_LISTED,
    RELEVANT,
    RETRIEVED,
    TOP,
    UNJUDGED,
)
from evalflow.tasks.ranking.faults import CHECK_IDS
from evalflow.tasks.ranking.keys import Rank, RankingSpec

_IS_JUDGED = pl.col(RELEVANT) > 0
_BLIND_TO_GRADES = {"mrr", "map", "recall", "precision", "hit_rate"}
# This share of the queries must have an irrelevant item. The others pull every model towards a perfect score.
_FEWEST_TELLING = 0.1


def is_short(length: float, longest: float) -> bool:
    """Whether a baseline's lists look cut, beside those of the model that has the longest."""
    return length <= min(longest, TOP) / 2


@dataclass(frozen=True)
class QuerySelection:
    spec: RankingSpec
    sources: list[Contents]  # the evaluation's own dataset first
    queries: LazyTable  # of all the datasets
    locate: Callable[[int], str]
    dataset: DatasetSpec

    @cached_property
    def evaluated(self) -> LazyTable:
        return self.queries.filter(self._is_evaluated)

    @property
    def queries_listed(self) -> int:
        return self._counts["listed"]

    @cached_property
    def _is_evaluated(self) -> pl.Expr:
        """Where the evaluation's own dataset is a model's run, that model must not choose the queries."""
        if not self.sources[0].outputs:
            return pl.col(IS_KEPT)
        is_filtered_out = pl.col(IS_LISTED) & (not self._filters_by_model)
        return pl.col(IS_KEPT) | (_IS_JUDGED & ~is_filtered_out)

    @property
    def _filters_by_model(self) -> bool:
        if self.dataset.filter is None:
            return False
        from evalflow.sources.expressions import Expression

        read = {each.casefold() for each in Expression.parse(self.dataset.filter, "The filter", self.dataset).inputs}
        of_models = [*(output.column.column for output in self.sources[0].outputs), self.spec.long]
        return any(column.casefold() in read for column in filter(None, of_models))

    def _is_unanswered(self, model: str) -> pl.Expr:
        return self._is_evaluated & _IS_JUDGED & (pl.col(model_column(model, RETRIEVED)) == 0)

    @cached_property
    def _counts(self) -> dict[str, int]:
        is_measured = self._is_evaluated & _IS_JUDGED
        is_elsewhere = ~pl.col(IS_LISTED) & ~self._is_evaluated
        is_retrieved = pl.any_horizontal(pl.col(model_column(model, RETRIEVED)) > 0 for model in self.spec.models)
        has_misses = (
            pl.col(model_column(model, RETRIEVED)) > pl.col(model_column(model, HITS)).list.len()
            for model in self.spec.models
        )
        conditions = {
            "with an irrelevant item": is_measured & pl.any_horizontal(pl.col(IRRELEVANT) > 0, *has_misses),
            "listed": pl.col(IS_LISTED) | self._is_evaluated,
            "evaluated": self._is_evaluated,
            "measured": is_measured,
            "without a row": is_measured & ~pl.col(IS_KEPT),
            "only judged": is_elsewhere & _IS_JUDGED,
            "only retrieved": is_elsewhere & ~_IS_JUDGED & is_retrieved,
        }
        for model in self.spec.models:
            has_judged_item = ~self._is_unanswered(model) & (pl.col(model_column(model, UNJUDGED)) < 1)
            conditions[f"unanswered by {model}"] = self._is_unanswered(model)
            conditions[f"matched by {model}"] = is_measured & has_judged_item
        (sums,) = self.queries.ask(lambda part: part.select(**conditions).sum().cast(pl.Int64))
        return sums.sum().row(0, named=True)

    def refuse_gaps(self) -> None:
        counts = self._counts
        if not counts["evaluated"]:  # which is refused as for any task
            return
        if not counts["measured"]:
            raise DataError(
                f"No query of dataset {self.spec.dataset!r} has a relevant item, which is one whose target is above 0. "
                f"Check the target. {CHECK_IDS if len(self.sources) > 1 else ''}".rstrip()
            )
        for model in self.spec.models:
            if counts[f"unanswered by {model}"] == counts["measured"]:
                raise DataError(f"Model {model!r} has no score in any query that has a relevant item. {CHECK_IDS}")
        if counts["without a row"] and (attributes := self.sources[0].attributes):
            names = listing(dict.fromkeys(repr(each.column) for each in attributes))
            remedy = (
                f"Such a query counts as unanswered, but its {names} is unknown. Give it a row with a blank score; or "
                "leave it out of the judgements; or make a table of the queries the evaluation's `dataset`."
            )
            where = self._is_evaluated & ~pl.col(IS_KEPT)
            raise DataError(self._explain(where, f"Dataset {self.spec.dataset!r}", "has no row", remedy))
        for model in self.compared_with:
            self._refuse_damaged_baseline(model)
        if self.spec.baseline and self.spec.dataset != self.spec.reference:
            self._refuse_cutoffs_beyond(self.spec.baseline)
        self._refuse_gates_that_any_order_passes()

    def _refuse_gates_that_any_order_passes(self) -> None:
        """In one table of only clicks, or of ratings from 1 up, no score can put a wrong item first."""
        is_one_table = len(self.sources) == 1
        has_ranks = any(isinstance(model, Rank) for model in self.spec.models.values())
        telling = self._counts["with an irrelevant item"]
        if not is_one_table or has_ranks or telling >= _FEWEST_TELLING * self._counts["measured"]:
            return
        grades = pl.col(IDEAL).list.eval(pl.element().struct.field("relevance")).list
        (graded,) = self.evaluated.ask(lambda part: part.select((grades.min() < grades.max()).any()))
        blind = _BLIND_TO_GRADES if graded.to_series().any() else _BLIND_TO_GRADES | {"ndcg"}
        if gated := [gate.metric for gate in self.spec.gates if split_id(gate.metric)[0] in blind]:
            but_for = f" in all but {counted(telling, 'query')}" if telling else ""
            raise DataError(
                f"Every item in dataset {self.spec.dataset!r} is relevant{but_for}, so {gated[0]} is the same for any "
                "order, and a gate on it cannot tell a good one from a bad. Add the irrelevant items with their "
                "scores; or give each item's place in the full list as `{rank: column}`; or, for ratings, derive the "
                "target under the dataset's `columns`, as in `liked: rating >= 4`."
            )

    @property
    def compared_with(self) -> list[str]:
        """The models whose values here set a gate's bound. Zeros from a damaged run would make it easy to pass."""
        spec = self.spec
        comparing = {gate.against for gate in spec.gates if gate.max_degradation or gate.min_improvement}
        if spec.dataset == spec.reference:
            return list(spec.models) if "reference" in comparing else []
        return [spec.baseline] if spec.baseline and None in comparing else []

    def _refuse_damaged_baseline(self, model: str) -> None:
        unanswered = self._counts[f"unanswered by {model}"]
        measured = self._counts["measured"]
        allowed = self.spec.max_missing.prediction
        if exceeds(unanswered, measured, allowed):
            remedy = (
                f"That is {percent(unanswered / measured)} of the queries, and {percent(allowed)} may be unanswered by "
                "a model that a gate compares with: they count as 0, which makes it easier to beat. Complete its run; "
                "or, if it really found nothing, allow them with `max_missing: {prediction: ...}`."
            )
            raise DataError(self._explain(self._is_unanswered(model), f"Model {model!r}", "has no score", remedy))
        if not self._counts[f"matched by {model}"] and len(self.sources) > 1:
            raise DataError(
                f"A gate compares with model {model!r}, but none of its first {TOP} items is judged in any query. "
                f"{CHECK_IDS}"
            )

    def _refuse_cutoffs_beyond(self, baseline: str) -> None:
        """A run that was saved with only its first items loses to any model that lists more.

        Ranks are left alone, as they may list only the relevant items.
        """
        spec = self.spec
        comparing = [gate for gate in spec.gates if (gate.max_degradation or gate.min_improvement) and not gate.against]
        if not comparing or isinstance(spec.models[baseline], Rank):
            return
        lengths = [pl.col(model_column(model, RETRIEVED)).alias(f"of {model}") for model in spec.models]
        (by_part,) = self.evaluated.ask(lambda part: part.select(lengths).max())
        longest = by_part.max().row(0, named=True)
        depth = longest[f"of {baseline}"]
        if not is_short(depth, max(longest.values())):
            return
        for gate in comparing:
            name, arguments = split_id(gate.metric)
            is_within = arguments.get("k") in [str(k) for k in range(1, depth + 1)]
            if name != "answer_rate" and not is_within:
                raise DataError(
                    f"A gate compares {gate.metric} with {baseline}, which has at most {counted(depth, 'item')} in a "
                    f"query, where another model has up to {max(longest.values()):,}. A list that was cut is easy to "
                    f"beat. Complete its run; or compare at k={depth}; or, if it really shows so few, gate with `min`."
                )

    def _explain(self, where: pl.Expr, subject: str, fault: str, remedy: str) -> str | None:
        ids = pl.concat_str((pl.col(f"id:{column}") for column in self.spec.query), separator="/")
        return Check(where, subject, fault, remedy, ids).explain(self.queries, self.locate)

    def findings(self) -> tuple[Finding, ...]:
        return *self._on_unanswered(), *self._on_other_queries()

    def _on_unanswered(self) -> Iterator[Finding]:
        for model in self.spec.models:
            if count := self._counts[f"unanswered by {model}"]:
                share = percent(count / self._counts["measured"])
                message = f"{model} retrieved nothing for {counted(count, 'query')} ({share}). Each counts as 0."
                yield Finding("unanswered_queries", message, model, prominent=True)

    def _on_other_queries(self) -> Iterator[Finding]:
        dataset = self.spec.dataset
        if count := self._counts["only retrieved"]:
            message = (
                f"The runs hold {counted(count, 'more query')} with no relevant item, and no row in dataset "
                f"{dataset!r}. Such a query is left out."
            )
            yield Finding("queries_unjudged", message)
        if count := self._counts["only judged"]:
            message = (
                f"The judgements hold {counted(count, 'more query')} with no row in dataset {dataset!r}. Such a query "
                "is left out."
            )
            yield Finding("labels_unused", message, prominent=True)
