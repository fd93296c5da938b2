"""What the HTML templates are given of one evaluation."""

from typing import NamedTuple

from evalflow.core.wording import slice_name
from evalflow.errors import plural
from evalflow.reports.sections import sections
from evalflow.reports.slice_plots import forests, timelines
from evalflow.reports.slice_tables import fold_tables, slice_tables
from evalflow.reports.slices import Slices
from evalflow.reports.tables import Grid, from_table
from evalflow.reports.verdict import GateOutcome
from evalflow.result.figures import Figure, Table
from evalflow.result.records import Evaluation


class Details(NamedTuple):
    """All of an evaluation that follows the side-by-side table."""

    slice_figures: list[Figure]
    slice_tables: list[list[Grid]]
    folds: list[tuple[Grid, Grid]]
    sections: dict[str, list[Figure]]
    dropped: Grid
    bounds: set[float]  # on values of the whole dataset


def details(evaluation: Evaluation, gates: list[GateOutcome]) -> Details:
    """`gates` are those of the whole run, the failed ones first."""
    slices = Slices(evaluation)
    own_gates = [gate for gate in gates if gate.evaluation == evaluation.name]
    figures: list[Figure] = [*forests(slices, own_gates), *timelines(slices)]
    on_values = (each for each in evaluation.gates if each.kind in ("min", "max") and not each.slice)
    bounds = {each.bound for each in on_values if each.bound is not None}
    return Details(
        figures, slice_tables(slices), fold_tables(slices), sections(evaluation), _dropped(evaluation), bounds
    )


def _dropped(evaluation: Evaluation) -> Grid:
    worst = sorted(evaluation.dropped, key=lambda each: -each.rows)
    return from_table(
        Table(
            title=f"Dropped {plural(evaluation.unit)} by slice",
            columns=["slice", "dropped", "no target", "no prediction"],
            rows=[[slice_name(each.slice), each.rows, each.missing_target, each.missing_prediction] for each in worst],
        )
    )
