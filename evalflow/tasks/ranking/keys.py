"""The keys of a ranking evaluation, and the forms of its models."""

from collections.abc import Iterator

from pydantic import Field

from evalflow.core.columns import is_among
from evalflow.data.inputs import Input
from evalflow.spec.forms import Fraction, Name, Names
from evalflow.spec.models import SuppliedModel
from evalflow.spec.section import Problem, key, section
from evalflow.spec.sections import EvaluationSpec, MaxMissing


class Score(SuppliedModel):
    """Unlike `name: column`, this says that the numbers are scores even if they look like ranks."""

    form = "score"

    score: Name = Field(description="The column of scores. The highest comes first, and a blank is not retrieved.")


class Rank(SuppliedModel):
    form = "rank"

    rank: Name = Field(description="The column of ranks. The lowest comes first, and a blank is not retrieved.")


class MaxMissingQueries(MaxMissing):
    target: Fraction = key(1.0, "The share of queries that may lack a relevant item.")
    prediction: Fraction = key(0.0, "The share of queries that a baseline may leave unanswered. They count as 0.")


class RankingSpec(EvaluationSpec):
    query: Names = Field(min_length=1, description="The column(s) that say which query, or user, a row belongs to.")
    max_missing: MaxMissingQueries = section(MaxMissingQueries, "The shares of queries that may lack something.")

    @property
    def item(self) -> list[str]:
        """`id` may or may not repeat the query's columns."""
        return without(self.id, self.query)

    @property
    def row_key(self) -> list[Input]:
        """Nothing, if no column names the item."""
        return [Input(column, "text") for column in (*self.query, *self.item) if self.item]


def without(columns: list[str], others: list[str]) -> list[str]:
    return [column for column in columns if not is_among(column, others)]


def problems(spec: RankingSpec) -> Iterator[Problem]:
    if spec.id and not spec.item:
        yield Problem("`id` names the item within a query, and this is only the query. Name the item.", ("id",))
    target = spec.target
    if target and target.key and set(without(target.key, spec.query)) != set(spec.item):
        message = "Judgements are looked up by `query` and `id`. Name the item's column under `id`, and remove `key`."
        yield Problem(message, ("target", "key"))
