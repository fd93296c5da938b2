"""The columns that are read only for `search` and `examples`."""

from collections import defaultdict
from collections.abc import Sequence

from evalflow.core.columns import COMPARED, SHOWN, is_among
from evalflow.data.inputs import ColumnLister, Input
from evalflow.pipeline.planning import EvaluationPlan


def further_inputs(plan: EvaluationPlan, columns_of: ColumnLister) -> list[Input]:
    if plan.is_reference:
        return []
    shown = [each for _, by_model in shown_inputs(plan, columns_of) for each in by_model.values()]
    return [*searched_inputs(plan, columns_of), *shown]


def searched_inputs(plan: EvaluationPlan, columns_of: ColumnLister) -> list[Input]:
    """They are of the evaluation's own dataset, since a `filter` sees no other."""
    if not (search := plan.spec.search):
        return []
    roles = _roles(plan, columns_of) if search.all else {}
    columns = (
        [column for column in columns_of(None) if column.casefold() not in roles] if search.all else search.columns
    )
    return [Input(column, COMPARED) for column in dict.fromkeys(columns)]


def left_out_by_config(plan: EvaluationPlan, columns_of: ColumnLister) -> dict[str, list[str]]:
    """By its reason, the columns that `search: all` does not read."""
    left_out = defaultdict[str, list[str]](list)
    if plan.spec.search and plan.spec.search.all:
        roles = _roles(plan, columns_of)
        for column in columns_of(None):
            if role := roles.get(column.casefold()):
                left_out[role].append(column)
    return left_out


def shown_inputs(plan: EvaluationPlan, columns_of: ColumnLister) -> list[tuple[str, dict[str | None, Input]]]:
    """The ids and the columns to show, each by the model that it is of. None stands for all models."""
    spec = plan.spec
    if not spec.examples:
        return []

    def holds(dataset: str | None, column: str) -> bool:
        return is_among(column, columns_of(dataset))

    def by_model(column: str) -> dict[str | None, Input]:
        own_rows = {name: model.joined_dataset for name, model in spec.models.items() if model.joined_dataset}
        is_shared = column in ids or (holds(None, column) and not spec.long)
        if not is_shared and (holding := {name: each for name, each in own_rows.items() if holds(each, column)}):
            return {name: Input(column, SHOWN, dataset) for name, dataset in holding.items()}
        of_labels = spec.target.dataset if spec.target else None
        return {None: Input(column, SHOWN, of_labels if not is_shared and holds(of_labels, column) else None)}

    ids = plan.task.unit_ids(spec)
    return [(column, by_model(column)) for column in dict.fromkeys([*ids, *spec.examples.show])]


def _roles(plan: EvaluationPlan, columns_of: ColumnLister) -> dict[str, str]:
    """By the name in lower case, why a column is no place to look. `time` is one, and so is each part of an id."""
    spec = plan.spec
    of_task = [each.column for each in plan.task.inputs(spec, columns_of) if each.source is None]
    ids = plan.task.unit_ids(spec)
    design = [spec.weight, spec.frequency, spec.exposure, spec.cluster, spec.long, spec.cross_validation.column]
    names: dict[str, Sequence[str | None]] = {
        "sliced by": [name for slicing in spec.listed_slicings for name in slicing.names],
        "what is evaluated": [name for name in of_task if name not in (spec.time, *spec.series)],
        "the id": ids if len(ids) == 1 and ids != [spec.time] else [],
        "of the design": design,
    }
    if spec.target:
        names["what is evaluated"] = [*names["what is evaluated"], spec.target.column]
    return {name.casefold(): role for role, of_role in names.items() for name in of_role if name}
