"""Checks of `long`, as far as the config alone allows. Which models the data holds is seen once it is read."""

from evalflow.core.columns import is_among
from evalflow.spec.scope import Scope
from evalflow.spec.sections import EVERY_MODEL, EvaluationSpec
from evalflow.tasks.task import AnyTask


def check_long(spec: EvaluationSpec, task: AnyTask, scope: Scope) -> None:
    if EVERY_MODEL in spec.models:
        _check_every_model(spec, scope)
    if not spec.long:
        return
    if not spec.long_models and scope.inside("models").is_intact:
        scope.report_absence(
            "No model here reads its columns from the dataset's rows. Add one, or remove this.", "long"
        )
    key = [each.column.casefold() for each in task.row_key(spec)]
    if not key:
        scope.report_absence("`long` brings the models' rows together by `id`. Add `id`.", "long")
    if spec.long.casefold() in key:
        scope.report(f"The models share a row's id, so {spec.long!r} is no part of it. Take it out.", "id")
    sliced_by = [name for slicing in spec.listed_slicings for name in slicing.names]
    sliced_by += [name for gate in spec.gates for name in gate.slices.one or ()]
    if is_among(spec.long, sliced_by):
        scope.report(f"{spec.long!r} names the models, so it cannot slice too. A gate picks them by `models`.", "long")


def _check_every_model(spec: EvaluationSpec, evaluation: Scope) -> None:
    scope = evaluation.inside("models", EVERY_MODEL)
    if not spec.long:
        if evaluation.is_intact:
            scope.report('"*" stands for the values of a column that names the models. Add `long: COLUMN`.')
    elif EVERY_MODEL not in spec.long_models:
        scope.report(
            '"*" stands for the models in the evaluation\'s own dataset, so it takes no `dataset` and no `fit`. Labels '
            "from another are looked up with `target: {column: ..., dataset: ...}`."
        )
    if spec.models[EVERY_MODEL].artifact or spec.models[EVERY_MODEL].version:
        scope.report('An `artifact` or a `version` is of one model. Name that model beside "*".')
    if EVERY_MODEL in (spec.baseline, *(name for gate in spec.gates for name in gate.models or ())):
        scope.report('"*" is no model\'s name. A gate without `models` judges all but the baseline.')
