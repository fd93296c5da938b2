"""The evaluation as it applies to its `reference` dataset, which then goes through the same stages."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from evalflow import sources
from evalflow.data.catalog import Catalog
from evalflow.data.inputs import column_lister
from evalflow.errors import DataError
from evalflow.pipeline.planning import EvaluationPlan


def plan_for_reference(plan: EvaluationPlan, catalog: Catalog) -> EvaluationPlan:
    """The same plan, with the reference as its dataset.

    What the evaluation looks up in other datasets is looked up for the reference too, unless that has it built in.
    """
    spec = plan.spec
    assert spec.reference
    columns_of = column_lister(spec, catalog)
    in_reference = _folded(columns_of(spec.reference))
    # A name that also stands in the evaluation's dataset, or that two models share, may mean another column.
    looks_up = (spec.target and spec.target.dataset) or any(model.joined_dataset for model in spec.models.values())
    only_in_reference = in_reference - _folded(columns_of(None)) if looks_up else set()
    uses = Counter(column for model in spec.models.values() for column in _folded(model.columns.values()))

    target = spec.target
    if target and (target.dataset == spec.reference or target.column.casefold() in only_in_reference):
        target = target.model_copy(update={"dataset": None, "key": []})
    models = dict(spec.models)
    for name, model in spec.models.items():
        is_built_in = all(each in only_in_reference and uses[each] == 1 for each in _folded(model.columns.values()))
        if model.joined_dataset and is_built_in:
            models[name] = model.model_copy(update={"dataset": None})
    needs_id = any(model.joined_dataset for model in models.values())
    ids = spec.id if needs_id or _folded(spec.id) <= in_reference else []
    changes = {"dataset": spec.reference, "target": target, "models": models, "id": ids}
    return replace(plan, spec=spec.model_copy(update=changes))


@contextmanager
def blaming_reference(plan: EvaluationPlan) -> Iterator[None]:
    """Most messages about rows name a column, which both datasets have."""
    try:
        yield
    except DataError as error:
        raise type(error)(f"In the reference dataset {plan.spec.reference!r}: {error}") from None


@contextmanager
def reading_reference(plan: EvaluationPlan, catalog: Catalog) -> Iterator[None]:
    name = plan.spec.reference or ""
    with sources.reading(name, catalog.specs[name]), blaming_reference(plan):
        yield


def _folded(columns: Iterable[str]) -> set[str]:
    """Columns are found in any letter case."""
    return {column.casefold() for column in columns}
