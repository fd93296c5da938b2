"""Compares a column of text or of true and false: counts each level in both datasets."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from evalflow.core.batches import all_batches
from evalflow.data.labels import MAX_CLASSES, canonical, is_numeric, spellings
from evalflow.engine.terms import Array
from evalflow.sources.missing import SPELLINGS
from evalflow.tasks.drift.columns import ColumnPair, Stored
from evalflow.tasks.drift.distributions import BinTotals, Distributions
from evalflow.tasks.drift.pairing import CellLayout, Pairing, Side

MOST_LEVELS = MAX_CLASSES
_BATCH_ROWS = 1 << 18  # a column of ids is given up after one batch
_OTHERS = "\0"  # stands for all new levels, if today has too many to count them apart
_PRESENT = "a value"


class TooManyLevelsError(Exception):
    """The reference has more than MOST_LEVELS."""


class ChangedTypeError(Exception):
    """Today's values are of a type that none of the reference's levels could be."""


def compare_levels(pair: ColumnPair, pairing: Pairing) -> Iterator[Distributions]:
    """For each of today's slices."""
    if (reference := _count(pairing.reference, pair.reference.cells, MOST_LEVELS)) is None:
        raise TooManyLevelsError
    usual = _Spelled.of(reference["level"], pair)
    _check_type(pair, usual.labels)
    if (today := _count(pairing.today, pair.today.cells, 2 * MOST_LEVELS)) is None:
        text = pair.today.cells.cast(pl.String)
        known = [*usual.values.drop_nulls().cast(pl.String), *usual.labels, *SPELLINGS, ""]
        is_new = pair.today.is_present & ~text.is_in([each for each in known if each is not None])
        today = _count(pairing.today, pl.when(is_new).then(pl.lit(_OTHERS)).otherwise(text), None)
        assert today is not None
    own = _Spelled.of(today["level"], pair)
    return _comparisons(pairing, today, own, reference, usual, _spellings_of_missing(pair, own, usual))


def compare_presence(pair: ColumnPair, pairing: Pairing) -> Iterator[Distributions]:
    """The same, with one level for every value."""

    def counted(side: Side, stored: Stored) -> tuple[pl.DataFrame, _Spelled]:
        found = _count(side, pl.when(stored.is_present).then(pl.lit(_PRESENT)), None)
        assert found is not None
        return found, _Spelled.of(found["level"], pair)

    return _comparisons(
        pairing, *counted(pairing.today, pair.today), *counted(pairing.reference, pair.reference), set()
    )


# Counting


def _count(side: Side, levels: pl.Expr, most: int | None) -> pl.DataFrame | None:
    """The weight and the squares of each cell and level, or None if there are more than `most` levels."""
    jobs = [(part, levels, side.layout, most) for part in side.rows.table.parts]
    by_part = side.workers.gather(side.workers.map(_count_part, jobs))
    if any(found is None for found in by_part):
        return None
    return _merged([each for found in by_part for each in found], most)


def _count_part(part: pl.LazyFrame, levels: pl.Expr, layout: CellLayout, most: int | None) -> list[pl.DataFrame] | None:
    keys = ["level", *(["cell"] if "cell" in layout.columns else [])]
    sums = {name: pl.col(name).sum() if name in layout.columns else pl.len() for name in ("weight", "squares")}
    so_far: list[pl.DataFrame] = []
    for batch in all_batches(part.select(level=levels, **layout.columns), _BATCH_ROWS):
        found = batch.group_by(keys).agg(**sums)
        level = pl.col("level")
        found = found.select(
            level if found["level"].dtype.is_numeric() else level.cast(pl.String),  # a category's code is its process's
            pl.col("weight", "squares").cast(pl.Float64),
            cell="cell" if "cell" in keys else pl.lit(0, pl.Int32),
        )
        if (merged := _merged([*so_far, found], most)) is None:
            return None
        so_far = [merged]
    return so_far


def _merged(counts: list[pl.DataFrame], most: int | None) -> pl.DataFrame | None:
    merged = counts[0]
    if len(counts) > 1:
        merged = pl.concat(counts).group_by("level", "cell").agg(pl.all().sum()).select(merged.columns)
    return None if most and merged["level"].n_unique() > most else merged


# Spelling


