"""Task `drift`: there is no target and no model, only columns to compare with the reference's."""

from collections.abc import Iterator, Sequence

from evalflow.data.catalog import Catalog
from evalflow.data.inputs import ColumnLister, Input, Opened, column_lister
from evalflow.errors import DataError, suggest
from evalflow.metrics.ids import MetricId
from evalflow.sources.table import matches
from evalflow.spec.section import Problem
from evalflow.tasks.comparing import BothDatasets, Compared
from evalflow.tasks.drift import metrics as of_columns
from evalflow.tasks.drift.keys import DriftSpec, named_by
from evalflow.tasks.task import Task


class Drift(Task[DriftSpec]):
    name = "drift"
    spec = DriftSpec
    refused_keys = (
        *Task.refused_keys,
        "target",
        "models",
        "baseline",
        "select",
        "long",
        "series",
        "max_missing",
        "cross_validation",
        "search",
        "examples",
    )
    model_forms = ()
    metrics = (of_columns,)
    default_metrics = ("drift_p", *(f"{each.name}(column=*)" for each in of_columns.KINDS_SERVED))
    has_intervals = False

    def problems(self, spec: DriftSpec) -> Iterator[Problem]:
        if not spec.reference:
            message = "The task drift needs `reference`, the dataset to compare with. Add it."
            yield Problem(message, ("reference",), is_absence=True)
        if spec.ignore and spec.columns:
            yield Problem(
                "`ignore` leaves columns out of `all`. Remove it, and list only those to compare.", ("ignore",)
            )
        of_reference = [each.name for each in of_columns.KINDS_SERVED]
        for index, gate in enumerate(spec.gates):
            if gate.against == "reference" and gate.metric.partition("(")[0].strip() in of_reference:
                yield Problem(
                    "A drift metric has no value on the reference. Use min or max.", ("gates", index, "against")
                )
        if spec.period and not spec.time:
            yield Problem("`period` cuts the column `time`. Add `time`.", ("period",), is_absence=True)

    def passed_on(self, spec: DriftSpec, metrics: Sequence[MetricId], columns_of: ColumnLister) -> list[Input]:
        """A column that today's rows lack is what the task is there to find, so only the reference must have it."""
        names = columns_of(None)
        wanted = [*(spec.columns or _all_columns(spec, columns_of)), *named_by(metrics)]
        if spec.dataset != spec.reference:
            wanted = [column for column in wanted if matches(column, names)]
            # So that a renamed column can be pointed out.
            wanted += [] if spec.columns else [each for each in _candidates(spec, names) if not matches(each, wanted)]
        clock = [Input(spec.time, "clock")] if spec.time else []
        return [*(Input(column, "any") for column in wanted), *clock]

    def open(self, spec: DriftSpec, inputs: Sequence[Input], catalog: Catalog) -> Opened:
        """A compared column may be sliced by as well. If it is absent, that too is for the gates to say."""
        if spec.dataset == spec.reference:
            return super().open(spec, inputs, catalog)
        columns_of = column_lister(spec, catalog)
        compared = spec.columns or _candidates(spec, columns_of(spec.reference))
        lost = [column for column in compared if not matches(column, [*columns_of(None), *spec.set_aside])]
        absent = [each for each in inputs if matches(each.column, lost)]
        return super().open(spec, [each for each in inputs if each not in absent], catalog).with_blank(absent)

    def compare(self, both: BothDatasets[DriftSpec]) -> Compared:
        from evalflow.tasks.drift.measuring import measure_drift

        return measure_drift(both)


def _all_columns(spec: DriftSpec, columns_of: ColumnLister) -> list[str]:
    """Those of the reference."""
    names = columns_of(spec.reference)
    if spec.dataset != spec.reference:
        known = [*names, *columns_of(None)]
        for column in spec.ignore:
            if not matches(column, known):
                raise DataError(f"`ignore` names {column!r}, which neither dataset has. {suggest(column, known)}")
    return _candidates(spec, names)


def _candidates(spec: DriftSpec, names: list[str]) -> list[str]:
    set_aside = {position for column in spec.set_aside for position in matches(column, names)}
    return [name for position, name in enumerate(names) if position not in set_aside]
