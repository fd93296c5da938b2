"""What an evaluation's config asks for, before any row is read: its task, metrics and slicings."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

from evalflow.data.slices import as_declared
from evalflow.data.slicing import WHOLE
from evalflow.errors import ConfigError
from evalflow.metrics.general import age_days
from evalflow.metrics.ids import MetricId
from evalflow.metrics.needs import reads_target
from evalflow.plugins.registry import Registry
from evalflow.spec.sections import EvaluationSpec, GateSpec, SliceColumn, SlicingSpec
from evalflow.tasks.task import AnyTask

# Is told the step that is under way, and the share of it that is done, if that is known.
Progress = Callable[[str, float | None], None]


@dataclass(frozen=True)
class EvaluationPlan:
    name: str
    spec: EvaluationSpec
    registry: Registry
    progress: Progress = lambda _step, _share_done: None
    run_date: date = field(default_factory=date.today)

    @property
    def task(self) -> AnyTask:
        return self.registry.tasks[self.spec.task]

    @property
    def is_reference(self) -> bool:
        """Whether this is the plan for the reference dataset; see `plan_for_reference`."""
        return self.spec.dataset == self.spec.reference

    @property
    def models(self) -> list[str | None]:
        """None stands for the data itself, in a task that has no models."""
        return [*self.spec.models] or [None]

    @cached_property
    def metrics(self) -> dict[MetricId, bool]:
        """Each metric, and whether the config names it. A `*` is not yet expanded."""
        defaults = self.task.default_metrics_of(self.spec) if self.spec.metrics is None else ()
        named = self.spec.named_metrics
        asked = {self.registry.resolve_for(text, self.spec): text in named for text in (*defaults, *named)}
        for tuner in self.task.tuners(self.spec).values():
            for text in (tuner.metric, tuner.recorded_as):
                asked.setdefault(self.registry.resolve_for(text, self.spec), False)
        estimates = {each.measured: each for each in asked if each.metric.estimate_of}
        metrics = {}
        for measured in (each.measured for each in asked):  # once labels come, it stands before its estimate
            metrics[measured] = asked.get(measured, False)
            if measured in estimates:
                metrics[estimates[measured]] = True
        return metrics

    @property
    def estimated(self) -> list[MetricId]:
        return [each for each in self.metrics if each.metric.estimate_of]

    def needs_no_target(self, metric: MetricId) -> bool:
        return reads_target(metric, self.task.settings(self.spec)) is False

    @property
    def expects_unlabelled_rows(self) -> bool:
        """Otherwise a row that lacks its target is a gap in a test set, and is dropped for every metric alike."""
        return bool(self.spec.reference) or self.spec.target is None

    def takes_unlabelled_rows(self, metric: MetricId) -> bool:
        """Where only some rows have a target. The age of a file never depends on which of its rows have one."""
        return metric.metric is age_days or (self.expects_unlabelled_rows and self.needs_no_target(metric))

    def excuses_blank_targets(self, share: float) -> bool:
        """Whether the metrics show that the config expects this share of rows to have no target yet."""
        if share < 1 and not self.expects_unlabelled_rows:
            return False
        label_free = [each for each in self.metrics if self.needs_no_target(each)]
        expects_none = self.spec.target is None or (self.estimated and not self.is_reference)
        if expects_none or len(label_free) == len(self.metrics):
            return True
        named = [each for each, is_named in self.metrics.items() if is_named]
        # A count of the rows, or their age, does not show that the model is to be judged without labels.
        judges_model = any(each.metric.uses != "nothing" and each in named for each in label_free)
        if share < 1:
            return judges_model and all(each in label_free for each in named)
        return judges_model or (bool(label_free) and self.spec.max_missing.target == 1)

    def metric_of(self, gate: GateSpec) -> MetricId:
        return self.registry.resolve_for(gate.metric, self.spec)

    def models_of(self, gate: GateSpec) -> list[str | None]:
        """Those that the gate judges."""
        return [*self.spec.judged_by(gate)] if self.spec.models else [None]

    def slicings_of(self, gate: GateSpec) -> list[SlicingSpec]:
        if gate.slices.all:
            return distinct([WHOLE, *self.spec.slices])
        if gate.slices.one:
            return [as_declared([SliceColumn(column=column) for column in gate.slices.one], self.spec)]
        return distinct([as_declared(each.columns, self.spec) for each in gate.slices.slicings]) or [WHOLE]

    @cached_property
    def slicings(self) -> list[SlicingSpec]:
        """The whole dataset, then those that the evaluation, a gate or the task names."""
        gated = [slicing for gate in self.spec.gates for slicing in self.slicings_of(gate)]
        return distinct([WHOLE, *self.spec.slices, *gated, *self.own_slicings.values()])

    @property
    def own_slicings(self) -> dict[str, SlicingSpec]:
        """Those that the task's own keys call for, by column."""
        columns = self.task.own_slice_columns(self.spec)
        return {column: as_declared([SliceColumn(column=column)], self.spec) for column in columns}

    @cached_property
    def by_series(self) -> SlicingSpec:
        """Never with bins or periods, which would join several series into one."""
        parts = [SliceColumn(column=column) for column in self.spec.series]
        if not parts:
            return WHOLE
        declared = as_declared(parts, self.spec)  # for its order of columns
        return SlicingSpec(columns=parts) if any(part.cuts for part in declared.columns) else declared

    @property
    def needing_all_rows(self) -> list[str]:
        """In words, the models and metrics that need all rows in one place."""
        models = [f"the fitted model {name!r}" for name, model in self.spec.models.items() if model.is_fitted]
        return models + [f"the metric {each}" for each in self.metrics if each.metric.needs_all_rows]

    def refuse_on_cluster(self) -> None:
        if reasons := self.needing_all_rows:
            raise ConfigError(
                f"A cluster cannot serve {reasons[0]}, which needs all rows in one place. Run without a scheduler."
            )


def distinct(specs: list[SlicingSpec]) -> list[SlicingSpec]:
    return [each for index, each in enumerate(specs) if each not in specs[:index]]
