"""The line of reference on which a chart's two axes agree."""

from collections.abc import Sequence

from evalflow.result.figures import Trace


def diagonal(name: str, traces: Sequence[Trace]) -> list[Trace]:
    """The line y = x, as far as the traces reach across."""
    xs = [float(x) for trace in traces for x in trace.x]
    return [Trace(name=name, mark="reference", x=[min(xs), max(xs)], y=[min(xs), max(xs)])] if xs else []
