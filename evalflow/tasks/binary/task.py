"""Task `binary`: one of two classes is predicted, as a label or with a score for the positive one."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from evalflow.data.inputs import ColumnLister, Input
from evalflow.data.rows import RoleColumns, Rows
from evalflow.data.table import LazyTable
from evalflow.engine.roles import Roles
from evalflow.engine.row_terms import RowTerms
from evalflow.engine.terms import Term, apply
from evalflow.errors import listing
from evalflow.fitting.offered import fit_metrics_for
from evalflow.metrics import balance
from evalflow.metrics.definition import Metric, Parameter
from evalflow.metrics.losses import Bias, Loss
from evalflow.spec.section import Problem
from evalflow.tasks.array_traits import ArrayTraits, Suitability
from evalflow.tasks.binary import (
    binomial_tests,
    calibration_metrics,
    calibration_tests,
    columns,
    label_metrics,
    losses,
    outputs,
    probability_metrics,
    ranking_metrics,
    top_metrics,
)
from evalflow.tasks.binary.keys import MODEL_FORMS, BinarySpec, ThresholdRule
from evalflow.tasks.classification import agreement
from evalflow.tasks.classification.output_kinds import NATURAL_THRESHOLD
from evalflow.tasks.classification.scoring import with_threshold
from evalflow.tasks.diagnosis import Diagnosis, WholeDataset
from evalflow.tasks.encoding import Encoding
from evalflow.tasks.task import Task
from evalflow.tasks.tuning import Tuner

if TYPE_CHECKING:
    from evalflow.tasks.calibration import Calibrator
    from evalflow.tasks.hints import FoundColumns, Hints


class Binary(Task[BinarySpec]):
    name = "binary"
    spec = BinarySpec
    model_forms = MODEL_FORMS
    metrics = (
        agreement,
        label_metrics,
        ranking_metrics,
        top_metrics,
        probability_metrics,
        calibration_metrics,
        calibration_tests,
        *balance.OF_PROBABILITIES,
        binomial_tests,
        *fit_metrics_for(MODEL_FORMS),
    )
    default_metrics = ("roc_auc", "average_precision", "log_loss", "brier", "accuracy", "precision", "recall", "f1")
    may_lack_target = True
    has_estimates = True
    has_positives = True

    def problems(self, spec: BinarySpec) -> Iterator[Problem]:
        yield from super().problems(spec)
        for model, (rule, keys) in spec.rules.items():
            if spec.models[model].gives_only_labels:
                yield Problem(outputs.labels_cannot_follow(model), keys)
            if rule.selection_rate is None and not spec.reference:
                message = (
                    f"A threshold that is chosen by `{rule.kind}` on the evaluated rows would flatter them. Add "
                    "`reference`, a dataset to choose it on, such as a validation set."
                )
                yield Problem(message, keys, is_absence=True)

    def parameters_of(self, metric: Metric) -> Sequence[Parameter]:
        return with_threshold(metric)

    def settings(self, spec: BinarySpec) -> dict[str, Any]:
        is_default = str(spec.positive).lower() in ("1", "true")
        return {"positive": None if is_default else spec.positive}

    def model_settings(self, spec: BinarySpec, model: str) -> dict[str, Any]:
        given = spec.threshold_of(model)
        threshold = str(given).replace(" ", "") if isinstance(given, ThresholdRule) else given
        return {
            "threshold": NATURAL_THRESHOLD if threshold is None else threshold,
            "higher": "negative" if spec.score_sign(model) < 0 else None,
        }

    def own_slice_columns(self, spec: BinarySpec) -> list[str]:
        return [spec.grade] if spec.grade else []

    def inputs(self, spec: BinarySpec, columns_of: ColumnLister) -> list[Input]:
        return columns.inputs(spec, columns_of)

    def role_columns(
        self, spec: BinarySpec, table: LazyTable, columns_of: ColumnLister, known: Encoding | None
    ) -> RoleColumns:
        return columns.role_columns(spec, table, columns_of, known)

    def learn(self, spec: BinarySpec, rows: Rows) -> Encoding:
        supplied = [name for name, model in spec.models.items() if not model.is_fitted]
        return Encoding(rows.classes, {name: outputs.kind_of(name, spec, rows) for name in supplied})

    def roles(self, spec: BinarySpec, rows: Rows, encoding: Encoding, model: str | None) -> Roles:
        assert model is not None
        return outputs.roles_of(model, spec, rows, encoding)

    def tuners(self, spec: BinarySpec) -> dict[str, Tuner]:
        if not spec.rules:
            return {}
        from evalflow.tasks.binary.rules import tuner_of

        return {model: tuner_of(model, rule, keys) for model, (rule, keys) in spec.rules.items()}

    def ordinary_model(self, roles: Roles, noise: Term) -> Roles:
        """Its labels are right, and its scores do not separate the classes."""
        target = roles["target"]
        thresholded = apply(np.where, target == 1, np.inf, -np.inf)
        return roles.with_terms(
            {"score": noise, "probability": noise, "prediction": target, "thresholded": thresholded}
        )

    def losses(self, spec: BinarySpec, rows: Rows, data: RowTerms) -> list[Loss]:
        return losses.losses(data)

    def bias(self, spec: BinarySpec, data: RowTerms) -> Bias | None:
        return losses.bias(data)

    def method(self, spec: BinarySpec, rows: Rows) -> list[str]:
        sentences = [f"The positive class is {rows.classes[1]!r}."]
        if turned := [repr(model) for model in spec.models if spec.score_sign(model) < 0]:
            sentences.append(f"A high score of {listing(turned)} points to the negative class.")
        if ruled := listing(map(repr, spec.rules)):
            where = repr(spec.reference) if spec.reference else "the evaluated rows, which intervals allow for"
            sentences.append(f"The threshold of {ruled} is chosen by rule on {where}.")
        return sentences

    def calibrator(self, roles: Roles) -> "Calibrator":
        from evalflow.tasks.classification.calibration import calibrator

        return calibrator(roles)

    def diagnose(self, whole: WholeDataset[BinarySpec]) -> Diagnosis:
        from evalflow.tasks.binary.diagnostics import diagnose

        return diagnose(whole)

    def suits_arrays(self, arrays: ArrayTraits) -> Suitability:
        has_two_classes = arrays.may_be_classes and arrays.distinct_targets <= 2 and not arrays.has_many_class_scores
        return Suitability.BEST if has_two_classes else Suitability.NONE

    def hints(self, found: "FoundColumns") -> "Hints | None":
        from evalflow.tasks.binary.hints import hints

        return hints(found)
