"""Sentences about any evaluation: how its numbers were made, and what a reader should know about its rows."""

import unicodedata
from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from evalflow.core.columns import PERIOD
from evalflow.core.wording import number, percent
from evalflow.data.design import period_inputs
from evalflow.data.labels import canonical
from evalflow.engine.roles import Roles
from evalflow.errors import counted, listing, plural
from evalflow.intervals.estimates import Estimate
from evalflow.intervals.resampling import FEW_UNITS
from evalflow.metrics.measurements import Measurements
from evalflow.pipeline.measuring import Measured
from evalflow.pipeline.slicing import Sliced
from evalflow.result.figures import Table
from evalflow.result.numbers import numbers
from evalflow.result.records import Finding
from evalflow.spec.sections import EvaluationSpec


def method(sliced: Sliced) -> Iterator[str]:
    spec = sliced.plan.spec
    unit = sliced.rows.unit
    units = plural(unit)
    yield from sliced.plan.task.method(spec, sliced.rows)
    if spec.reference and spec.reference == spec.cross_validation.train:
        yield "The fitted models were trained on the reference, so their values on it are in-sample."
    yield from sliced.rows.method
    if spec.weight:
        yield f"{units.capitalize()} are weighted by {spec.weight!r}, as sampling weights."
    if spec.frequency:
        yield f"Each {unit} stands for as many independent {units} as {spec.frequency!r} says."
    if spec.exposure:
        yield f"Metrics are those of the rates for one unit of {spec.exposure!r}, weighted by it."
    has_rows_to_resample = any(roles.terms for roles in sliced.roles.values())
    if not (spec.intervals.enabled and sliced.plan.task.has_intervals and has_rows_to_resample):
        return
    cluster = sliced.rows.cluster_name
    allowances = [f"likeness within each {cluster!r}"] if cluster else []
    if spec.time or sliced.plan.task.is_ordered:
        allowances.append("serial correlation")
    if PERIOD in sliced.rows.table.schema:
        columns = listing(repr(each.column) for each in period_inputs(spec))
        allowances.append(f"likeness between {units} that are near in {columns}")
    design = f"allow for {' and '.join(allowances)}" if allowances else f"take the {units} to be independent"
    paired = f" Differences from {spec.baseline!r} are paired." if spec.baseline else ""
    yield f"Intervals are {percent(spec.intervals.confidence)} jackknife intervals, and {design}.{paired}"
    if spec.select and (candidates := len(spec.candidates)) > 1:
        yield (
            f"Strict gates allow for the {candidates:,} candidates, so their intervals are wider. The selected model's "
            "other figures do not, and are somewhat flattered by its having been picked."
        )


def quantile_tables(sliced: Sliced) -> Iterator[Table]:
    """A quantile slice is named by its rank, so its values are given here."""
    for (column, _), bins in sliced.quantiles.items():
        ranges = np.column_stack([bins.lowest, bins.highest, bins.shares])
        yield Table(
            title=f"Quantiles of {column}",
            caption="Rows with one value stay together.",
            section="Quantile slices",
            columns=["slice", "from", "to", "share"],
            rows=[[name, *numbers(row)] for name, row in zip(bins.names, ranges, strict=False)],
        )


def findings(sliced: Sliced, measured: Measurements) -> Iterator[Finding]:
    yield from _on_models(sliced, measured)
    yield from _on_rows(sliced)
    if not sliced.plan.spec.slices and any(gate.slices.all for gate in sliced.plan.spec.gates):
        message = "A gate has `slices: all`, but the evaluation lists no `slices`, so it judges only the whole dataset."
        yield Finding("no_slices_declared", message, prominent=True)
    elif _leaves_series_unjudged(sliced.plan.spec):
        columns = ", ".join(sliced.plan.spec.series)
        message = f"`slices: all` does not judge each series. For that, add `[{columns}]` to the evaluation's `slices`."
        yield Finding("series_not_gated", message, prominent=True)
    led_by_outliers = [
        f"{metric} of {model}" if model else str(metric)
        for (model, metric, slicing), estimate in measured.estimates.items()
        if slicing is sliced.whole
        and sliced.rows.count >= FEW_UNITS
        and isinstance(estimate, Estimate)
        and estimate.led_by_outliers[0]
    ]
    if led_by_outliers:
        message = (
            f"A few extreme {plural(sliced.rows.unit)} dominate the interval of {listing(led_by_outliers)}. "
            "Such an interval is only rough."
        )
        yield Finding("fragile_interval", message)


def on_labels(measured: Measured) -> Iterator[Finding]:
    """Says which metrics rest on which rows, where some have no target yet."""
    rows = measured.sliced.rows
    target = measured.sliced.plan.spec.target
    if target and not rows.has_target:
        message = f"No row has a value for the target {target.column!r} yet, so nothing that needs one was measured."
        yield Finding("no_target_yet", message, prominent=not measured.sliced.plan.estimated)
    elif rows.unlabelled and measured.others:
        names = [asked for part in measured.others for asked in part.measurements.expansions]
        message = (
            f"Only {rows.count:,} of {counted(rows.count + rows.unlabelled, 'row')} have a target yet. The others "
            f"still count in {listing(names)}."
        )
        yield Finding("some_targets_yet", message)


