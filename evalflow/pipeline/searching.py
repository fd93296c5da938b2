"""Finds slices where a model does badly, and measures them for the gates that ask."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from evalflow.data.inputs import ColumnLister
from evalflow.data.slicing import Slicing
from evalflow.errors import counted, listing
from evalflow.metrics.losses import Bias, Loss
from evalflow.pipeline.found_slices import measure_found
from evalflow.pipeline.measuring import Measured
from evalflow.pipeline.regressions import on_found
from evalflow.pipeline.row_losses import errors_of, paired_losses
from evalflow.pipeline.search_columns import left_out_by_config, searched_inputs
from evalflow.pipeline.slicing import Sliced
from evalflow.result.records import Finding, FoundSlice

if TYPE_CHECKING:
    from evalflow.search.finder import Finder, Found
    from evalflow.search.row_sample import RowSample
    from evalflow.search.signals import Signal

_METHOD = (
    "A found slice is significant even allowing for the whole search (Bonferroni), and its figures allow for its "
    "having been picked."
)


@dataclass(frozen=True)
class Searched:
    measured: Measured
    found: list[FoundSlice] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    method: list[str] = field(default_factory=list)
    obstacle: str | None = None  # why no slice could be tried
    # For gates: each found slice's measurements, by the whole dataset of the part whose metrics they are of.
    gated: dict[Slicing, list[Measured]] = field(default_factory=dict)

    def of_slices(self, part: Measured) -> list[Measured]:
        return self.gated.get(part.sliced.whole, [])


def search(measured: Measured, columns_of: ColumnLister) -> Searched:
    sliced = measured.sliced
    plan = sliced.plan
    if not plan.spec.search:
        return Searched(measured)
    from evalflow.search.conditions import FEWEST_SLICE_ROWS
    from evalflow.search.preparing import open_finder, with_shares
    from evalflow.search.row_sample import RowSample

    if not sliced.rows.has_target:
        return _nothing_searched(measured, "No row has a target yet.")
    errors = {model: errors_of(sliced, model, "search") for model in plan.spec.models if model in sliced.roles}
    if not errors:
        return _nothing_searched(measured, "No model could be fitted.")
    if sliced.rows.count < 2 * FEWEST_SLICE_ROWS:
        return _nothing_searched(measured, f"It needs {counted(2 * FEWEST_SLICE_ROWS, sliced.rows.unit)}.")
    source = replace(measured.summariser.store.source, progress=partial(plan.progress, f"{plan.name}: searching"))
    sample = RowSample.of(sliced.rows, source.width)
    read = searched_inputs(plan, columns_of)
    all_errors = [each for of_model in errors.values() for each in of_model]
    columns, left_out = sample.bin_columns(read, all_errors, are_named=not plan.spec.search.all)
    on_left_out = _on_left_out({**left_out_by_config(plan, columns_of), **left_out})
    if not columns:
        return _nothing_searched(measured, f"No column is left to search.{on_left_out}")

    signals = with_shares(list(_signals(sliced, errors, sample)), plan.spec.baseline)
    finder = open_finder(sample, columns, signals, sliced.whole, plan.spec.intervals, source)
    finder.search(signals)
    found = _strongest_first(finder.found)
    is_incomplete = bool(left_out) and not plan.spec.search.all
    findings = [
        Finding("search", _on_outcome(finder) + on_left_out, prominent=is_incomplete),
        *_on_worst(found, sliced),
        *map(_on_unfinished, finder.unfinished),
    ]
    gated = {part.sliced.whole: measure_found(part, found) for part in measured.parts}
    return Searched(measured, list(map(_record, found)), findings, [_METHOD], gated=gated)


def _signals(sliced: Sliced, errors: dict[str, list[Loss | Bias]], sample: "RowSample") -> Iterator["Signal"]:
    """The candidates' come first, so that they choose the filters that several kinds share."""
    from evalflow.search import signals

    for model in sorted(errors, key=lambda model: model == sliced.plan.spec.baseline):
        yield from (signals.regressed(model, *pair, sample.sampled) for pair in paired_losses(sliced, model))
        bias = next((each for each in errors[model] if isinstance(each, Bias)), None)
        if bias:
            yield from signals.biased(model, bias, sample.sampled)
        shift = sample.shift_of_chance(bias)
        for loss in (each for each in errors[model] if isinstance(each, Loss)):
            yield signals.weak(model, loss, sample.sampled, shift)


def _strongest_first(found: list["Found"]) -> list["Found"]:
    """What one slice is found for stays together."""
    strongest: dict[str, float] = {}
    for each in found:
        strongest[each.candidate.sql] = max(each.merit, strongest.get(each.candidate.sql, 0))
    return sorted(found, key=lambda each: (-float(f"{strongest[each.candidate.sql]:.8g}"), each.candidate.sql))


def _record(found: "Found") -> FoundSlice:
    values = found.values
    return FoundSlice(
        model=found.signal.model,
        kind=found.signal.kind,
        filter=found.candidate.sql,
        rows=found.rows,
        metric=found.signal.as_metric.metric,
        value=values.value,
        low=values.low,
        high=values.high,
        p_value=found.p_value,
        observed=values.observed,
        elsewhere=values.elsewhere,
    )


def _nothing_searched(measured: Measured, why: str) -> Searched:
    message = f"The search could try no slice. {why}"
    return Searched(measured, findings=[Finding("search", message, prominent=True)], obstacle=message)


def _on_outcome(finder: "Finder") -> str:
    columns = counted(len({column.name for column in finder.columns}), "column")
    slices = len({each.candidate.sql for each in finder.found})
    outcome = f"{slices:,}" if slices else "none that chance cannot explain"
    unpaired = f" It had too many columns to pair {listing(finder.unpaired)} with others." if finder.unpaired else ""
    return f"The search tried {counted(finder.tried, 'slice')} of {columns}, and found {outcome}.{unpaired}"


def _on_left_out(by_reason: dict[str, list[str]]) -> str:
    groups = [f"{listing(names, most=12)} ({reason})" for reason, names in by_reason.items()]
    return f" It left out {'; '.join(groups)}." if groups else ""


def _on_worst(found: list["Found"], sliced: Sliced) -> Iterator[Finding]:
    for model in sliced.plan.spec.candidates:
        if regressed := [each for each in found if (each.signal.model, each.signal.kind) == (model, "regressed")]:
            # In units of the loss's typical deviation, so that losses can be compared.
            worst = max(regressed, key=lambda each: each.values.excess / (each.signal.least_excess or 1))
            yield on_found(_record(worst), sliced.plan.spec.baseline, sliced.rows.unit)


def _on_unfinished(signal: "Signal") -> Finding:
    message = (
        f"{signal.model} has more {signal.kind} slices than can be listed. The clearest and the most severe one are, "
        "and only those are judged. Name fewer columns under `search`, or declare the worst under `slices`."
    )
    return Finding("search_unfinished", message, signal.model, prominent=True)
