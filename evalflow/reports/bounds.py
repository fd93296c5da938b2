"""The gates' bounds on the scale of each printed number, so that no table rounds a near miss onto its bound."""

from collections import defaultdict

from evalflow.result.figures import Rule
from evalflow.result.records import Comparison, Evaluation, MetricValue
from evalflow.result.wording import nearest, number

_MOST_RULES = 3  # more are a percentage of the baseline, which differs by slice


class Bounds:
    def __init__(self, evaluation: Evaluation) -> None:
        # By metric and by whether they bound a difference, then by slicing: each bound's position, and its name.
        self._found = defaultdict[tuple[str, bool], dict[tuple[str, ...], dict[float, str]]](lambda: defaultdict(dict))
        gates = {(check.metric, check.kind, check.bound, tuple(check.slice)): None for check in evaluation.gates}
        for metric, kind, bound, slicing in gates:
            info = evaluation.metric_info.get(metric)
            if bound is None or kind in (None, "max_gap"):
                continue
            if kind in ("min", "max"):
                self._found[metric, False][slicing][bound] = f"{kind} {number(bound, beside=bound)}"
            elif info and info.better:
                is_above = (kind == "min_improvement") == (info.better == "higher")
                self._found[metric, True][slicing][bound if is_above else -bound] = "bound"

    def beside(self, record: MetricValue | Comparison) -> float | None:
        by_slicing = self._found.get((record.metric, isinstance(record, Comparison)), {})
        return nearest(record.value, by_slicing.get(tuple(record.slice), ()))

    def rules(self, metric: str, slicings: set[tuple[str, ...]], *, of_difference: bool = False) -> list[Rule]:
        by_slicing = self._found.get((metric, of_difference), {})
        names = {at: name for slicing, found in by_slicing.items() if slicing in slicings for at, name in found.items()}
        return [Rule(value=at, label=name) for at, name in names.items()] if len(names) <= _MOST_RULES else []
