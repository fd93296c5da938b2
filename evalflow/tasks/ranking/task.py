"""Task `ranking`: models put the items of each query in order. The query is the unit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from evalflow.core.columns import ID_HASH, model_column
from evalflow.data.catalog import Catalog
from evalflow.data.hashing import stable_hash
from evalflow.data.inputs import ColumnLister, Input, Opened
from evalflow.data.rows import RoleColumns, Rows
from evalflow.data.table import LazyTable
from evalflow.engine.roles import NotApplicableError, Roles
from evalflow.engine.row_terms import RowTerms
from evalflow.engine.terms import Term
from evalflow.errors import ConfigError
from evalflow.metrics.ids import MetricId
from evalflow.metrics.losses import Loss
from evalflow.spec.models import Prediction
from evalflow.spec.section import Problem
from evalflow.tasks.diagnosis import Diagnosis, WholeDataset
from evalflow.tasks.encoding import Encoding
from evalflow.tasks.ranking import keys, losses
from evalflow.tasks.ranking import metrics as of_rankings
from evalflow.tasks.ranking.columns import HITS, IDEAL, IRRELEVANT, RELEVANT, RETRIEVED, UNJUDGED
from evalflow.tasks.ranking.keys import Rank, RankingSpec, Score
from evalflow.tasks.task import Task

if TYPE_CHECKING:
    from evalflow.tasks.hints import FoundColumns, Hints

_NUMBERS_FOR_A_HIT = 12  # about so many arrays of hits are held at once while formulas are computed
_NO_SINGLE_VALUE = "a query has a list of items and no single {role}; build on evalflow.tasks.ranking.terms"


class RankedLists(Task[RankingSpec]):
    name = "ranking"
    spec = RankingSpec
    refused_keys = ("exposure", "series", "cross_validation")
    model_forms = (Prediction, Score, Rank)
    metrics = (of_rankings,)
    default_metrics = ("ndcg(k=10)", "mrr", "map", "recall(k=10)", "precision(k=10)", "hit_rate(k=10)")
    target_is = "a relevant item"

    def problems(self, spec: RankingSpec) -> Iterator[Problem]:
        yield from super().problems(spec)
        yield from keys.problems(spec)

    def row_key(self, spec: RankingSpec) -> list[Input]:
        return spec.row_key

    def unit_ids(self, spec: RankingSpec) -> list[str]:
        return spec.query

    def inputs(self, spec: RankingSpec, columns_of: ColumnLister) -> list[Input]:
        from evalflow.tasks.ranking.reading import own_inputs

        return own_inputs(spec)

    def ids(self, spec: RankingSpec, inputs: Sequence[Input]) -> list[Input]:
        from evalflow.tasks.ranking.reading import id_inputs

        return id_inputs(spec)

    def open(self, spec: RankingSpec, inputs: Sequence[Input], catalog: Catalog) -> Opened:
        from evalflow.tasks.ranking.reading import open_queries

        return open_queries(spec, inputs, catalog)

    def role_columns(
        self, spec: RankingSpec, table: LazyTable, columns_of: ColumnLister, known: Encoding | None
    ) -> RoleColumns:
        lists = [IDEAL, *(model_column(model, HITS) for model in spec.models)]
        numbers = [RELEVANT, IRRELEVANT]
        numbers += [model_column(model, role) for model in spec.models for role in (RETRIEVED, UNJUDGED)]
        roles = RoleColumns(no_target={"The list of relevant items": pl.col(RELEVANT) == 0})
        roles.columns |= {name: pl.col(name) for name in lists}
        roles.columns |= {name: pl.col(name).cast(pl.Float64) for name in numbers}
        roles.columns[ID_HASH] = stable_hash(Input(column, "text").values for column in spec.query)
        return roles

    def regroup(self, spec: RankingSpec, rows: Rows, metrics: Sequence[MetricId], scratch: Path) -> Rows:
        """The rows are queries already. Those with many relevant items must be measured in shorter batches."""
        return replace(rows, width=int(rows.ranges[RELEVANT][1]) * _NUMBERS_FOR_A_HIT)

    def roles(self, spec: RankingSpec, rows: Rows, encoding: Encoding, model: str | None) -> Roles:
        assert model
        terms = {"relevant": Term(RELEVANT), "ideal": Term(IDEAL)}
        terms |= {role: Term(model_column(model, role)) for role in (HITS, RETRIEVED, UNJUDGED)}
        lacking = {
            role: NotApplicableError(_NO_SINGLE_VALUE.format(role=role), refuse_as=ConfigError)
            for role in ("prediction", "score", "probability")
        }
        return Roles(terms, lacking, is_read_in_part=True)

    def losses(self, spec: RankingSpec, rows: Rows, data: RowTerms) -> list[Loss]:
        listed = self.default_metrics if spec.metrics is None else spec.metrics
        return losses.losses([*(gate.metric for gate in spec.gates), *listed], data)

    def ordinary_model(self, roles: Roles, noise: Term) -> Roles:
        return roles.with_terms({HITS: roles["ideal"], RETRIEVED: roles["relevant"]})

    def method(self, spec: RankingSpec, rows: Rows) -> list[str]:
        return [
            f"Values are means over the queries, by {' and '.join(map(repr, spec.query))}, that have a relevant item.",
            "An unjudged item counts as irrelevant, and tied scores give the mean over their orders.",
        ]

    def diagnose(self, whole: WholeDataset[RankingSpec]) -> Diagnosis:
        from evalflow.tasks.ranking.diagnostics import diagnose

        return diagnose(whole)

    def hints(self, found: "FoundColumns") -> "Hints | None":
        from evalflow.tasks.ranking.hints import hints

        return hints(found)
