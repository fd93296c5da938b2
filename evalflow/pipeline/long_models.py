"""The models of `long` data, of which a config may name only some. From here on the plan lists them all."""

from dataclasses import replace

from evalflow.core.columns import rows_of_model
from evalflow.data.catalog import Catalog
from evalflow.data.inputs import open_alone
from evalflow.errors import DataError
from evalflow.pipeline.planning import EvaluationPlan
from evalflow.sources.dataset import Wanted
from evalflow.spec.sections import EVERY_MODEL, EvaluationSpec


def with_long_models(plan: EvaluationPlan, catalog: Catalog, *, always_look: bool = False) -> EvaluationPlan:
    """`*` gives way to the models that the data holds, and each model reads its own rows.

    Named models are looked for when the rows are widened, or here if the caller says `always_look`.
    """
    spec = plan.spec
    if not spec.long:
        return plan
    if always_look or EVERY_MODEL in spec.models:
        spec = spec.with_every_model(_models_in_data(spec, spec.long, catalog))
    if not spec.candidates and (spec.select or any(gate.models is None for gate in spec.gates)):
        raise DataError(
            f"Dataset {spec.dataset!r} has no model in its column {spec.long!r} but the baseline {spec.baseline!r}, so "
            "there is none to judge. Add the candidate's rows, or check the `filter`."
        )
    own_rows = {
        name: spec.models[name].model_copy(update={"dataset": rows_of_model(name)}) for name in spec.long_models
    }
    return replace(plan, spec=spec.model_copy(update={"models": spec.models | own_rows}))


def _models_in_data(spec: EvaluationSpec, column: str, catalog: Catalog) -> list[str]:
    from evalflow.data.long import find_models

    dataset = open_alone(spec.dataset, [Wanted(column, "text")], catalog, is_a_glance=True)
    found = find_models(dataset, column, [name for name in spec.long_models if name != EVERY_MODEL])
    if taken := [name for name in found if name in spec.models and name not in spec.long_models]:
        raise DataError(
            f"The column {column!r} holds a model {taken[0]!r}, and the config has another of that name. Rename one."
        )
    return list(found)
