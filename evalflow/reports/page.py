"""What the HTML templates are given, cut to a size that stays readable."""

from collections import defaultdict
from typing import NamedTuple

from evalflow.core.wording import number, slice_name
from evalflow.errors import plural
from evalflow.reports.slice_plots import forests, timelines
from evalflow.reports.slice_tables import fold_tables, slice_tables
from evalflow.reports.slices import Slices
from evalflow.reports.tables import Grid, from_table
from evalflow.reports.text import clip
from evalflow.reports.verdict import GateOutcome, place
from evalflow.result.figures import Figure, Table
from evalflow.result.records import Evaluation, Verdict

# A few breaches are open at once, so that the first screen stays readable. The rest are folded.
_OPEN_CHECKS = 4  # of one gate
_ALL_OPEN_CHECKS = 12
# Limits for the whole report, which keep it to a few megabytes.
_FULL_CHECKS = 900  # further checks are only named
_VALUED_BREACHES = 20_000  # more are named without their values
_CHARACTERS_FOR_BREACHES = 1_200_000
_CHARACTERS_FOR_SKIPS = 100_000


class GateListing(NamedTuple):
    gate: GateOutcome
    open: list[Verdict]
    folded: list[Verdict]
    named: dict[str, str]  # by status, the slices of the checks that there is no room to give in full
    omitted: int


class Details(NamedTuple):
    """All of an evaluation that follows the side-by-side table."""

    slice_figures: list[Figure]
    slice_tables: list[Grid]
    folds: list[tuple[Grid, Grid]]
    sections: dict[str, list[Figure]]
    dropped: Grid
    bounds: set[float]  # on values of the whole dataset


def list_gates(gates: list[GateOutcome]) -> list[GateListing]:
    """Every breach is at least named, for as long as the report stays a few megabytes."""
    in_full = max(_FULL_CHECKS // max(len(gates), 1), 1)
    breaches = [len(gate.breaches) for gate in gates if gate.breaches]
    most_open = min(max(_ALL_OPEN_CHECKS // max(len(breaches), 1), 1), _OPEN_CHECKS, in_full)
    with_values = sum(breaches) <= _VALUED_BREACHES
    room_for_breaches = _CHARACTERS_FOR_BREACHES
    listings = []
    for gate in gates:
        shown = 0 if gate.is_passed_over else min(len(gate.breaches), most_open)
        named = defaultdict[str, list[str]](list)
        room_for_skips = _CHARACTERS_FOR_SKIPS // len(gates)
        omitted = 0
        for check in gate.checks[in_full:]:
            room = room_for_skips if check.status == "skipped" else room_for_breaches
            if check.status == "passed" or room <= 0:
                omitted += 1
                continue
            name = clip(place(check), 100)
            if check.status == "skipped":
                room_for_skips -= len(name) + 2
            else:
                name += f" ({number(check.value, beside=check.bound)})" if with_values else ""
                room_for_breaches -= len(name) + 2
            named[check.status].append(name)
        joined = {status: "; ".join(names) for status, names in named.items()}
        listings.append(GateListing(gate, gate.checks[:shown], gate.checks[shown:in_full], joined, omitted))
    return listings


def details(evaluation: Evaluation) -> Details:
    slices = Slices(evaluation)
    sections = defaultdict[str, list[Figure]](list)
    for figure in evaluation.figures:
        sections[figure.section or "Diagnostics"].append(figure)
    if evaluation.trends:
        sections["Trends"] += evaluation.trends
    figures: list[Figure] = [*forests(slices), *timelines(slices)]
    on_values = (each for each in evaluation.gates if each.kind in ("min", "max") and not each.slice)
    bounds = {each.bound for each in on_values if each.bound is not None}
    return Details(figures, slice_tables(slices), fold_tables(slices), sections, _dropped(evaluation), bounds)


def _dropped(evaluation: Evaluation) -> Grid:
    worst = sorted(evaluation.dropped, key=lambda each: -each.rows)
    return from_table(
        Table(
            title=f"Dropped {plural(evaluation.unit)} by slice",
            columns=["slice", "dropped", "no target", "no prediction"],
            rows=[[slice_name(each.slice), each.rows, each.missing_target, each.missing_prediction] for each in worst],
        )
    )