class _Spelled(NamedTuple):
    values: pl.Series  # the distinct ones, as they are stored
    labels: list[str]  # for each; empty for a null

    @classmethod
    def of(cls, levels: pl.Series, pair: ColumnPair) -> "_Spelled":
        """Where the storage differs, 1.0 is 1 and TRUE is true. Between two typed columns of text, all is as it is."""
        values = levels.unique()
        if values.dtype.is_numeric():
            known = values.drop_nulls().drop_nans()
            by_value = dict(zip(known, spellings(known), strict=True))
            return cls(values, [by_value.get(each, "") for each in values])
        texts = values.fill_null("").to_list()
        if pair.today.has_types and pair.reference.has_types:
            return cls(values, [each if each.strip() else "" for each in texts])
        if pair.today.family == "numbers":  # its 1.50 has become 1.5
            texts = [float(each) if is_numeric(each) and "." in each else each for each in texts]
        return cls(values, list(map(canonical, texts)))


def _check_type(pair: ColumnPair, usual: list[str]) -> None:
    family = pair.today.family
    if family == "numbers":
        fits = any(map(is_numeric, usual))
    else:
        fits = family == "text" or (family == "true and false" and bool({"true", "false"}.intersection(usual)))
    if not fits and (any(usual) or pair.today.dtype.is_nested()):
        raise ChangedTypeError


def _spellings_of_missing(pair: ColumnPair, today: _Spelled, reference: _Spelled) -> set[str]:
    """NA and its kin are missing, unless something shows them to be levels, such as North America.

    They are levels in a dataset that has types or the key `missing`, and in a reference that has empty cells as well.
    """
    levels = set(reference.labels) if "" in reference.labels else set()
    for stored, spelled in ((pair.today, today), (pair.reference, reference)):
        if stored.has_types or stored.is_declared:
            levels.update(spelled.labels)
    return set(SPELLINGS - levels)


# Slice by slice


@dataclass(frozen=True)
class _SliceCounts:
    """Arrays have an entry for each period and level that has rows."""

    levels: Array
    periods: Array
    weight: Array
    squares: Array

    def table(self, bins: Array, width: int) -> BinTotals:
        cells = self.periods * len(bins) + bins.searchsorted(self.levels)
        sums = (np.bincount(cells, each, width * len(bins)) for each in (self.weight, self.squares))
        return BinTotals(*(each.astype(np.float64).reshape(width, -1) for each in sums))


def _comparisons(
    pairing: Pairing,
    today: pl.DataFrame,
    own: _Spelled,
    reference: pl.DataFrame,
    usual: _Spelled,
    missing: set[str],
) -> Iterator[Distributions]:
    labels = sorted({*own.labels, *usual.labels} - {"", *missing})
    of_today = _by_slice(today, own, labels, pairing.today.layout)
    of_reference = _by_slice(reference, usual, labels, pairing.reference.layout)
    for index, partner in enumerate(pairing.partners.tolist()):
        bins = np.unique(np.concatenate([of_today[index].levels, of_reference[partner].levels, [len(labels)]]))
        by_period = of_reference[partner].table(bins, pairing.reference.layout.width)
        totals = by_period.over_periods()
        yield Distributions(
            today=of_today[index].table(bins, 1).over_periods(),
            reference=totals,
            is_unseen=np.append(totals.present.weight == 0, False),
            groups=np.arange(len(bins)),
            labels=[labels[level] for level in bins[:-1].tolist()],
            by_period=by_period,
        )


def _by_slice(counts: pl.DataFrame, spelled: _Spelled, labels: list[str], layout: CellLayout) -> list[_SliceCounts]:
    """A level is numbered by its place among the labels, and missing comes after them. One more slice is empty."""
    positions = {label: position for position, label in enumerate(labels)}
    numbers = pl.Series("number", [positions.get(each, len(labels)) for each in spelled.labels], pl.Int64)
    numbered = counts.join(pl.DataFrame([spelled.values, numbers]), on="level", nulls_equal=True).sort("cell", "number")
    slices, periods = np.divmod(numbered["cell"].to_numpy().astype(np.intp), layout.width)
    columns: list[Any] = [numbered["number"].to_numpy(), periods, *numbered.select("weight", "squares").to_numpy().T]
    starts = slices.searchsorted(np.arange(layout.slices + 2)).tolist()
    return [_SliceCounts(*(column[start:stop] for column in columns)) for start, stop in pairwise(starts)]
