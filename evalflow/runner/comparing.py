"""`evalflow.compare`: one evaluation of arrays, with no config to write."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from evalflow.errors import ConfigError, DataError
from evalflow.metrics.ids import split_id
from evalflow.plugins.registry import Registry
from evalflow.reports.result import Result
from evalflow.runner.arrays import ArrayTable, is_array
from evalflow.runner.run import run
from evalflow.spec.forms import listed
from evalflow.tasks.array_traits import ArrayTraits

_KEYS_OF_COLUMNS = ("weight", "frequency", "exposure", "id", "cluster", "time", "series", "query", "cutoff")


def compare(
    y: Any,
    models: Mapping[str, Any],
    *,
    data: Any = None,
    output: str | os.PathLike[str] | None = None,
    plugins: str | Sequence[str] = (),
    **keys: Any,
) -> Result:
    """Evaluate each model's predictions of `y`. Of several models, the first is the baseline.

    `y` and the predictions are arrays, series or lists, matched by position. `data` is a table of further columns, for
    `slices` and the like; its columns may also be named in place of arrays. Other keywords are an evaluation's keys.
    For a task without a target, `y` is None.
    """
    if not isinstance(models, Mapping) or not models:
        raise ConfigError('`models` maps names to predictions. Write {"old": old_scores, "new": new_scores}.')
    for key in ("target", "dataset"):
        if key in keys:
            raise ConfigError(f"compare takes no `{key}`: give the true values first, and other columns as `data`.")
    table = ArrayTable(data)
    if y is None and "task" not in keys:
        raise ConfigError('Without `y`, name the task, as in task="scores", scores={"correct": "higher"}.')
    target = pl.Series("y") if y is None else table.column("y", y)
    outputs = {str(name): _outputs(str(name), given, table) for name, given in models.items()}
    for key in _KEYS_OF_COLUMNS:
        if is_array(keys.get(key)):
            keys[key] = table.column(key, keys[key]).name

    columns = [each for of_model in outputs.values() for each in of_model.values() if isinstance(each, pl.Series)]
    task = keys.get("task") or _task_for(target, columns, _metrics_named(keys), Registry(listed(plugins)))
    evaluation = {
        "task": task,
        "target": None if y is None else target.name,
        "models": {name: _model(name, of_model, target, table) for name, of_model in outputs.items()},
        "baseline": next(iter(outputs)) if len(outputs) > 1 else None,
        **keys,
    }
    if _is_matrix(target):
        evaluation["target"] = table.column_for_each_tag(target, target)
    evaluation = {key: value for key, value in evaluation.items() if value is not None}
    config = {"name": "comparison", "plugins": listed(plugins), "evaluations": {"comparison": evaluation}}
    return run(config, data={"data": table.frame()}, output=output)


def _outputs(model: str, given: Any, table: ArrayTable) -> dict[str | None, Any]:
    """The keys of a model's form, with columns in place of arrays. None stands for the task's usual form."""
    if not isinstance(given, Mapping):
        return {None: table.column(model, given)}

    def with_columns(name: str, value: Any) -> Any:
        if isinstance(value, Mapping):  # as of `quantiles`
            return {key: table.column(f"{name} {key}", each).name for key, each in value.items()}
        return table.column(name, value) if is_array(value) else value

    return {key: value if key == "classes" else with_columns(f"{model} {key}", value) for key, value in given.items()}


def _model(name: str, outputs: dict[str | None, Any], target: pl.Series, table: ArrayTable) -> str | dict[Any, Any]:
    if (bare := outputs.get(None)) is not None:
        if not bare.dtype.is_nested():
            return str(bare.name)
        outputs = {"label" if target.dtype.is_nested() and not _has_fractions(bare) else "probabilities": bare}
    form = {key: value.name if isinstance(value, pl.Series) else value for key, value in outputs.items()}
    for key, value in outputs.items():
        if key == "classes":
            form[key] = list(map(str, value))
        elif isinstance(value, pl.Series) and _is_matrix(value) and _is_matrix(target):
            form[key] = table.column_for_each_tag(value, target)
        elif isinstance(value, pl.Series) and _is_matrix(value) and "classes" not in outputs:
            form["classes"] = _classes(name, value, target, table.headers.get(value.name))
    return form


def _is_matrix(column: pl.Series) -> bool:
    return column.dtype == pl.Array


def _classes(model: str, matrix: pl.Series, target: pl.Series, header: list[str] | None) -> list[str]:
    """A frame's columns may name their classes. Otherwise they are in the sorted order that scikit-learn uses."""
    labels = target.drop_nulls().drop_nans().unique()
    classes = list(map(str, (labels if labels.dtype.is_numeric() else labels.cast(pl.String)).sort()))
    if header and set(classes) <= set(header):
        return header
    width = len(matrix[0])
    if header or width != len(classes):
        has = f"the columns {', '.join(header[:5])}" if header else f"{width:,} columns"
        raise DataError(
            f"{model!r} has {has}, and y has {len(classes):,} classes, so which is which cannot be told. Write "
            '{"probabilities": matrix, "classes": estimator.classes_}.'
        )
    return classes


def _metrics_named(keys: Mapping[str, Any]) -> list[str]:
    gates = [gate for gate in listed(keys.get("gates", [])) if isinstance(gate, Mapping)]
    ids = [*listed(keys.get("metrics", [])), *(gate.get("metric") for gate in gates), keys.get("select")]
    return [split_id(each)[0] for each in ids if isinstance(each, str)]


def _task_for(target: pl.Series, predictions: list[pl.Series], metrics: list[str], registry: Registry) -> str:
    """Of the tasks that the values allow, the likeliest that has all the metrics. Those mean the same in each."""
    traits = _traits_of(target, predictions)
    suitability = {name: task.suits_arrays(traits) for name, task in registry.tasks.items()}
    allowed = sorted((name for name in suitability if suitability[name]), key=lambda name: -suitability[name])

    def has_the_metrics(task: str) -> bool:
        return set(metrics) <= {metric.name for metric in registry.for_task(task)}

    return next(filter(has_the_metrics, allowed), allowed[0])


def _traits_of(target: pl.Series, predictions: list[pl.Series]) -> ArrayTraits:
    if target.dtype.is_nested():
        return ArrayTraits(target_has_lists=True)
    return ArrayTraits(
        target_is_numeric=target.dtype.is_numeric(),
        target_has_fractions=_has_fractions(target),
        distinct_targets=target.drop_nulls().drop_nans().n_unique(),
        predictions_have_fractions=any(map(_has_fractions, predictions)),
        has_many_class_scores=any(_is_matrix(each) and len(each[0]) > 2 for each in predictions),
    )


def _has_fractions(column: pl.Series) -> bool:
    values = column.explode() if column.dtype.is_nested() else column
    return values.dtype.is_float() and bool((values.drop_nans() % 1 != 0).any())
