"""Checks of gates. A gate that could never fail, or could not keep its promise, is refused before any data is read."""

import math

from evalflow.config.model_checks import check_applicable, lacks, resolve_metric
from evalflow.config.reference_checks import check_against_reference
from evalflow.config.slice_checks import check_slicings
from evalflow.errors import listing
from evalflow.metrics.definition import Metric
from evalflow.metrics.ids import MetricId
from evalflow.plugins.registry import Registry
from evalflow.result.records import BETWEEN_SLICES, CHANGES
from evalflow.spec.scope import Scope
from evalflow.spec.sections import Config, EvaluationSpec, GateSpec

_BOUNDS = ("min", "max", *CHANGES, *BETWEEN_SLICES)


def check_gates(spec: EvaluationSpec, config: Config, registry: Registry, evaluation: Scope) -> None:
    names: set[str | None] = set()
    for index, gate in enumerate(spec.gates):
        scope = evaluation.inside("gates", index)
        if gate.name and gate.name in names:
            scope.report(f"Another gate is named {gate.name!r}. Give each its own name.", "name")
        names.add(gate.name)
        _check_bounds(gate, scope)
        _check_comparison(gate, spec, config, scope, evaluation)
        _check_slices(gate, spec, scope, evaluation)
        _check_positives(gate, spec, registry, scope)
        judged = _judged_models(gate, spec, scope, evaluation)
        _check_not_the_target(gate, spec, judged, scope)
        if metric_id := resolve_metric(gate.metric, spec, registry, scope.inside("metric")):
            _check_metric(gate, metric_id, spec, judged, scope)
            check_applicable(metric_id, spec, registry, judged, scope.inside("metric"))


def _check_metric(gate: GateSpec, metric_id: MetricId, spec: EvaluationSpec, judged: list[str], scope: Scope) -> None:
    metric = metric_id.metric
    _check_comparable(gate, str(metric_id), spec, judged, scope)
    check_against_reference(gate, metric_id, spec, scope)
    if metric.estimate_of and gate.slices.found:
        scope.report(f"Slices are found by their labels, so judge them by {metric_id.measured}.", "metric")
    _check_range(gate, metric, scope)
    _check_mode(gate, spec, metric, scope)
    if metric.aims_at_level and not metric_id.level:
        _check_levels(gate, spec, judged, scope)
    if metric.uses == "fit" and _has_slices(gate, spec):
        scope.report(f"{gate.metric} has a value for the whole dataset only. Remove `slices`.", "slices")
    for name in judged:
        if need := lacks(spec.models[name], metric):
            scope.report(
                f"{name} cannot be judged by {gate.metric}, which needs {need}. "
                "Use another metric, or list the gate's `models`.",
                "metric",
            )


def _given(gate: GateSpec, keys: tuple[str, ...]) -> list[str]:
    return [key for key in keys if getattr(gate, key) is not None]


def _check_bounds(gate: GateSpec, scope: Scope) -> None:
    if not _given(gate, _BOUNDS):
        scope.report_absence(f"This gate has no bound. Add one of {', '.join(_BOUNDS)}.")
    if gate.min is not None and gate.max is not None and gate.min > gate.max:
        scope.report(f"min {gate.min:g} is above max {gate.max:g}, so no value could pass. Swap them.", "min")
    if gate.max_degradation and gate.max_degradation.amount < 0:
        scope.report(
            "max_degradation is how much worse the model may be, in either direction of metric, so it is not "
            "negative. To require a gain, use min_improvement.",
            "max_degradation",
        )


def _check_comparison(gate: GateSpec, spec: EvaluationSpec, config: Config, scope: Scope, evaluation: Scope) -> None:
    relative = _given(gate, CHANGES)
    if relative and not (spec.baseline or gate.against) and evaluation.is_intact:
        scope.report_absence(
            f"{relative[0]} needs something to compare with. Add `baseline` to the evaluation, or `against` here.",
            relative[0],
        )
    if gate.against and not relative:
        scope.report_absence("`against` needs max_degradation or min_improvement. Add one.", "against")
    if gate.earlier_run and not config.history and not scope.root.damaged:
        scope.report("`against` compares with an earlier run. Add `history: FILE` at the top level.", "against")


