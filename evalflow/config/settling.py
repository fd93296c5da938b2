"""Spells out what a config leaves unsaid, so that the rest of the program sees one form. Each step makes a copy."""

from typing import TYPE_CHECKING

from evalflow.spec.sections import EVERY_MODEL, Config, EvaluationSpec

if TYPE_CHECKING:
    from evalflow.plugins.registry import Registry


def with_datasets_named(config: Config) -> Config:
    evaluations = {name: _with_datasets_named(spec, config) for name, spec in config.evaluations.items()}
    return config.model_copy(update={"evaluations": evaluations})


def _with_datasets_named(spec: EvaluationSpec, config: Config) -> EvaluationSpec:
    dataset = spec.dataset
    candidates = [name for name in config.datasets if name != spec.reference]
    if not dataset and len(candidates) == 1:
        dataset = candidates[0]
    if not dataset and spec.models and all(model.joined_dataset for model in spec.models.values()):
        # There is no other that it could be than the labels'. Without labels, the baseline's says which rows there are.
        leading = spec.models.get(spec.baseline or "") or next(iter(spec.models.values()))
        dataset = (spec.target.dataset if spec.target else leading.joined_dataset) or ""
    models = {
        name: model.model_copy(update={"dataset": None}) if model.joined_dataset == dataset else model
        for name, model in spec.models.items()
    }
    target = spec.target
    if target and target.dataset and not target.key:
        target = target.model_copy(update={"key": spec.id})
    spec = spec.model_copy(update={"dataset": dataset, "models": models, "target": target})
    # Models that are only mentioned are checked like any other, and looked for in the data. `*` stays, for the rest.
    mentioned = filter(None, [spec.baseline, *(name for gate in spec.gates for name in gate.models or ())])
    return spec.with_every_model([*mentioned, EVERY_MODEL])


def with_metrics_spelled(config: Config, registry: "Registry") -> Config:
    """Every metric's id in its one spelling. The ids must have been checked."""
    evaluations = {name: _with_metrics_spelled(spec, registry) for name, spec in config.evaluations.items()}
    return config.model_copy(update={"evaluations": evaluations})


def _with_metrics_spelled(spec: EvaluationSpec, registry: "Registry") -> EvaluationSpec:
    def spelled(text: str) -> str:
        return str(registry.resolve(text, spec.task))

    metrics = None if spec.metrics is None else list(dict.fromkeys(map(spelled, spec.metrics)))
    gates = [gate.model_copy(update={"metric": spelled(gate.metric)}) for gate in spec.gates]
    select = spec.select and spelled(spec.select)
    return spec.model_copy(update={"metrics": metrics, "gates": gates, "select": select})
