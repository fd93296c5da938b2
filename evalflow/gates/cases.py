"""Gathers what a gate must judge: for one model, metric and slicing, the values, their reference and the claims."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from evalflow.core.wording import slice_name
from evalflow.data.slicing import Slicing
from evalflow.errors import ConfigError, listing
from evalflow.gates.claims import Claim, change_claim, value_claim
from evalflow.gates.degradation import Degradation, Difference
from evalflow.gates.occasion import AFRESH, Occasion
from evalflow.intervals.differences import Unpaired
from evalflow.intervals.estimates import Estimate, Stated
from evalflow.metrics.ids import MetricId
from evalflow.metrics.measurements import Key, Measurements
from evalflow.metrics.on_reference import OnReference
from evalflow.result.records import CHANGES, KEEP_ALL_SLICES, BoundKind, Finding
from evalflow.spec.sections import GateSpec

_RUN_NAMES = {"pinned": "the pinned run", "last_passed": "the last passed run"}
_VALUE_BOUNDS: tuple[BoundKind, ...] = ("min", "max")


@dataclass(frozen=True)
class Case:
    """One model, metric and slicing of a gate."""

    model: str | None
    metric: MetricId
    slicing: Slicing
    own: Estimate | Stated
    # The baseline; or the same model, in an earlier run or on the reference dataset.
    reference: Estimate | Stated | OnReference | None
    reference_name: str
    claims: list[Claim]


def bounds_change(gate: GateSpec) -> bool:
    return any(getattr(gate, kind) is not None for kind in CHANGES)


def build_case(gate: GateSpec, key: Key, measured: Measurements, occasion: Occasion) -> Case:
    model, metric, slicing = key
    own = measured.estimates.get(key) or Estimate.lacking(len(slicing.slices), _why_absent(key))
    claims = [value_claim(kind, bound, own) for kind in _VALUE_BOUNDS if (bound := getattr(gate, kind)) is not None]
    baseline_key = measured.baseline, metric, slicing
    reference: Estimate | Stated | OnReference | None
    reference = None if measured.baseline in (None, model) else measured.estimates.get(baseline_key)
    name = str(measured.baseline)
    if not bounds_change(gate) or (gate.earlier_run and occasion.new_baseline):
        return Case(model, metric, slicing, own, reference, name, claims)

    if metric in measured.model_blind and not gate.against:
        raise ConfigError(
            f"{metric} reads nothing of a model, so it is the same for every model and a comparison could never fail. "
            "Let its formula read `data.prediction`, `data.score`, `data.lower` or `data.upper`; or use min or max."
        )
    if gate.earlier_run:
        reference = _earlier(key, gate, occasion)
        name = _RUN_NAMES[gate.earlier_run]
    elif gate.against:
        reference = measured.on_reference.get(key) or Estimate.lacking(len(slicing.slices), _why_absent(key))
        name = "the reference"
    elif reference is None:
        reference = Estimate.lacking(len(slicing.slices), _why_absent(baseline_key))
    is_paired = not gate.against and key in measured.estimates and baseline_key in measured.estimates
    difference: Difference = partial(measured.difference, key) if is_paired else partial(Unpaired, own, reference)
    reference_model = model if gate.against else measured.baseline
    levels = measured.level(model, metric), measured.level(reference_model, metric)
    for kind in CHANGES:
        if (allowance := getattr(gate, kind)) is None:
            continue
        if metric.metric.has_direction:
            degradation = Degradation.of(metric.metric, own.value, reference.value, difference, levels)
            claims.append(change_claim(kind, allowance, degradation))
        else:  # it may move neither up nor down
            rise = Degradation(own.value, reference.value, difference, "lower")
            fall = Degradation(own.value, reference.value, difference, "higher")
            claims.append(replace(change_claim(kind, allowance, rise), towards="higher"))
            claims.append(replace(change_claim(kind, allowance, fall), towards="lower"))
    return Case(model, metric, slicing, own, reference, name, claims)


def _why_absent(key: Key) -> str:
    model, _, slicing = key
    if slicing.spec.columns:
        return "a fit has values for the whole dataset only"
    return f"model {model!r} has no such value"


def vanished_slices(gate: GateSpec, slicings: list[Slicing], occasion: Occasion) -> Iterator[Finding]:
    """A slice without rows gets no verdict. A gate that names one slice fails without it, and needs no notice."""
    if not gate.earlier_run or gate.slices.one or not (earlier := occasion.earlier.get(gate.earlier_run)):
        return
    columns = {frozenset(each.spec.names) for each in slicings if not any(part.every for part in each.spec.columns)}
    present = {frozenset(slice.items()) for each in slicings for slice in each.slices}
    names = [
        slice_name(slice) for key, slice in earlier.slices.items() if key not in present and frozenset(slice) in columns
    ]
    if names:
        message = (
            f"No row is left in {listing(names)}, which {_RUN_NAMES[gate.earlier_run]} had, so no gate judged "
            f"{'it' if len(names) == 1 else 'them'}. Check that the data is complete."
        )
        yield Finding("slices_vanished", message, prominent=True)


def _earlier(key: Key, gate: GateSpec, occasion: Occasion) -> Estimate | Stated:
    """No setting excuses a gate that gets an `Estimate` from here: it stands for a history that cannot serve."""
    _, _, slicing = key
    earlier = occasion.earlier.get(gate.earlier_run or "")
    if earlier is None:
        reason = "the history holds no such run to compare with"
    elif changed := earlier.changes_that_bear_on(key):
        reason = f"the config's {listing(changed)} changed since, so the two runs measure different things"
    elif earlier.lacks_slicing(key):
        reason = f"that run did not measure it by {' and '.join(slicing.spec.names)}"
    elif earlier.left_out_slices(key, gate.slices.one):
        reason = f"that run kept only some of these slices, as it had neither this gate nor {KEEP_ALL_SLICES}"
    else:
        return earlier.values(key)
    return Estimate.lacking(len(slicing.slices), f"{reason}; {AFRESH}")