def _check_slices(gate: GateSpec, spec: EvaluationSpec, scope: Scope, evaluation: Scope) -> None:
    check_slicings(gate.slices.slicings, scope.inside("slices"))
    is_intact = scope.is_intact and evaluation.is_intact and evaluation.inside("slices").is_intact
    has_slicings = gate.slices.slicings or (gate.slices.all and (spec.slices or _has_own_slices(spec)))
    for key in _given(gate, BETWEEN_SLICES):
        if not (has_slicings or gate.slices.found) and is_intact and scope.inside("slices").is_intact:
            scope.report(f"{key} compares the slices of a slicing. Add `slices: [column]` to the gate.", key)
    if gate.min_ratio == 0:
        scope.report("This gate could never fail. Give a share above 0, such as 0.8.", "min_ratio")
    if gate.relative_to is not None:
        _check_relative_to(gate, spec, scope.inside("relative_to"))
    if gate.max_failed_share == 1:
        scope.report("This gate could never fail. Lower the share, or use `severity: warn`.", "max_failed_share")


def _check_relative_to(gate: GateSpec, spec: EvaluationSpec, scope: Scope) -> None:
    if not _given(gate, BETWEEN_SLICES):
        scope.report("`relative_to` goes with min_ratio or max_gap. Add one, or remove it.")
    slicings = spec.slices if gate.slices.all else gate.slices.slicings
    columns = dict.fromkeys(name for slicing in slicings for name in slicing.names)
    named = gate.relative_to
    names_each = named.keys() == columns.keys() if isinstance(named, dict) else len(columns) == 1
    if columns and not names_each:
        example = ", ".join(f"{column}: ..." for column in columns)
        scope.report(f"Give a value for each column that this gate slices by, and no other: {{{example}}}.")


def _check_positives(gate: GateSpec, spec: EvaluationSpec, registry: Registry, scope: Scope) -> None:
    if gate.min_positives and not registry.tasks[spec.task].has_positives:
        tasks_with_positives = [name for name, task in registry.tasks.items() if task.has_positives]
        scope.report(
            f"min_positives is for {listing(tasks_with_positives)}, not for {spec.task}. Use min_rows.", "min_positives"
        )


def _has_slices(gate: GateSpec, spec: EvaluationSpec) -> bool:
    return bool(gate.slices.one or gate.slices.found or gate.slices.slicings or (gate.slices.all and spec.slices))


def _has_own_slices(spec: EvaluationSpec) -> bool:
    """Series and folds are slices without being declared."""
    return bool(spec.series) or spec.fits_models


def _judged_models(gate: GateSpec, spec: EvaluationSpec, scope: Scope, evaluation: Scope) -> list[str]:
    """The models whose values the gate reads."""
    models = evaluation.inside("models")
    for index, name in enumerate(gate.models or []):
        scope.inside("models", index).refer(name, spec.models, "model", models)
    chosen = spec.judged_by(gate)
    if not chosen and (spec.models or gate.models is not None) and models.is_intact:
        scope.report_absence(
            "This gate applies to no model, since the baseline is not judged unless it is named. "
            "Add a candidate, or list `models`.",
            "models",
        )
    if _given(gate, CHANGES) and not gate.against and spec.baseline:
        if spec.baseline in chosen:
            scope.report(f"The baseline {spec.baseline} cannot be compared with itself. Leave it out.", "models")
        chosen = [*chosen, spec.baseline]
    return [name for name in chosen if name in spec.models]


