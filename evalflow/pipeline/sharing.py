"""Finds the datasets that several evaluations read, and the columns that all of them will want."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from evalflow import sources
from evalflow.data.catalog import Catalog
from evalflow.errors import EvalflowError
from evalflow.pipeline.loading import inputs_of
from evalflow.pipeline.long_models import with_long_models
from evalflow.pipeline.planning import EvaluationPlan
from evalflow.pipeline.reference import plan_for_reference


def sharing_datasets(plans: Sequence[EvaluationPlan], catalog: Catalog) -> Iterator[EvaluationPlan]:
    """The plans in turn. Meanwhile the catalog holds each dataset that a later one reads too."""
    readers = Counter(name for plan in plans for name in _datasets_of(plan))
    shared = {name for name, count in readers.items() if count > 1}
    for name in shared:
        catalog.shared.share(name)
    with suppress(EvalflowError):  # the evaluation at fault will meet it again, and say more
        for plan in plans:
            if shared & _datasets_of(plan):
                _foresee(plan, catalog)
    for plan in plans:
        yield plan
        readers -= Counter(_datasets_of(plan))
        catalog.shared.keep_only(readers)


def _datasets_of(plan: EvaluationPlan) -> set[str]:
    return set(plan.spec.datasets_named.values())


def _foresee(plan: EvaluationPlan, catalog: Catalog) -> None:
    with sources.reading(plan.spec.dataset, catalog.specs[plan.spec.dataset]):
        plan = with_long_models(plan, catalog)
        for each in (plan, *([plan_for_reference(plan, catalog)] if plan.spec.reference else [])):
            for column in inputs_of(each, catalog):
                catalog.shared.foresee(column.source or each.spec.dataset, column.wanted)
