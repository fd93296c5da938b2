"""Finds the slices of each slicing, names them, and numbers every row's slice."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, time
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from evalflow.core.columns import FOLD, NO_PREDICTION, NO_TARGET
from evalflow.data.inputs import Input
from evalflow.data.labels import canonical, is_numeric, spellings
from evalflow.data.quantile_bins import QuantileBins, find_quantile_bins
from evalflow.data.rows import Rows, counted_rows, frequency_among
from evalflow.data.slicing import FOLDS, Slicing
from evalflow.data.table import Question
from evalflow.errors import ConfigError, DataError
from evalflow.result.records import Slice
from evalflow.spec.sections import EvaluationSpec, SliceColumn, SlicingSpec

MAX_SLICES = 50_000  # in one slicing

Quantiles = Mapping[tuple[str, int], QuantileBins]  # by column and number of quantiles


def as_declared(columns: Sequence[SliceColumn], spec: EvaluationSpec) -> SlicingSpec:
    """The slicing that a gate means: a bare column name takes the bins or the period that the evaluation gave it."""
    names = {part.column for part in columns}
    # Where slicings cut a column differently, that of just these columns decides, and then the one with the fewest.
    by_priority = sorted(spec.slices, key=lambda slicing: (set(slicing.names) != names, len(slicing.names)))
    declared = {part.column: part for slicing in reversed(by_priority) for part in slicing.columns}
    parts = [part if part.cuts else declared.get(part.column, part) for part in columns]
    for slicing in spec.slices:
        if len(slicing.columns) == len(parts) and all(part in slicing.columns for part in parts):
            return slicing
    # Crossed columns keep the order of their first mention, so that two mentions give one slicing.
    mentions = [list(spec.series)]
    for gate in spec.gates:
        mentions += [list(slicing.names) for slicing in gate.slices.slicings]
        mentions.append(list(gate.slices.one or ()))
    order = next((mention for mention in mentions if set(mention) == names), [part.column for part in parts])
    return SlicingSpec(columns=sorted(parts, key=lambda part: order.index(part.column)))


def slice_input(part: SliceColumn) -> Input:
    if part.bins or part.quantiles:
        return Input(part.column, "number")
    return Input(part.column, "clock" if part.every else "text")


def find_quantiles(rows: Rows, specs: Sequence[SlicingSpec]) -> Quantiles:
    """Each is of all evaluated rows, also where its column is crossed with another."""
    asked = {(part.column, part.quantiles): part for spec in specs for part in spec.columns if part.quantiles}
    return {
        (column, count): find_quantile_bins(rows.table, slice_input(part).name, count)
        for (column, count), part in asked.items()
    }


def cut(
    rows: Rows, specs: Sequence[SlicingSpec], quantiles: Quantiles, optional: SlicingSpec | None = None
) -> list[Slicing]:
    """The slicing that is `optional` is left out if it has too many slices. For any other, that is an error."""
    schema = rows.everything.schema
    keys = [
        [_key(part, schema, quantiles).alias(f"key {index}") for index, part in enumerate(spec.columns)]
        for spec in specs
    ]
    tallies: dict[str, pl.Expr | None] = {"rows": None}
    if rows.dropped:
        tallies["no_target"] = pl.col(NO_TARGET)
        tallies["no_prediction"] = pl.col(NO_PREDICTION)
        tallies["dropped"] = pl.col(NO_TARGET) | pl.col(NO_PREDICTION)
    frequency = frequency_among(schema)
    aggregates = [counted_rows(frequency, where).alias(name) for name, where in tallies.items()]
    combined = [pl.col(name).sum() for name in tallies]
    for name in rows.time_columns:
        moment = rows.time_as_number(name)
        aggregates += [moment.min().alias(f"first {name}"), moment.max().alias(f"last {name}")]
        combined += [pl.col(f"first {name}").min(), pl.col(f"last {name}").max()]

    def survey(by: list[pl.Expr]) -> Callable[[pl.LazyFrame], pl.LazyFrame]:
        if by:
            return lambda part: part.group_by(by).agg(aggregates).head(MAX_SLICES + 1)
        if len(aggregates) == 1:  # all is known already
            return lambda _: pl.LazyFrame({"rows": [0]})
        return lambda part: part.select(aggregates)

    slicings = []
    questions = [Question(survey(by), f"slices by {len(by)}", [*by, *aggregates]) for by in keys]
    for spec, by, found in zip(specs, keys, rows.everything.ask_once(*questions), strict=True):
        if by:
            found, by = _with_one_spelling(found, by)
            found = found.group_by(pl.col("^key .*$")).agg(combined)
        else:
            found = found.select(combined).with_columns(rows=rows.count * rows.copies + rows.dropped)
        if spec == optional and len(found) > MAX_SLICES:
            continue
        slicings.append(_slicing(spec, by, found.drop_nulls("key 0") if spec == FOLDS else found, rows, quantiles))
    _refuse_same_names(slicings)
    return slicings


def _with_one_spelling(found: pl.DataFrame, keys: list[pl.Expr]) -> tuple[pl.DataFrame, list[pl.Expr]]:
    """In a column of true and false, or of yes and no, letter case does not part slices. Elsewhere NO is Norway."""
    keys = list(keys)
    for index, key in enumerate(keys):
        if (column := found[f"key {index}"]).dtype in (pl.String, pl.Categorical):
            lowered = column.cast(pl.String).str.to_lowercase()
            words = set(lowered.drop_nulls().unique())
            if (words <= {"true", "false"} or words <= {"yes", "no"}) and lowered.n_unique() < column.n_unique():
                found = found.with_columns(lowered)
                keys[index] = key.cast(pl.String).str.to_lowercase()
    return found, keys


def _key(part: SliceColumn, schema: pl.Schema, quantiles: Quantiles) -> pl.Expr:
    name = FOLD if part.column == FOLD and FOLD in schema else slice_input(part).name
    values = pl.col(name)
    dtype = schema[name]
    if dtype.is_float():
        values = values.fill_nan(None)
    if part.bins or part.quantiles:
        listed = quantiles[part.column, part.quantiles].edges if part.quantiles else part.bins
        edges = pl.Series(listed).cast(dtype)  # so that a float32 0.7 is not below the edge 0.7
        return pl.when(values.is_not_null()).then(pl.lit(edges).search_sorted(values, side="right").cast(pl.Int32))
    if part.every:
        if not dtype.is_temporal():
            raise DataError(
                f"Column {part.column!r} holds numbers, not dates, so `every` cannot cut it. Save it as dates, or use "
                "`bins`."
            )
        return values.dt.truncate(part.every)
    return values.cast(pl.UInt8).cast(pl.Boolean) if dtype == pl.Null else values


def _slicing(spec: SlicingSpec, keys: list[pl.Expr], found: pl.DataFrame, rows: Rows, quantiles: Quantiles) -> Slicing:
    if len(found) > MAX_SLICES:
        raise ConfigError(
            f"Slicing by {' and '.join(map(repr, spec.names))} gives more than {MAX_SLICES:,} slices. Group the values "
            f"with `bins` or `every`, as in {{column: {spec.names[-1]}, bins: [10, 100]}}, or slice by another column."
        )
    # Slices are numbered twice in the same way: `code` for each row of the data, `position` for each row of `found`.
    code = pl.lit(0, pl.Int64)
    position = pl.Series([0] * len(found))
    names = []
    for index, (part, key) in enumerate(zip(spec.columns, keys, strict=True)):
        column = found[f"key {index}"]
        if column.dtype in (pl.Date, pl.Datetime) and not column.dt.year().is_between(1, 9999).all():
            raise DataError(f"Column {part.column!r} has a date outside the years 1 to 9999. Mend it or filter it out.")
        levels = _in_order(column.drop_nulls().unique())
        level = _position_among(key, levels)
        of_slice = pl.select(_position_among(pl.lit(column), levels)).to_series()
        names.append(np.array([*_names(part, levels, quantiles), None], dtype=object)[of_slice.to_numpy()])
        if index:  # number the combinations that occur
            position = position * (len(levels) + 1) + of_slice
            occurring = position.unique().sort()
            code = (code * (len(levels) + 1) + level).replace_strict(
                occurring, range(len(occurring)), default=0, return_dtype=pl.Int64
            )
            position = position.rank("dense").cast(pl.Int64) - 1
        else:
            code = level
            position = of_slice
    order = position.arg_sort().to_numpy()
    counts: dict[str, Any] = {
        name: found[name].to_numpy()[order] if name in found else np.zeros(len(order), np.int64)
        for name in ("rows", "dropped", "no_target", "no_prediction")
    }
    slices: list[Slice] = [{} for _ in order]
    for name, values in zip(spec.names, names, strict=True):
        for slice, value in zip(slices, values[order].tolist(), strict=True):
            slice[name] = value
    copies = 1 if FOLD in spec.names else rows.copies
    return Slicing(
        spec=spec,
        slices=slices,
        code=code,
        rows=(counts.pop("rows") - counts["dropped"]) // copies,
        times={name: found.select(f"first {name}", f"last {name}").to_numpy()[order] for name in rows.time_columns},
        copies=copies,
        unit=rows.unit,
        **counts,
    )


def _position_among(key: pl.Expr, levels: pl.Series) -> pl.Expr:
    """A missing value comes after them. Consecutive whole numbers, as ids often are, need no look-up."""
    count = len(levels)
    if count and levels.dtype.is_signed_integer() and levels[-1] - levels[0] == count - 1 and abs(levels[0]) < 2**62:
        position = key.cast(pl.Int64, strict=False) - int(levels[0])
        return pl.when(position.is_between(0, count - 1)).then(position).otherwise(count)
    return key.replace_strict(levels, range(count), default=count, return_dtype=pl.Int64)


def _in_order(levels: pl.Series) -> pl.Series:
    if levels.dtype not in (pl.String, pl.Categorical):
        return levels.sort()
    texts = levels.to_list()
    return levels.gather(
        sorted(range(len(texts)), key=lambda i: (float(texts[i]) if is_numeric(texts[i]) else np.inf, texts[i]))
    )


def _names(part: SliceColumn, values: pl.Series, quantiles: Quantiles) -> list[str]:
    levels = values.to_list()
    if part.quantiles:
        return [quantiles[part.column, part.quantiles].names[level] for level in levels]
    if part.bins:
        edges = [canonical(edge) for edge in part.bins]
        bins = [f"<{edges[0]}", *(f"{low}..{high}" for low, high in pairwise(edges)), f">={edges[-1]}"]
        return [bins[level] for level in levels]
    if values.dtype.is_integer():
        return list(map(str, levels))
    if values.dtype.is_numeric():
        return spellings(values)
    if all(isinstance(level, datetime) and level.time() == time() for level in levels):
        levels = [level.date() for level in levels]
    return list(map(_name, levels))


def _name(level: object) -> str:
    if isinstance(level, str):
        return level
    return level.isoformat() if isinstance(level, date) else canonical(level)


def _refuse_same_names(slicings: list[Slicing]) -> None:
    seen: dict[frozenset[tuple[str, str | None]], Slicing] = {}
    uses = Counter(frozenset(each.spec.names) for each in slicings)
    for slicing in (each for each in slicings if uses[frozenset(each.spec.names)] > 1):
        for slice in slicing.slices:
            if None not in slice.values() and seen.setdefault(frozenset(slice.items()), slicing) is not slicing:
                raise ConfigError(
                    f"Two slicings by {' and '.join(map(repr, slice))} both have a slice {slice}. Keep one, or give "
                    "the column a second name under the dataset's `columns`."
                )
