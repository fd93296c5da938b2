"""Validates each evaluation with the keys of its task, and each model with those of its form."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from evalflow.config import shape
from evalflow.errors import listing
from evalflow.spec.models import ModelSpec, Prediction
from evalflow.spec.scope import Scope
from evalflow.spec.sections import Config, EvaluationSpec
from evalflow.spec.tree import Node

if TYPE_CHECKING:  # the scheduler reads a config's other parts, and loads no task
    from evalflow.tasks.task import AnyTask

Tasks = Mapping[str, "AnyTask"]


def validate_config(scope: Scope, tasks: Tasks) -> Config:
    """The config without its faulty parts, which are reported."""
    evaluations = {}
    for name, entry in scope.entries_of("evaluations"):
        if spec := _evaluation(entry, tasks):
            evaluations[name] = spec
        else:
            entry.remove()
    config = shape.validate(Config, scope, {"evaluations": evaluations})
    if config is None:
        scope.problems.raise_if_any()
    assert config is not None
    return config


def _evaluation(scope: Scope, tasks: Tasks) -> EvaluationSpec | None:
    named = scope.node.child("task")
    task = tasks.get(named.value) if named and isinstance(named.value, str) else None
    if task is None:
        _report_without_task(scope, tasks)
        return None
    for key in _keys(scope):
        if key in task.keys:
            continue
        if tasks_with_key := [name for name, other in tasks.items() if key in other.keys]:
            scope.inside(key).refuse(
                f"`{key}` is for {listing(tasks_with_key, most=6)}, not for {task.name}. Remove it."
            )
    models = {}
    for name, entry in scope.entries_of("models"):
        if model := _model(entry, task, tasks):
            models[name] = model
        else:
            entry.remove()
    return shape.validate(task.spec, scope, {"models": models})


def _report_without_task(scope: Scope, tasks: Tasks) -> None:
    """The keys that all tasks share can still be checked."""
    if named := scope.node.child("task"):
        scope.inside("task").refuse(shape.not_among(named.to_python(), tasks))
    of_tasks = {key for task in tasks.values() for key in task.keys} - EvaluationSpec.model_fields.keys()
    for key in of_tasks.union(["models"]).intersection(_keys(scope)):
        del scope.node.value[key]
    shape.validate(EvaluationSpec, scope)


def _model(scope: Scope, task: "AnyTask", tasks: Tasks) -> ModelSpec | None:
    node = scope.node
    if not isinstance(node.value, dict):  # `name: column`
        short_for = next((form for form in task.model_forms if not form.is_fitted), Prediction)
        if not isinstance(node.value, str):
            scope.report(f"Expected a name or some text, found {shape.describe(node.to_python())}.")
            return None
        return _short_form(scope, short_for, task)

    all_forms = _forms_to_consider(_keys(scope), task, tasks)
    for key in _keys(scope):
        if not any(key in form.model_fields for form in all_forms):
            scope.inside(key).refuse(shape.unknown_key(key, _keys_of(task.model_forms)))
    form = _form_of(scope, task, all_forms)
    if form is None:
        return None
    for key in _keys(scope):
        if key not in form.model_fields:
            scope.inside(key).refuse(_foreign_key(key, form, task, tasks))
    return shape.validate(form, scope)


def _forms_to_consider(keys: list[str], task: "AnyTask", tasks: Tasks) -> list[type[ModelSpec]]:
    """Other tasks' forms only serve to explain a fault. So they are not loaded if one of its own has all the keys."""
    for form in task.model_forms:
        if form.form in keys and set(keys) <= form.model_fields.keys():
            return list(task.model_forms)
    return [form for each in tasks.values() for form in each.model_forms]


def _short_form(scope: Scope, form: type[ModelSpec], task: "AnyTask") -> ModelSpec | None:
    if form not in task.model_forms:
        scope.report(_misfit(form.form, task))
        return None
    column = scope.node.value
    scope.node.value = {form.form: Node(column, scope.node.place)}
    if not column:
        scope.report("Expected a name or some text, found nothing.")
        return None
    return shape.validate(form, scope)


def _form_of(scope: Scope, task: "AnyTask", all_forms: list[type[ModelSpec]]) -> type[ModelSpec] | None:
    """The form that the model's keys mark, or None after reporting why there is none."""
    known = list(dict.fromkeys(form.form for form in all_forms))
    marks = [key for key in _keys(scope) if any(key == form.partition(":")[0] for form in known)]
    for form in task.model_forms:  # one form's mark may be an ordinary key of another, as `prediction` beside quantiles
        if form.form in marks:
            marks = [key for key in marks if key == form.form or key not in form.model_fields]
    if not marks and (unmarked := [form for form in task.model_forms if form.needs_no_mark()]):
        return unmarked[0]
    if not marks:
        scope.report_absence(f"Say what the model is, with one of {_choices(task)}.")
        return None
    if len(marks) > 1:
        scope.report(f"A model has `{marks[0]}` or `{marks[1]}`, not both. Keep one.", marks[1])
        return None
    (mark,) = marks
    value = scope.inside(mark).node.to_python()
    written = mark if mark in known else f"{mark}: {value}"
    if written not in known:
        values = [form.partition(": ")[2] for form in known if form.startswith(f"{mark}: ")]
        scope.report(shape.not_among(value, values), mark)
        return None
    marked = next((form for form in task.model_forms if form.form == written), None)
    if marked is None:
        scope.report(_misfit(written, task), mark)
    return marked


def _foreign_key(key: str, form: type[ModelSpec], task: "AnyTask", tasks: Tasks) -> str:
    tasks_with_key = [
        name
        for name, other in tasks.items()
        if any(each.form == form.form and key in each.model_fields for each in other.model_forms)
    ]
    if tasks_with_key:
        return f"`{key}` is for {listing(tasks_with_key)}, not for {task.name}. Remove it."
    return f"`{key}` does not go with `{form.form}`. Remove it."


def _misfit(form: str, task: "AnyTask") -> str:
    return f"`{form}` does not fit the task {task.name}. Use one of {_choices(task)}."


def _choices(task: "AnyTask") -> str:
    return ", ".join(f"`{form.form}`" for form in task.model_forms)


def _keys(scope: Scope) -> list[str]:
    return list(scope.node.value) if isinstance(scope.node.value, dict) else []


def _keys_of(forms: Iterable[type[ModelSpec]]) -> list[str]:
    return [key for form in forms for key in form.model_fields]
