"""Finds out, without any rows, what a metric's formula asks of them."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from evalflow.engine.grouping import ONE_SLICE, Grouping
from evalflow.engine.reductions import AllValues, Maximum
from evalflow.engine.roles import NoTargetError, Roles
from evalflow.engine.series_states import OverSeries
from evalflow.engine.store import ReductionStore
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Term
from evalflow.metrics.ids import MetricId

_MOST_REQUESTS = 1_000  # a formula that iterates until it converges never does so on placeholders


def reads_target(metric_id: MetricId, settings: Mapping[str, Any]) -> bool | None:
    """None if the formula cannot be followed to its end without real values. `settings` are the task's."""
    if metric_id.metric.uses == "fit":
        return True
    try:
        _dry_run(metric_id, settings, _AnyOutput(), _NoRows())
    except NoTargetError:
        return True
    except (Exception, SystemExit):  # the real run will say what is wrong, if anything is
        return None
    return False


def ignores_weights(metric_id: MetricId, settings: Mapping[str, Any]) -> bool:
    """Whether it reads an extreme or single rows, to which a row of tiny weight is as good as any."""
    store = _NoRows()
    with suppress(Exception, SystemExit):
        _dry_run(metric_id, settings, _AnyOutput(target=Term("target")), store)
    return any(isinstance(each, Maximum | AllValues | OverSeries) for each in store.requests)


def _dry_run(metric_id: MetricId, settings: Mapping[str, Any], terms: "_AnyOutput", store: "_NoRows") -> None:
    metric = metric_id.metric
    given = metric_id.arguments | {name: Term(column) for name, column in metric_id.columns.items()}
    arguments = {each.keyword: given[each.name] for each in metric.own_parameters if each.name in given}
    roles = Roles(terms, {"target": NoTargetError()}, classes=("0", "1"), threshold=0.5, settings=settings)
    with np.errstate(all="ignore"):
        metric.formula(Summary(store, Grouping(ONE_SLICE, None, 1, np.ones(1)), roles), **arguments)


class _AnyOutput(dict[str, Term]):
    """A term for whatever role is asked for; the target only if it is given. The prediction is made from the score."""

    def __contains__(self, role: object) -> bool:
        return super().__contains__(role) or role not in ("target", "prediction")

    def __missing__(self, role: str) -> Term:
        return Term(role)


class _NoRows(ReductionStore):
    """Gives placeholders, and never makes a formula wait."""

    def __init__(self) -> None:
        self.requests: list[object] = []

    def reduced(self, reduction: object) -> None:
        self.requests.append(reduction)
        if len(self.requests) > _MOST_REQUESTS:
            raise RecursionError

    def ranked(self, *_: Any) -> None:
        self.reduced(None)
