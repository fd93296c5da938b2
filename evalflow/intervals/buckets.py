"""Puts every independent unit (a row, a cluster or a moment in time) into a bucket, the same way on every run."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from evalflow.data.dataset import ROW
from evalflow.data.rows import CLUSTER, TIME, Rows
from evalflow.data.slices import Slicing
from evalflow.engine.grouping import Unit
from evalflow.engine.terms import Array, Term, apply

MOST_BUCKETS, FEWEST_BUCKETS = 1024, 32
_TABLE_CELLS = 1 << 18  # slices × buckets × classes: more would outgrow a batch of rows
_TIMES_SAMPLED = 8192
_CLUSTER_WORD, _TIME_NUMBER = "bucket:cluster {}", "bucket:time"


@dataclass(frozen=True)
class Buckets:
    """One kind of unit. `columns` must be added to the rows for the terms to read."""

    unit: Unit
    columns: dict[str, pl.Expr]
    random: Term  # 64 random bits for each row's unit
    source_rows: int
    times: tuple[Array, ...] | None = None  # the arguments of `_position_in_time` that a sample of times gives

    def of(self, slicing: Slicing, code: Term, classes: int) -> tuple[Term, int]:
        """Each row's bucket, and the number of buckets."""
        room = _TABLE_CELLS // (len(slicing.slices) * max(classes, 1))
        count = min(max(1 << max(room.bit_length() - 1, 0), FEWEST_BUCKETS), MOST_BUCKETS)
        if self.times and slicing.times is not None:
            starts, ends = (_position_in_time(slicing.times[:, end], end, *self.times) for end in (0, 1))
            position = apply(_position_in_time, Term(_TIME_NUMBER), (self.random >> 11) * 2.0**-53, *self.times)
            return apply(_within_span, position, code, starts, count / np.maximum(ends - starts, 1e-15), count), count
        if self.unit == "row" and self.source_rows <= count:  # a bucket for each row: the ordinary jackknife
            return Term(ROW), max(1 << (self.source_rows - 1).bit_length(), 2)
        return apply(_top_bits, self.random, count.bit_length() - 1), count


def plan_buckets(rows: Rows, seed: int) -> list[Buckets]:
    """With both clusters and time there are two kinds, and the wider interval is reported."""
    schema, salt = rows.table.schema, _mix(np.array([seed % 2**64], dtype=np.uint64))[0]
    by_row, plans = apply(_hash, salt, Term(ROW)), []
    if CLUSTER in schema:
        words = {_CLUSTER_WORD.format(index): word for index, word in enumerate(_cluster_words(rows))}
        plans.append(Buckets("cluster", words, apply(_hash, salt, *map(Term, words)), rows.source_rows))
    if TIME in schema:
        time, stride = pl.col(TIME).to_physical(), rows.count // _TIMES_SAMPLED + 1
        # A hash picks the sample, since every so-manieth row of a panel may always be the same few moments.
        picked = (pl.col(ROW).cast(pl.UInt64) * 0x9E3779B97F4A7C15) <= (2**64 - 1) // stride
        (sample,) = rows.table.ask(lambda part: part.filter(picked).select(time))
        plans.append(
            Buckets("time", {_TIME_NUMBER: time}, by_row, rows.source_rows, _time_cells(sample.to_series().to_numpy()))
        )
    return plans or [Buckets("row", {}, by_row, rows.source_rows)]


def _cluster_words(rows: Rows) -> list[pl.Expr]:
    """The cluster's text, eight bytes at a time. Polars' own hash may change from one version to the next."""
    text = pl.col(CLUSTER).cast(pl.String)
    (longest,) = rows.table.ask(lambda part: part.select(text.str.len_bytes().max()))
    words = -(-max(longest.to_series().drop_nulls().to_list()) // 8) or 1
    padded = (text + " " * (8 * words)).cast(pl.Binary)
    return [padded.bin.slice(8 * index, 8).bin.reinterpret(dtype=pl.Int64) for index in range(words)]


def _mix(bits: Array) -> Array:
    """SplitMix64's output function, in place."""
    bits += np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits ^= bits >> shift
        bits *= np.uint64(factor)
    bits ^= bits >> 31
    return bits


def _hash(salt: np.uint64, first: Array, *others: Array) -> Array:
    state = _mix(first.view(np.uint64) + salt)
    for word in others:
        state = _mix(word.view(np.uint64) + state)
    return state


def _top_bits(random: Array, bits: int) -> Array:
    return np.asarray(random >> (64 - bits)).view(np.int64)


def _time_cells(sample: Array) -> tuple[Array, ...]:
    """For each distinct time: itself, the share of rows before it, its own share, and the gap to the next time."""
    times, counts = np.unique(sample if len(sample) else [0], return_counts=True)
    shares = counts / counts.sum()
    gaps = np.where(counts > 1, 0, np.diff(times, append=times[-1]))  # 0 marks a moment that many rows share
    return times, np.cumsum(shares) - shares, shares, gaps


def _position_in_time(
    time: Array, chance: Array | int, times: Array, before: Array, shares: Array, gaps: Array
) -> Array:
    """The share of rows that come earlier. Rows of a crowded moment are spread over its share by `chance`."""
    cells = np.maximum(times.searchsorted(time, side="right") - 1, 0)
    gap = gaps.take(cells)
    within = np.where(gap > 0, (time - times.take(cells)) / gap, chance)
    return np.asarray(before.take(cells) + shares.take(cells) * within)


def _within_span(position: Array, code: Array, starts: Array, stretch: Array, count: int) -> Array:
    return np.asarray(np.clip((position - starts.take(code)) * stretch.take(code), 0, count - 1).astype(np.intp))
