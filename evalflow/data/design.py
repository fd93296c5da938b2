"""The sampling design: which columns say how much a row counts, and which rows are not independent."""

from dataclasses import replace

import polars as pl

from evalflow.core.columns import CLUSTER, EXPOSURE, FREQUENCY, ID_HASH, PERIOD, TARGET, TIME, WEIGHT
from evalflow.data.checks import Check, column_check, finite, is_absent, present
from evalflow.data.hashing import stable_hash
from evalflow.data.inputs import Input
from evalflow.data.rows import RoleColumns
from evalflow.data.table import LazyTable
from evalflow.errors import DataError
from evalflow.spec.sections import EvaluationSpec

# Weights are squared and summed, which 64-bit floats can do within these limits.
_LIGHTEST = 1e-100
_HEAVIEST = 1e100


def design_inputs(spec: EvaluationSpec) -> dict[str, Input]:
    """The column behind each role that the config names."""
    named = {
        WEIGHT: Input(spec.weight or "", "number"),
        FREQUENCY: Input(spec.frequency or "", "number"),
        EXPOSURE: Input(spec.exposure or "", "number"),
        CLUSTER: Input(spec.cluster or "", "text"),
        TIME: Input(spec.time or "", "time"),
    }
    return {role: column for role, column in named.items() if column.column}


def id_inputs(spec: EvaluationSpec) -> list[Input]:
    return [Input(column, "text") for column in spec.id]


def period_inputs(spec: EvaluationSpec) -> list[Input]:
    """The columns that are cut with `every`. They are times, so rows that are near in them may be alike."""
    if spec.time or spec.cluster:  # the config has said itself which rows are alike
        return []
    names = (part.column for slicing in spec.listed_slicings for part in slicing.columns if part.every)
    return [Input(name, "clock") for name in dict.fromkeys(names)]


def refuse_dates_beside_numbers(clock: Input, own: pl.DataType, of_reference: pl.DataType) -> None:
    if own.is_temporal() != of_reference.is_temporal():
        raise DataError(
            f"{clock.subject} holds dates in one dataset and numbers in the other. Save both alike, or set "
            "`date_format` on the one that has numbers."
        )


def without_empty_rows(table: LazyTable, spec: EvaluationSpec) -> LazyTable:
    """Leaves out the rows that stand for nothing: no weight, no count, or no exposure and nothing that happened."""
    design = design_inputs(spec)
    for role in (WEIGHT, FREQUENCY):
        if role in design:
            table = table.filter(design[role].values.ne_missing(0))
    if EXPOSURE in design and spec.target:
        total = Input(spec.target.column, "number", spec.target.dataset).values
        table = table.filter(design[EXPOSURE].values.ne_missing(0) | (total.fill_null(0) != 0))
    return table


def encode_design(roles: RoleColumns, spec: EvaluationSpec, schema: pl.Schema) -> None:
    """Adds the design's columns, and the rules that they must keep."""
    design = design_inputs(spec)
    for role, column in design.items():
        roles.columns[role] = column.values.cast(pl.Float64) if column.kind == "number" else column.values
        roles.checks += _present_and_finite(column, role.removeprefix("role:"), schema)
    if WEIGHT in design:
        roles.checks += _weight_checks(design[WEIGHT], "A weight must be 0 or more.")
    if FREQUENCY in design:
        roles.checks.append(_count_check(design[FREQUENCY]))
    if EXPOSURE in design:
        _encode_exposure(roles, design[EXPOSURE])
    if spec.id and ID_HASH not in roles.columns:
        hashed = stable_hash(column.values for column in id_inputs(spec))
        roles.columns[ID_HASH] = pl.col(ID_HASH) if ID_HASH in schema else hashed  # the check of the ids leaves it
    for index, column in enumerate(period_inputs(spec)):
        # Where the target's column is cut, it may lie in another dataset. It is then no time of the prediction.
        if column.name in schema and schema[column.name].is_temporal():
            roles.columns[f"{PERIOD} {index + 1}" if index else PERIOD] = column.values


def _present_and_finite(column: Input, role: str, schema: pl.Schema) -> list[Check]:
    if not schema[column.name].is_float():
        return [present(column, role)]
    return [finite(column), replace(present(column, role), broken=is_absent(column.values))]


def _weight_checks(column: Input, rule: str) -> list[Check]:
    values = column.values.cast(pl.Float64)
    too_extreme = values.is_finite() & (values > 0) & ~values.is_between(_LIGHTEST, _HEAVIEST)
    return [
        column_check(column, values < 0, "is negative", rule),
        column_check(
            column,
            too_extreme,
            f"is outside {_LIGHTEST:g} to {_HEAVIEST:g}",
            "Such a number cannot be squared. Mend it, rescale the column, or filter the rows out.",
        ),
    ]


def _count_check(column: Input) -> Check:
    counts = column.values
    return column_check(
        column,
        counts.is_finite() & ((counts < 0) | (counts != counts.round())),
        "is not a count",
        "A frequency is a whole number, 0 or more. For sampling weights, use `weight`.",
    )


def _encode_exposure(roles: RoleColumns, column: Input) -> None:
    """Metrics are those of the rates, and a rate counts for as much as its exposure."""
    exposure = roles.columns[EXPOSURE]
    roles.checks += _weight_checks(column, "An exposure must be above 0.")
    remedy = "A total over no exposure has no rate. Mend the exposure, or filter the rows out."
    roles.checks.append(column_check(column, exposure == 0, "is 0, though the target is not,", remedy))
    roles.columns[TARGET] = roles.columns[TARGET] / exposure
    roles.columns[WEIGHT] = roles.columns[WEIGHT] * exposure if WEIGHT in roles.columns else exposure