def on_refuted_estimates(measured: Measured) -> Iterator[Finding]:
    """A gate on an estimate reads no label, so it still passes when the labels have come and say otherwise."""
    of_labels = measured.measurements
    alpha = 1 - of_labels.confidence
    for part in measured.others:
        for (model, metric, slicing), estimate in part.measurements.estimates.items():
            real = of_labels.estimates.get((model, metric.measured, of_labels.whole))
            if not (real and metric.metric.estimate_of and slicing is part.sliced.whole):
                continue
            (low,), (high,) = estimate.limits(alpha)
            (real_low,), (real_high,) = real.limits(alpha)
            if real_high < low or real_low > high:
                message = (
                    f"The labels contradict {metric} of {model}: it is {number(estimate.value[0])}, but "
                    f"{counted(measured.sliced.rows.count, 'labelled row')} give {number(real.value[0])}. A gate on "
                    f"the estimate does not see that: gate {metric.measured} too, and renew the reference."
                )
                yield Finding("estimate_contradicted", message, model, prominent=True)


def _leaves_series_unjudged(spec: EvaluationSpec) -> bool:
    gated = [*spec.slices, *(slicing for gate in spec.gates for slicing in gate.slices.slicings)]
    has_series = any(set(each.names) == set(spec.series) for each in gated)
    return bool(spec.series) and not has_series and any(gate.slices.all for gate in spec.gates)


def _on_models(sliced: Sliced, measured: Measurements) -> Iterator[Finding]:
    """Signs that a model names the wrong column."""
    baseline = measured.baseline
    target = sliced.plan.spec.target
    for model, roles in sliced.roles.items():
        disagreements = measured.disagreements.get((model, sliced.whole))
        same = disagreements is not None and disagreements.are_none()[0]
        if same and _decide_alike(sliced, roles, sliced.roles[baseline]):
            message = (
                f"{model} and the baseline {baseline} hold identical predictions on every {sliced.rows.unit}. Check "
                f"that {model} is the new model."
            )
            yield Finding("identical_predictions", message, model, prominent=True)
    for model, declared in sliced.plan.spec.models.items():
        column = next(iter(declared.columns.values()), None)
        if target and (column, declared.joined_dataset) == (target.column, target.dataset):
            message = f"{model} names the target's own column {target.column!r}, so it is perfect. Check the config."
            yield Finding("target_as_prediction", message, model, prominent=True)


def _decide_alike(sliced: Sliced, own: Roles, other: Roles) -> bool:
    """Whether two models whose compared outputs agree also do so in the others, and in their threshold."""
    own_columns = _columns_by_output(own)
    other_columns = _columns_by_output(other)
    if own.threshold != other.threshold or len(own.output_columns) != len(other.output_columns):
        return False
    if len(own.output_columns) == 1:
        return True
    shared = own_columns.keys() & other_columns.keys()
    differs = pl.any_horizontal(False, *(pl.col(own_columns[role]) != pl.col(other_columns[role]) for role in shared))
    (found,) = sliced.rows.table.ask(lambda part: part.filter(differs).head(1))
    return found.is_empty()


def _columns_by_output(roles: Roles) -> dict[str, str]:
    """Of the outputs that are plain columns."""
    return {role: roles.terms[role].key for role in roles.outputs if roles.terms[role].function is None}


def _on_rows(sliced: Sliced) -> Iterator[Finding]:
    whole = sliced.whole
    rows = sliced.rows
    yield from rows.findings
    if rows.dropped:
        share = rows.dropped / (rows.count + rows.dropped)
        message = (
            f"{counted(rows.dropped, rows.unit)} ({percent(share)}) dropped for every model: {whole.no_target[0]:,} "
            f"without {sliced.plan.task.target_is}, {whole.no_prediction[0]:,} without a prediction."
        )
        yield Finding("rows_dropped", message)
    if rows.unscored:
        message = (
            f"{counted(rows.unscored, 'row')} only train: no fold scores them, so no model or slice is judged on them."
        )
        yield Finding(
            "rows_unscored", message, prominent=any(not each.is_fitted for each in sliced.plan.spec.models.values())
        )
    shares_labels = sliced.reference and sliced.reference.plan.spec.target == sliced.plan.spec.target
    if rows.unused_labels and not shares_labels:
        message = (
            f"The labels' dataset has {counted(rows.unused_labels, 'id')} with no row here. If the models should have "
            "predicted them, make the labels the evaluation's dataset and give each model its `dataset`."
        )
        yield Finding("labels_unused", message, prominent=True)
    for slicing in (each for each in sliced.slicings if len(each.spec.columns) == 1):
        names = [name for slice in slicing.slices for name in slice.values() if name]
        rough = list(map(_roughly, names))
        counts = Counter(rough)
        if alike := [name for name, roughly in zip(names, rough, strict=True) if counts[roughly] > 1]:
            message = (
                f"The slices {listing(map(repr, alike))} by {slicing.spec.names[0]} are spelled almost alike, and are "
                "judged apart."
            )
            yield Finding("slices_alike", message, prominent=True)


def _roughly(name: str) -> str:
    if name.isascii() and name.isdigit():  # as thousands of ids may be
        return name
    return canonical(unicodedata.normalize("NFKC", name)).casefold().rstrip(".")
