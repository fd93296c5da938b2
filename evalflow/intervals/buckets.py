"""Puts every independent unit (a row, a cluster or a time point) into a bucket, the same way on every run."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from evalflow.core.columns import ALSO_CLUSTER, CLUSTER, PIECE
from evalflow.data.hashing import mix, stable_hash
from evalflow.data.rows import Rows
from evalflow.data.slicing import Slicing
from evalflow.engine.grouping import TimeLayout, Unit
from evalflow.engine.terms import Array, Term, apply
from evalflow.intervals.timeline import Timeline, stretch_of_time

MOST_BUCKETS = 1024  # a variance from so many moves an interval's width by about 2%
FEWEST_BUCKETS = 32
_TABLE_CELLS = 1 << 18  # slices × buckets × classes: more would outgrow a batch of rows
_TIMES_SAMPLED = 8192  # eight for each bucket are enough to make stretches of similar size
_CLUSTER_HASH = "bucket:cluster"


class Bucketing(NamedTuple):
    """The buckets of one slicing."""

    bucket: Term
    size: int  # the number of buckets
    time_layout: TimeLayout | None = None


@dataclass(frozen=True)
class BucketPlan:
    """One kind of unit. `columns` must be added to the rows for the terms to read."""

    unit: Unit
    random: Term  # 64 random bits for each row's unit
    most: int
    columns: dict[str, pl.Expr] = field(default_factory=dict)
    own_bucket: Bucketing | None = None  # where the rows are few enough for one each: the ordinary jackknife
    timeline: Timeline | None = None

    def of(self, slicing: Slicing, code: Term, classes: int) -> Bucketing:
        room = _TABLE_CELLS // (len(slicing.slices) * classes)
        count = min(max(_power_of_two_below(room), FEWEST_BUCKETS), self.most)
        if self.timeline:
            spans = slicing.times[self.timeline.column]
            bucket, time_layout = stretch_of_time(self.timeline, spans, code, self.random, count)
            return Bucketing(bucket, count, time_layout)
        if self.own_bucket and self.own_bucket.size <= count:
            return self.own_bucket
        return Bucketing(apply(_top_bits, self.random, count.bit_length() - 1), count)


def plan_buckets(rows: Rows, seed: int) -> list[BucketPlan]:
    """Clusters and each column of times are a kind of unit. Of their intervals, the widest is reported."""
    schema = rows.table.schema
    salt = mix(np.array([seed % 2**64], dtype=np.uint64))[0]
    most = rows.pieces or MOST_BUCKETS
    identity = rows.identity
    by_row = apply(_salted, Term(identity), salt)
    if rows.pieces:
        by_row = apply(_piece_first, by_row, Term(PIECE), rows.pieces.bit_length() - 1)

    plans = []
    if CLUSTER in schema:
        columns = {_CLUSTER_HASH: stable_hash([pl.col(CLUSTER)])}
        plans.append(BucketPlan("cluster", apply(_salted, Term(_CLUSTER_HASH), salt), MOST_BUCKETS, columns))
    for column in rows.time_columns:
        timeline = Timeline.of_sample(column, _sample_of_times(rows, column))
        columns = {timeline.term.key: rows.time_as_number(column)}
        plans.append(BucketPlan("time", by_row, most, columns, timeline=timeline))
    if ALSO_CLUSTER in schema:  # it comes last, as only the first kind must give an interval
        plans.append(BucketPlan("cluster", apply(_salted, Term(ALSO_CLUSTER), salt), MOST_BUCKETS))
    return plans or [BucketPlan("row", by_row, most, own_bucket=_own_bucket(rows, identity))]


def _own_bucket(rows: Rows, identity: str) -> Bucketing | None:
    if rows.count > MOST_BUCKETS:
        return None
    (found,) = rows.table.ask(lambda part: part.select(identity))
    known = np.unique(found.to_series().to_numpy())
    return Bucketing(apply(_position_among, Term(identity), known), max(_power_of_two_below(2 * len(known) - 1), 2))


def _sample_of_times(rows: Rows, column: str) -> Array:
    picked = rows.in_sample_of(_TIMES_SAMPLED)
    time = rows.time_as_number(column)  # outside the query, since `rows` cannot travel to a cluster
    (sample,) = rows.table.ask(lambda part: part.filter(picked).select(time))
    return sample.to_series().to_numpy()


def _power_of_two_below(number: int) -> int:
    return 1 << max(number.bit_length() - 1, 0)


def _salted(identity: Array, salt: np.uint64) -> Array:
    return mix(identity.view(np.uint64) + salt)


def _piece_first(random: Array, piece: Array, bits: int) -> Array:
    """A row with a large `frequency` is cut into pieces, and a piece's number is its bucket: the top bits."""
    return np.where(piece < 0, random, (piece.astype(np.uint64) << (64 - bits)) | (random >> bits))


def _top_bits(random: Array, bits: int) -> Array:
    return np.asarray(random >> (64 - bits)).view(np.int64)


def _position_among(identity: Array, known: Array) -> Array:
    return np.asarray(known.searchsorted(identity))
