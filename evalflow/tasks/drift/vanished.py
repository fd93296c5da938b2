"""Finds the reference's slices that today lacks, though an ordinary day would have them."""

import numpy as np
import polars as pl

from evalflow.data.slicing import Slicing
from evalflow.engine.terms import Array
from evalflow.result.records import Slice
from evalflow.tasks.drift.pairing import Pairing

# Of today's rows, by the slice's share of the reference. Rarer slices come and go; this one would be empty by chance
# far less than once in a million times, which leaves room for rows that come in bursts.
_EXPECTED_ROWS = 20


def vanished_slices(pairing: Pairing, of_reference: Slicing) -> list[tuple[Slice, int]]:
    """Each with its rows in the reference. Slices of time never come back, so they are not missed."""
    if any(pairing.subjects):
        return []
    expected = of_reference.rows / of_reference.rows.sum() * pairing.slicing.rows.sum()
    is_missed = expected >= _EXPECTED_ROWS
    is_missed &= ~np.isin(np.arange(len(is_missed)), pairing.partners)
    if pairing.periods and is_missed.any():
        is_missed &= _is_in_every_period(pairing, pairing.periods.count)  # as a slice of weekends is not
    return [(of_reference.slices[index], int(of_reference.rows[index])) for index in np.flatnonzero(is_missed)]


def _is_in_every_period(pairing: Pairing, periods: int) -> Array:
    """For each of the reference's slices. Periods that are cut short, as the first and last may be, are excused."""
    layout = pairing.reference.layout
    cell = layout.columns["cell"].alias("cell")
    (found,) = pairing.reference.rows.table.ask(lambda part: part.group_by(cell).agg(rows=pl.len()))
    counts = np.bincount(found["cell"].to_numpy(), found["rows"].to_numpy(), minlength=layout.slices * layout.width)
    by_period = counts.reshape(layout.slices, layout.width)[:, :periods]
    sizes = by_period.sum(axis=0)
    is_cut_short = np.zeros(periods, dtype=bool)
    is_cut_short[[0, -1]] = sizes[[0, -1]] < np.median(sizes) / 2
    return np.asarray((by_period[:, ~is_cut_short] > 0).all(axis=1))