def _check_comparable(gate: GateSpec, metric: str, spec: EvaluationSpec, judged: list[str], scope: Scope) -> None:
    """A likelihood of less data is higher, so such a model would pass against the baseline on no merit."""
    baseline = spec.models.get(spec.baseline or "")
    if baseline is None or gate.against or not _given(gate, CHANGES):
        return
    for name in judged:
        if why := spec.models[name].why_incomparable(metric, baseline):
            scope.report(f"{metric} of {name!r} cannot be compared with the baseline's: {why}")


def _check_not_the_target(gate: GateSpec, spec: EvaluationSpec, judged: list[str], scope: Scope) -> None:
    """A perfect baseline is only hard to beat. A perfect candidate would pass every gate."""
    if spec.target is None:
        return
    for name in judged:
        model = spec.models[name]
        column = next(iter(model.columns.values()), "")
        is_target = column.casefold() == spec.target.column.casefold()
        is_candidate = name != spec.baseline or name in (gate.models or ())
        is_same_dataset = (model.joined_dataset or spec.dataset) == (spec.target.dataset or spec.dataset)
        if is_target and is_candidate and is_same_dataset:
            scope.report(f"{name} names the target's own column {column!r}, so it cannot fail. Name its predictions.")


def _span(low: float, high: float) -> str:
    if math.isfinite(high - low):
        return f"{low:g} to {high:g}"
    return f"{low:g} or more" if low > -math.inf else f"{high:g} or less"


def _check_range(gate: GateSpec, metric: Metric, scope: Scope) -> None:
    low, high = metric.range
    span = _span(low, high)
    for key in _given(gate, ("min", "max")):
        bound = getattr(gate, key)
        if not low <= bound <= high:
            hint = f"Did you mean {bound / 100:g}?" if high == 1 and 1 < bound <= 100 else "Choose a bound within that."
            scope.report(f"{bound:g} is outside the range of {metric.name}, which is {span}. {hint}", key)
    changes = {key: getattr(gate, key).amount for key in _given(gate, CHANGES) if not getattr(gate, key).relative}
    for key, amount in (changes | {"max_gap": gate.max_gap or 0}).items():
        if abs(amount) > high - low:
            hint = f"{amount / 100:g}" if key == "max_gap" else f"{amount / 100:g} or {amount:g}%"
            scope.report(f"{metric.name} is {span}, so it cannot differ by {amount:g}. Did you mean {hint}?", key)
    for key in _given(gate, CHANGES):
        # The reference says what is usual, so a move either way is a degradation.
        if not metric.has_direction and (gate.against, key) != ("reference", "max_degradation"):
            scope.report(f"{metric.name} has no good direction, so {key} has no meaning. Use min or max.", key)


def _check_levels(gate: GateSpec, spec: EvaluationSpec, judged: list[str], scope: Scope) -> None:
    """More coverage is not better: an interval that holds everything says nothing."""
    unknown = [name for name in judged if spec.models[name].nominal_level(spec.intervals.confidence) is None]
    if unknown and (relative := _given(gate, CHANGES)):
        scope.report(
            f"{gate.metric} is better the nearer it is to the interval's nominal level, which is not given for "
            f"{listing(unknown)}. Add `level`, such as 0.8, to the id or beside `lower`; or use min and max.",
            relative[0],
        )


def _check_mode(gate: GateSpec, spec: EvaluationSpec, metric: Metric, scope: Scope) -> None:
    obstacles = {
        "this evaluation has `intervals: false`": not spec.intervals.enabled,
        f"{metric.name} has none": not metric.interval,
        f"{metric.name} is biased in small samples, so its interval proves nothing": metric.biased,
    }
    obstacle = next((text for text, applies in obstacles.items() if applies), None)
    if gate.mode != "point" and obstacle:
        scope.report(f"`{gate.mode}` judges an interval, and {obstacle}. Use `mode: point`.", "mode")
    elif gate.mode == "strict" and metric.estimate_of:
        scope.report(
            f"`strict` asks for proof, and {metric.name} is an estimate, which is never proof: it cannot see a change "
            "in what the scores mean. Use `mode: point` or `lenient`.",
            "mode",
        )
