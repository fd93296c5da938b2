"""Finds out, without any rows, whether a metric's formula reads the target."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evalflow.engine.grouping import ONE_SLICE, Grouping
from evalflow.engine.roles import NoTargetError, Roles
from evalflow.engine.store import ReductionStore
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Term
from evalflow.metrics.ids import MetricId

_MOST_REQUESTS = 1_000  # a formula that iterates until it converges never does so on placeholders


def reads_target(metric_id: MetricId, settings: Mapping[str, Any]) -> bool | None:
    """None if the formula cannot be followed to its end without real values. `settings` are the task's."""
    metric = metric_id.metric
    if metric.uses == "fit":
        return True
    given = metric_id.arguments | {name: Term(column) for name, column in metric_id.columns.items()}
    arguments = {each.keyword: given[each.name] for each in metric.own_parameters if each.name in given}
    roles = Roles(_AnyOutput(), {"target": NoTargetError()}, classes=("0", "1"), threshold=0.5, settings=settings)
    data = Summary(_NoRows(), Grouping(ONE_SLICE, None, 1, np.ones(1)), roles)
    try:
        with np.errstate(all="ignore"):
            metric.formula(data, **arguments)
    except NoTargetError:
        return True
    except (Exception, SystemExit):  # the real run will say what is wrong, if anything is
        return None
    return False


class _AnyOutput(dict[str, Term]):
    """A term for whatever role is asked for, but the target. The prediction is made from the score."""

    def __contains__(self, role: object) -> bool:
        return role not in ("target", "prediction")

    def __missing__(self, role: str) -> Term:
        return Term(role)


class _NoRows(ReductionStore):
    """Gives placeholders, and never makes a formula wait."""

    def __init__(self) -> None:
        self.requests = 0

    def reduced(self, *_: Any) -> None:
        self.requests += 1
        if self.requests > _MOST_REQUESTS:
            raise RecursionError

    def ranked(self, *_: Any) -> None:
        self.reduced()
