"""Hands the task the rows from which it makes its charts and findings, and its comparison with the reference."""

from functools import partial
from pathlib import Path

from evalflow.data.slicing import Slicing
from evalflow.engine.summary import Summary
from evalflow.pipeline.slicing import Sliced
from evalflow.pipeline.summariser import Summariser
from evalflow.tasks.comparing import BothDatasets, Compared, SlicedRows
from evalflow.tasks.diagnosis import Diagnosis, WholeDataset


def compare_with_reference(sliced: Sliced, scratch: Path) -> Compared:
    if sliced.reference is None:
        return Compared()
    plan = sliced.plan
    both = BothDatasets(
        spec=plan.spec,
        metrics=[each for each in plan.metrics if each.metric.uses == "distributions"],
        own=SlicedRows(sliced.rows, sliced.slicings),
        reference=SlicedRows(sliced.reference.rows, sliced.reference.slicings),
        scratch=scratch,
        progress=partial(plan.progress, f"{plan.name}: comparing"),
    )
    return plan.task.compare(both)


def diagnose(sliced: Sliced, summariser: Summariser) -> Diagnosis:
    if not sliced.roles:  # every fit failed
        return Diagnosis()

    def summaries(slicing: Slicing, *, resampled: bool = False) -> dict[str | None, Summary]:
        return {model: summariser.summaries(model, slicing, resampled=resampled)[0] for model in sliced.roles}

    own = {
        column: each
        for column, spec in sliced.plan.own_slicings.items()
        for each in sliced.slicings
        if each.spec == spec
    }
    whole = WholeDataset(
        spec=sliced.plan.spec,
        rows=sliced.rows,
        series=sliced.series,
        plain=summaries(sliced.whole),
        shared=summaries(sliced.whole, resampled=True),
        count=partial(summariser.count, sliced.whole),
        by_column={column: (slicing, summaries(slicing)) for column, slicing in own.items()},
        gated=frozenset(sliced.plan.metric_of(gate).metric.uses for gate in sliced.plan.spec.gates),
        named=frozenset(each.metric.uses for each, is_named in sliced.plan.metrics.items() if is_named),
        measured=frozenset(each.metric.uses for each in sliced.plan.metrics),
    )
    return sliced.plan.task.diagnose(whole)
