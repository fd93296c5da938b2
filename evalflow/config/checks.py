"""Checks that a config's parts fit together."""

from collections.abc import Collection
from dataclasses import replace

from evalflow.config.gate_checks import check_gates
from evalflow.config.long_checks import check_long
from evalflow.config.model_checks import check_models, resolve_metric
from evalflow.config.reference_checks import check_reference, check_without_target
from evalflow.config.search_checks import check_search
from evalflow.config.selection_checks import check_selection
from evalflow.config.slice_checks import check_slicings
from evalflow.errors import listing, suggest
from evalflow.plugins.registry import Registry
from evalflow.spec.scope import Scope
from evalflow.spec.sections import Config, DatasetSpec, EvaluationSpec
from evalflow.tasks.task import AnyTask

_FOLD_KEYS = ("folds", "repeats", "seed")


def check_config(config: Config, registry: Registry, scope: Scope, *, supplied: Collection[str]) -> None:
    """`supplied` are the datasets that come from the command line or from Python."""
    if not config.evaluations and scope.is_intact:
        scope.inside("evaluations").report_absence("There is nothing to evaluate. Add an entry under `evaluations`.")
    for name, dataset in config.datasets.items():
        if name not in supplied:
            _check_dataset(dataset, scope.inside("datasets", name))
    for name, spec in config.evaluations.items():
        _check_evaluation(spec, config, registry, scope.inside("evaluations", name))
    for index, notice in enumerate(config.notify):
        if "://" not in notice.url:
            scope.report("Expected a URL such as slack://... or mailto://...", "notify", index, "url")
        if notice.when == "changed" and not config.history and not config.schedule:
            scope.report_absence("`changed` needs the last verdict. Add `history: FILE`.", "notify", index, "when")
    # A misspelt name would leave the config's own file to be judged in place of the one that was meant.
    used = {name for spec in config.evaluations.values() for name in spec.datasets_named.values()}
    for name in supplied:
        if name not in used and scope.inside("evaluations").is_intact:
            others = [other for other in config.datasets if other != name]
            scope.report(f"The dataset {name!r} was given, but no evaluation uses it. {suggest(name, others)}")


def _check_dataset(dataset: DatasetSpec, scope: Scope) -> None:
    if dataset.path and dataset.database:
        scope.report("A dataset has a `path` or a `database`, not both. Remove one.", "database")
    elif not dataset.path and not dataset.database:
        scope.report_absence("Say where the data is: give `path`, or `database` and `query`.")
    elif dataset.database and not dataset.query:
        scope.report_absence("A `database` needs a `query`. Add one.", "database")
    elif dataset.path and (dataset.query or dataset.parameters):
        scope.report("A `query` needs a `database`. To choose rows of a file, use `filter`.", "query")


def _check_evaluation(spec: EvaluationSpec, config: Config, registry: Registry, scope: Scope) -> None:
    task = registry.tasks[spec.task]
    scope.report_all(task.problems(spec))
    if not 0.5 <= spec.intervals.confidence < 1:
        scope.report("Expected a level from 0.5 to below 1, such as 0.95.", "intervals", "confidence")
    _check_references(spec, config, scope)
    check_reference(spec, scope)
    check_without_target(spec, registry, scope)
    _check_cross_validation(spec, task, scope.inside("cross_validation"))
    check_models(spec, task, scope)
    check_long(spec, task, scope)
    check_slicings(spec.slices, scope.inside("slices"))
    for index, text in enumerate(spec.metrics or ()):
        resolve_metric(text, spec, registry, scope.inside("metrics", index))
    for tuner in task.tuners(spec).values():
        if metric_id := resolve_metric(tuner.metric, spec, registry, scope.inside(*tuner.keys)):
            with scope.catching(*tuner.keys):
                tuner.check(metric_id.metric)
    check_gates(spec, config, registry, scope)
    check_search(spec, task, scope)
    check_selection(spec, registry, scope)


def _check_references(spec: EvaluationSpec, config: Config, scope: Scope) -> None:
    datasets = replace(scope, path=("datasets",))
    if not spec.dataset and datasets.is_intact and not scope.root.damaged:
        scope.report_absence(
            f"Say which dataset to evaluate: add `dataset`, one of {listing(config.datasets)}."
            if config.datasets
            else "There is no dataset. Add one under `datasets`."
        )
    for keys, name in spec.datasets_named.items():
        scope.inside(*keys).refer(name, config.datasets, "dataset", datasets)
    scope.inside("baseline").refer(spec.baseline, spec.models, "model", scope.inside("models"))
    for name, model in spec.models.items():
        if model.joined_dataset and not spec.id:
            scope.report_absence("A model from another dataset is joined on `id`. Add `id`.", "models", name, "dataset")
    if spec.target and spec.target.key and not spec.target.dataset:
        scope.inside("target").report_absence("`key` looks the target up in another `dataset`. Name that.", "key")
    if spec.target and spec.target.dataset and not spec.target.key and scope.is_intact:
        scope.inside("target").report_absence("Say which column(s) to look the target up by: add `key`.")


def _check_cross_validation(spec: EvaluationSpec, task: AnyTask, scope: Scope) -> None:
    given = spec.cross_validation.model_fields_set - {"enabled"}
    ways: list[str] = [key for key in ("column", "train") if key in given]
    ways += [key for key in _FOLD_KEYS if key in given][:1]  # these together describe one way: random folds
    if len(ways) > 1:
        scope.report(f"`{ways[0]}` and `{ways[1]}` are two ways to split the rows. Keep one.", ways[1])
    if spec.cross_validation.train == spec.dataset:
        scope.report("This is the dataset that is scored. Name another, or write `cross_validation: false`.", "train")
    if spec.fits_models and spec.cross_validation.repeats > 1 and (spec.time or task.is_ordered):
        scope.report("Folds that go forward in time are always the same. Remove `repeats`.")
    if given and not spec.fits_models and replace(scope, path=(*scope.path[:-1], "models")).is_intact:
        scope.report("No model is fitted here, so there is nothing to cross-validate. Remove this.")
