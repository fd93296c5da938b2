"""The gates' bounds on the scale of each printed number, so that no table rounds a near miss onto its bound."""

from collections import defaultdict

from evalflow.core.wording import nearest
from evalflow.result.records import BETWEEN_SLICES, Comparison, Evaluation, MetricValue, Verdict


class Bounds:
    def __init__(self, evaluation: Evaluation) -> None:
        self._info = evaluation.metric_info
        self._checks = defaultdict[tuple[object, ...], list[Verdict]](list)
        for check in evaluation.gates:
            self._checks[check.metric, check.model, *check.slice.items()].append(check)

    def beside(self, record: MetricValue | Comparison) -> float | None:
        """The nearest bound on this value or difference."""
        bounds = [(each.kind, each.bound) for each in self._on(record) if each.bound is not None]
        if isinstance(record, MetricValue):
            return nearest(record.value, (bound for kind, bound in bounds if kind in ("min", "max")))
        info = self._info.get(record.metric)
        if not (info and info.better):
            return None
        gain = 1 if info.better == "higher" else -1
        signs = {"min_improvement": gain, "max_degradation": -gain}
        return nearest(record.value, (signs[kind] * bound for kind, bound in bounds if kind in signs))

    def failed(self, record: MetricValue | Comparison) -> bool:
        return any(each.status == "failed" and each.kind not in BETWEEN_SLICES for each in self._on(record))

    def _on(self, record: MetricValue | Comparison) -> list[Verdict]:
        return self._checks.get((record.metric, record.model, *record.slice.items()), [])
