"""Found slices overlap, so for gates each is measured as a dataset of its own, and is a slicing of one slice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import polars as pl

from evalflow.core.columns import FOUND, NO_PREDICTION, NO_TARGET
from evalflow.data.rows import counted_rows, frequency_among
from evalflow.data.slices import cut
from evalflow.data.slicing import WHOLE, Slicing
from evalflow.engine.terms import Array
from evalflow.gates.second_look import SecondLook
from evalflow.metrics.measurements import Key, Measurements
from evalflow.pipeline.measuring import Measured, measure
from evalflow.pipeline.slicing import Sliced, enforce_prediction_limit
from evalflow.spec.sections import GateSpec, SliceColumn, SlicingSpec

if TYPE_CHECKING:
    from evalflow.search.finder import Found

_FOUND = SlicingSpec(columns=[SliceColumn(column=FOUND)])


def measure_found(part: Measured, found: Sequence["Found"]) -> list[Measured]:
    """By those of the part's metrics that a gate judges on found slices; nothing if there are none."""
    plan = part.sliced.plan
    gates = [
        gate for gate in plan.spec.gates if gate.slices.found and plan.metric_of(gate) in part.measurements.expansions
    ]
    if not gates:
        return []
    # One slice may be found for several models and kinds. The one with the lowest `caution` counts for all.
    distinct = {each.candidate.sql: each for each in found}
    distinct |= {each.candidate.sql: each for each in sorted(found, key=lambda each: -each.values.caution)}
    metrics = dict.fromkeys(map(plan.metric_of, gates), True)
    scratch = part.summariser.store.source.scratch
    return [measure(_within(part.sliced, each, gates), metrics, scratch, diagnoses=False) for each in distinct.values()]


def _within(sliced: Sliced, found: "Found", gates: list[GateSpec]) -> Sliced:
    rows = sliced.rows
    everything = rows.everything.filter(found.candidate.selects)
    frequency = frequency_among(everything.schema)
    is_dropped = pl.col(NO_TARGET) | pl.col(NO_PREDICTION) if rows.dropped else pl.lit(False)
    counts = {"all": counted_rows(frequency), "dropped": counted_rows(frequency, is_dropped)}
    (by_part,) = everything.ask(lambda part: part.select(**counts))
    total, dropped = by_part.sum().row(0)
    rows = replace(rows, everything=everything, count=(total - dropped) // rows.copies, dropped=dropped)

    (whole,) = cut(rows, [WHOLE], sliced.quantiles)
    slicing = replace(whole, spec=_FOUND, slices=[{FOUND: found.candidate.sql}], caution=found.values.caution)
    if any(rows.count + dropped >= gate.min_rows for gate in gates):
        enforce_prediction_limit(slicing, 0, sliced.plan.spec.max_missing.prediction)
    return replace(sliced, rows=rows, slicings=[slicing])


def with_found(measured: Measurements, of_slices: Sequence[Measured]) -> Measurements:
    """A copy, since only gates are to see these values, which their having been picked flatters."""
    for each in (of_slice.measurements for of_slice in of_slices):
        measured = replace(
            measured,
            estimates=each.estimates | measured.estimates,
            disagreements=each.disagreements | measured.disagreements,
            positives=each.positives | measured.positives,
        )
    return measured


@dataclass(frozen=True)
class SecondLookBySlicing:
    """Hands each request to whatever holds that slicing's rows."""

    usual: SecondLook
    of_found: Mapping[Slicing, SecondLook]

    def undefined_for_any_model(self, key: Key, slices: Array) -> Array:
        return self.of_found.get(key[2], self.usual).undefined_for_any_model(key, slices)

    def without(self, key: Key, slices: Array, set_aside: Sequence[Array]) -> tuple[Measurements, Array]:
        return self.of_found.get(key[2], self.usual).without(key, slices, set_aside)
