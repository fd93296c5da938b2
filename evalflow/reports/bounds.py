"""What the gates say of each printed number: its mark, and the bound that no table may round it onto."""

from collections import defaultdict

from evalflow.core.wording import nearest
from evalflow.result.records import BETWEEN_SLICES, CHANGES, Comparison, Evaluation, MetricValue, Verdict

_MARKED = ("failed", "warned", "waived", "skipped")  # the worst first


class Bounds:
    def __init__(self, evaluation: Evaluation, *, with_slices: bool = False) -> None:
        self._info = evaluation.metric_info
        self._checks = defaultdict[tuple[str, str | None, frozenset[tuple[str, str | None]]], list[Verdict]](list)
        for check in evaluation.gates if with_slices else [each for each in evaluation.gates if not each.slice]:
            is_of_a_value = check.kind or check.rows is not None  # and not of the gate itself
            if is_of_a_value and check.kind not in BETWEEN_SLICES:
                self._checks[check.metric, check.model, frozenset(check.slice.items())].append(check)

    def beside(self, record: MetricValue | Comparison) -> float | None:
        """The nearest bound on this value or difference."""
        bounds = [(each.kind, each.bound) for each in self._on(record) if each.bound is not None]
        if not bounds:
            return None
        if isinstance(record, MetricValue):
            return nearest(record.value, (bound for kind, bound in bounds if kind in ("min", "max")))
        info = self._info.get(record.metric)
        if not (info and info.better):
            return None
        gain = 1 if info.better == "higher" else -1
        signs = {"min_improvement": gain, "max_degradation": -gain}
        return nearest(record.value, (signs[kind] * bound for kind, bound in bounds if kind in signs))

    def mark(self, record: MetricValue | Comparison, *, beside_difference: bool = False) -> str:
        """How its worst check did not pass, if so. Where the difference is shown too, each bears its own checks."""
        if not (checks := self._on(record)):
            return ""
        is_difference = isinstance(record, Comparison)
        statuses = {
            check.status
            for check in checks
            if not beside_difference or (check.kind in CHANGES and not check.against) == is_difference
        }
        return next((status for status in _MARKED if status in statuses), "")

    def slices_marked(self, *marks: str) -> set[frozenset[tuple[str, str | None]]]:
        """Those with a check of such a status."""
        return {slice for (_, _, slice), checks in self._checks.items() for each in checks if each.status in marks}

    def _on(self, record: MetricValue | Comparison) -> list[Verdict]:
        return self._checks.get((record.metric, record.model, frozenset(record.slice.items())), [])
