"""An evaluation's records by slice, for the plots and tables that are drawn from them."""

import math
from collections import defaultdict
from collections.abc import Collection

from evalflow.core.columns import FOUND
from evalflow.reports.bounds import Bounds
from evalflow.reports.tables import is_of_fit, model_order
from evalflow.reports.text import shortened
from evalflow.result.records import BETWEEN_SLICES, Comparison, Evaluation, MetricInfo, MetricValue, SliceSummary

_LONGEST_MODEL = 28  # characters, where the name stands in every row

Columns = tuple[str, ...]
Values = tuple[str | None, ...]
Records = dict[tuple[str, str | None], MetricValue]  # by metric and model


class Slices:
    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation
        self.models = model_order(evaluation)
        self.short_names = shortened(evaluation.models, _LONGEST_MODEL)
        self.bounds = Bounds(evaluation, with_slices=True)
        self.summaries = defaultdict[Columns, list[SliceSummary]](list)
        for summary in evaluation.summaries:
            self.summaries[tuple(summary.columns)].append(summary)
        self.records = _by_slicing(evaluation.metrics)
        for columns in self.summaries:
            self.records[columns] = _with_every_metric(self.records[columns])
        self.overall = self.records.pop((), {}).get((), {})
        self._on_reference = _of_the_reference(evaluation)
        self.over_time = {tuple(each.columns) for each in evaluation.slicings if each.over_time}
        # The checks that concern slices, failed ones first.
        self.checks = [check for check in evaluation.gates if check.slice or check.kind in BETWEEN_SLICES]
        self.checks = [check for check in self.checks if FOUND not in check.slice]
        self.checks.sort(key=lambda check: check.status != "failed")
        self.gated = list(dict.fromkeys(check.metric for check in self.checks))

    def metrics(self, slicings: Collection[Columns]) -> list[str]:
        """The metrics that these slicings have, first those gated by slice, then those gated at all."""
        keys = (key for columns in slicings for key in next(iter(self.records[columns].values())))
        present = dict.fromkeys(metric for metric, _ in keys if metric != "rows" and not is_of_fit(metric))
        gated = [*self.gated, *(check.metric for check in self.evaluation.gates)]
        return [*dict.fromkeys([*(metric for metric in gated if metric in present), *present])]

    def count(self, columns: Columns) -> int:
        """Of the slices that were measured, whether or not the result keeps them."""
        return self.summaries[columns][0].slices if columns in self.summaries else len(self.records[columns])

    def marked(self, columns: Columns, *marks: str) -> set[Values]:
        """The slices with a check of such a status."""
        found = (dict(each) for each in self.bounds.slices_marked(*marks))
        marked = {tuple(map(each.get, columns)) for each in found if each.keys() == set(columns)}
        return marked & self.records[columns].keys()

    def on_reference(self, columns: Columns, values: Values) -> Records:
        """Empty unless a gate compared this slice with the reference's."""
        return self._on_reference.get(frozenset(zip(columns, values, strict=True)), {})

    def info(self, metric: str) -> MetricInfo:
        return self.evaluation.metric_info.get(metric) or MetricInfo("")

    def badness(self, record: Comparison | MetricValue) -> float:
        """For sorting: the higher, the worse. An undefined value comes last."""
        if record.value is None:
            return -math.inf
        return float(self.info(record.metric).badness(record.value, is_difference=isinstance(record, Comparison)))


def _by_slicing(metrics: list[MetricValue]) -> dict[Columns, dict[Values, Records]]:
    records = defaultdict[Columns, dict[Values, Records]](lambda: defaultdict(dict))
    for each in metrics:
        records[tuple(each.slice)][tuple(each.slice.values())][each.metric, each.model] = each
    return records


def _with_every_metric(slices: dict[Values, Records]) -> dict[Values, Records]:
    """A slice of which the result keeps only some metrics would leave holes in a table."""
    most = max(map(len, slices.values()), default=0)
    return {values: records for values, records in slices.items() if len(records) == most}


def _of_the_reference(evaluation: Evaluation) -> dict[frozenset[tuple[str, str | None]], Records]:
    """By slice. A measured value also stands under the id of its estimate, which is compared with it."""
    records = defaultdict[frozenset[tuple[str, str | None]], Records](dict)
    estimates = {info.estimate_of: name for name, info in evaluation.metric_info.items()}
    for each in evaluation.reference_metrics:
        for metric in each.metric, estimates.get(each.metric, each.metric):
            records[frozenset(each.slice.items())][metric, each.model] = each
    return records
