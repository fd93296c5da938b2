"""Task `multilabel`: each row has any number of tags, which are predicted as a set or with a score for each."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from evalflow.data.inputs import ColumnLister, Input
from evalflow.data.rows import RoleColumns, Rows
from evalflow.data.table import LazyTable
from evalflow.engine.roles import Roles
from evalflow.engine.row_terms import RowTerms
from evalflow.engine.terms import Array, Term, apply
from evalflow.errors import counted
from evalflow.metrics.definition import Metric, Parameter
from evalflow.metrics.ids import MetricId
from evalflow.metrics.losses import Loss
from evalflow.spec.section import Problem
from evalflow.tasks.array_traits import ArrayTraits, Suitability
from evalflow.tasks.classification.output_kinds import NATURAL_THRESHOLD
from evalflow.tasks.classification.scoring import with_threshold
from evalflow.tasks.diagnosis import Diagnosis, WholeDataset
from evalflow.tasks.encoding import Encoding
from evalflow.tasks.multilabel import label_metrics, losses, outputs, score_metrics
from evalflow.tasks.multilabel.keys import MODEL_FORMS, MultilabelSpec
from evalflow.tasks.task import Task

if TYPE_CHECKING:
    from evalflow.tasks.hints import FoundColumns, Hints


class Multilabel(Task[MultilabelSpec]):
    name = "multilabel"
    spec = MultilabelSpec
    model_forms = MODEL_FORMS
    metrics = (label_metrics, score_metrics)
    default_metrics = (
        "f1_micro",
        "f1_macro",
        "precision_micro",
        "recall_micro",
        "hamming_loss",
        "subset_accuracy",
        "average_precision_macro",
    )

    def problems(self, spec: MultilabelSpec) -> Iterator[Problem]:
        yield from super().problems(spec)
        if spec.threshold is not None and spec.models and all(each.gives_only_labels for each in spec.models.values()):
            yield Problem("Every model gives labels, so `threshold` would be ignored. Remove it.", ("threshold",))
        for name, model in spec.models.items():
            threshold = spec.threshold_of(name)
            if model.form == "probabilities" and threshold is not None and not 0 <= threshold <= 1:
                message = f"The threshold {threshold:g} is no probability. Give one from 0 to 1."
                yield Problem(message, ("models", name))

    def parameters_of(self, metric: Metric) -> Sequence[Parameter]:
        return with_threshold(metric)

    def settings(self, spec: MultilabelSpec) -> dict[str, Any]:
        return {"classes": spec.classes}

    def model_settings(self, spec: MultilabelSpec, model: str) -> dict[str, Any]:
        threshold = spec.threshold_of(model)
        return {"threshold": NATURAL_THRESHOLD if threshold is None else threshold}

    def inputs(self, spec: MultilabelSpec, columns_of: ColumnLister) -> list[Input]:
        from evalflow.tasks.multilabel.tag_columns import named_columns

        return [column for each in named_columns(spec, columns_of) for column in each.inputs]

    def role_columns(
        self, spec: MultilabelSpec, table: LazyTable, columns_of: ColumnLister, known: Encoding | None
    ) -> RoleColumns:
        from evalflow.tasks.multilabel.role_columns import role_columns
        from evalflow.tasks.multilabel.tag_columns import named_columns
        from evalflow.tasks.multilabel.vocabulary import vocabulary_of

        return role_columns(vocabulary_of(spec, named_columns(spec, columns_of), table), table, known)

    def regroup(self, spec: MultilabelSpec, rows: Rows, metrics: Sequence[MetricId], scratch: Path) -> Rows:
        """Even a short list becomes a value for each tag, so the more tags, the fewer rows fit in a batch."""
        return replace(rows, width=len(rows.classes))

    def learn(self, spec: MultilabelSpec, rows: Rows) -> Encoding:
        return Encoding(rows.classes, {name: outputs.kind_of(name, spec, rows) for name in spec.models})

    def roles(self, spec: MultilabelSpec, rows: Rows, encoding: Encoding, model: str | None) -> Roles:
        assert model is not None
        return outputs.roles_of(model, spec, rows, encoding)

    def ordinary_model(self, roles: Roles, noise: Term) -> Roles:
        """Its tags are right, and its scores say nothing."""
        target = roles["target"]
        scores = apply(_for_each_tag, noise, len(roles.classes))
        thresholded = apply(np.where, target, np.inf, -np.inf)
        return roles.with_terms(
            {"score": scores, "probabilities": scores, "prediction": target, "thresholded": thresholded}
        )

    def losses(self, spec: MultilabelSpec, rows: Rows, data: RowTerms) -> list[Loss]:
        return losses.losses(data)

    def method(self, spec: MultilabelSpec, rows: Rows) -> list[str]:
        tags = counted(sum(outputs.is_known(rows)), "tag")
        return [f"The config lists {tags}." if spec.classes else f"The target has {tags}."]

    def suits_arrays(self, arrays: ArrayTraits) -> Suitability:
        return Suitability.BEST if arrays.target_has_lists else Suitability.NONE

    def diagnose(self, whole: WholeDataset[MultilabelSpec]) -> Diagnosis:
        from evalflow.tasks.multilabel.diagnostics import diagnose

        return diagnose(whole)

    def hints(self, found: "FoundColumns") -> "Hints | None":
        from evalflow.tasks.multilabel.hints import hints

        return hints(found)


def _for_each_tag(values: Array, tags: int) -> Array:
    return np.broadcast_to(values[:, None], (len(values), tags))
