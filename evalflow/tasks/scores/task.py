"""Task `scores`: each example has scores for each model, such as a judge's grade or a latency, and no target."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from evalflow.core.columns import CLUSTER, model_column
from evalflow.data.checks import column_check
from evalflow.data.inputs import ColumnLister
from evalflow.data.rows import RoleColumns, Rows
from evalflow.data.table import LazyTable
from evalflow.engine.roles import Roles
from evalflow.engine.row_terms import RowTerms
from evalflow.engine.terms import Term, apply
from evalflow.errors import ConfigError, suggest
from evalflow.metrics.ids import MetricId
from evalflow.metrics.losses import Loss
from evalflow.spec.section import Problem
from evalflow.tasks.diagnosis import Diagnosis, WholeDataset
from evalflow.tasks.encoding import Encoding
from evalflow.tasks.scores import metrics as of_scores
from evalflow.tasks.scores.keys import ScoreColumns, ScoresSpec, role_of
from evalflow.tasks.scores.scales import (
    ScoreRoles,
    is_not_binary,
    other_values_column,
    refuse_shares_beside_percentages,
    scale_of,
    score_roles,
    score_values,
)
from evalflow.tasks.task import Task

if TYPE_CHECKING:
    from evalflow.tasks.hints import FoundColumns, Hints

_NOT_PASS_OR_FAIL = (
    "pass_at counts samples that pass or fail. Derive such a score under the dataset's `columns`, as in "
    "`passed: grade >= 4`."
)


class Scores(Task[ScoresSpec]):
    name = "scores"
    spec = ScoresSpec
    refused_keys = ("target", "exposure", "series", "cross_validation")
    model_forms = (ScoreColumns,)
    metrics = (of_scores,)

    def problems(self, spec: ScoresSpec) -> Iterator[Problem]:
        yield from super().problems(spec)
        if spec.reference and any(model.joined_dataset for model in spec.models.values()):
            yield Problem(
                "A model with a `dataset` of its own would have the same scores in the reference. Keep all models in "
                "one dataset, as with `long`.",
                ("reference",),
            )

    def adapt_metric(self, spec: ScoresSpec, metric_id: MetricId) -> MetricId:
        metric = metric_id.metric
        arguments = metric_id.arguments_with_defaults
        if not (metric.points_by_argument and "of" in arguments):
            return metric_id
        score = _known_score(spec, metric_id, arguments["of"])
        if metric is of_scores.corrected_mean:
            _check_correction(spec, score, _known_score(spec, metric_id, arguments["by"]))
        if metric is of_scores.pass_at and not spec.cluster:
            raise ConfigError("pass_at needs to know which rows are samples of one question. Add `cluster`.")
        if score in spec.partial_scores and metric is not of_scores.mean:
            raise ConfigError(
                f"{metric_id} needs {score} in every row, but as the `by` of corrected_mean it may be blank. Measure "
                "it in an evaluation of its own, on a dataset whose `filter` keeps the graded rows."
            )
        return replace(metric_id, metric=metric.pointing[spec.scores[score]])

    def default_metrics_of(self, spec: ScoresSpec) -> Sequence[str]:
        return list(map(_mean_id, spec.scores))

    def settings(self, spec: ScoresSpec) -> dict[str, Any]:
        """In other tasks `cluster` only widens intervals. Here it says what pass_at averages over."""
        return super().settings(spec) | {"cluster": spec.cluster}

    def role_columns(
        self, spec: ScoresSpec, table: LazyTable, columns_of: ColumnLister, known: Encoding | None
    ) -> RoleColumns:
        from evalflow.tasks.scores.samples import implied_cluster

        roles = super().role_columns(spec, table, columns_of, known)
        numbers = self.numbers(spec)
        complete: set[str] = set()
        for score in spec.scores:
            of_models = {name: numbers[name] for name in _columns_of(score, spec)}
            has_other_values = pl.any_horizontal(is_not_binary(each.values) for each in of_models.values())
            roles.columns[other_values_column(score)] = has_other_values.cast(pl.Float64)
            if score in spec.partial_scores:
                roles.columns |= {name: roles.columns[name].fill_nan(None) for name in of_models}
            else:
                complete.update(each.subject for each in of_models.values())
            if score in spec.passed_or_failed:
                roles.checks += [
                    column_check(each, is_not_binary(each.values), "is neither 0 nor 1", _NOT_PASS_OR_FAIL)
                    for each in of_models.values()
                ]
        roles.no_prediction = {subject: where for subject, where in roles.no_prediction.items() if subject in complete}
        if question := implied_cluster(spec, table):
            roles.columns[CLUSTER] = question.values
            roles.cluster_name = question.column
        return roles

    def regroup(self, spec: ScoresSpec, rows: Rows, metrics: Sequence[MetricId], scratch: Path) -> Rows:
        from evalflow.tasks.scores.grading import check_grading
        from evalflow.tasks.scores.samples import check_samples

        refuse_shares_beside_percentages(spec, rows)
        if drawn := [each.arguments["k"] for each in metrics if each.metric.name == of_scores.pass_at.name]:
            check_samples(spec, rows, max(drawn), scratch)
        summed = tuple(name for score in spec.passed_or_failed for name in _columns_of(score, spec))
        return replace(rows, summed_by_cluster=summed, findings=(*rows.findings, *check_grading(spec, rows)))

    def roles(self, spec: ScoresSpec, rows: Rows, encoding: Encoding, model: str | None) -> Roles:
        scales = {score: scale_of(score, spec, rows) for score in spec.scores}
        return ScoreRoles(super().roles(spec, rows, encoding, model).terms, model=str(model), scales=scales)

    def ordinary_model(self, roles: Roles, noise: Term) -> Roles:
        """It has a score wherever the model has one."""
        return roles.with_terms(
            {role: apply(np.where, np.isnan(roles[role]), np.nan, noise > 0.5) for role in roles.outputs}
        )

    def losses(self, spec: ScoresSpec, rows: Rows, data: RowTerms) -> list[Loss]:
        """Each score that every row has."""
        losses = []
        for score, scale in score_roles(data).scales.items():
            values = score_values(data, score)
            better = spec.scores[score]
            is_right = values == int(better == "higher") if scale.is_binary else None
            if not scale.is_partial:
                losses.append(Loss(_mean_id(score), values, better, scale.range, is_right=is_right))
        return losses

    def method(self, spec: ScoresSpec, rows: Rows) -> list[str]:
        sentences = [
            f"corrected_mean adds to the mean of {judge} its mean gap to {grades}, and takes the rows that have a "
            f"{grades} to be a random part."
            for judge, grades in spec.corrections
        ]
        if spec.passed_or_failed:
            sentences.append(f"pass_at counts each {spec.cluster!r} once, however many samples it has.")
        return sentences

    def diagnose(self, whole: WholeDataset[ScoresSpec]) -> Diagnosis:
        from evalflow.tasks.scores.diagnostics import diagnose

        return diagnose(whole)

    def hints(self, found: "FoundColumns") -> "Hints | None":
        from evalflow.tasks.scores.hints import hints

        return hints(found)


def _mean_id(score: str) -> str:
    (of,) = of_scores.mean.own_parameters
    return str(MetricId(of_scores.mean, ((of, score),)))


def _columns_of(score: str, spec: ScoresSpec) -> list[str]:
    return [model_column(model, role_of(score)) for model in spec.models]


def _known_score(spec: ScoresSpec, metric_id: MetricId, score: str) -> str:
    if score not in spec.scores:
        raise ConfigError(f"{metric_id}: {score!r} is not listed under `scores`. {suggest(score, spec.scores)}")
    return score


def _check_correction(spec: ScoresSpec, judge: str, grades: str) -> None:
    if judge == grades:
        raise ConfigError(f"{judge} cannot correct itself. Name the true grades as `by`.")
    if spec.scores[judge] != spec.scores[grades]:
        raise ConfigError(
            f"{grades} corrects {judge}, so both must be on one scale, but `scores` gives them opposite directions. "
            "Turn one round under the dataset's `columns`."
        )
