"""Brings the pieces of each stretch together, and applies a function to stretches wherever they then are.

On a cluster, neighbouring stretches travel and are read together as a *shard*, so that there are no more shards than
parts. On one machine nothing travels, and each stretch is a shard.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from evalflow.core.exchange import exchange
from evalflow.core.workers import Workers
from evalflow.engine.runs import Piece, SortedRun, sample_keys
from evalflow.engine.terms import Array

_MOST_SAMPLED_KEYS = 1 << 20  # thousands for each stretch

Stretch = list[Piece]  # in the order of the dataset's rows


class Shards(NamedTuple):
    """The stretches of one dataset."""

    pieces: list[list[Any]]  # for each shard, handles to lists of pieces
    per_shard: int
    workers: Workers


class KeySample(NamedTuple):
    keys: Array
    rows: int  # that it was drawn from


def sample_of(runs: list[Any], workers: Workers) -> KeySample:
    """`runs` has a handle to the sorted runs of each part."""
    most = math.ceil(_MOST_SAMPLED_KEYS / len(runs))
    samples = workers.gather(workers.map(_sample_part, [(of_part, most) for of_part in runs]))
    return KeySample(np.concatenate([each.keys for each in samples]), sum(each.rows for each in samples))


def _sample_part(runs: list[SortedRun], most: int) -> KeySample:
    keys = sample_keys(runs)
    return KeySample(keys[:: len(keys) // most + 1].copy(), sum(run.rows for run in runs))


def cut_into_stretches(datasets: Sequence[list[Any]], bounds: Array, workers: Workers) -> list[Shards]:
    """Each dataset is given as handles to the runs of its parts. All get the same shards."""
    count = len(bounds) + 1
    per_shard = math.ceil(count / max(map(len, datasets))) if workers.remote else 1
    shards = range(math.ceil(count / per_shard))
    split = partial(_split_pieces, per_shard=per_shard)
    cut = [workers.map(cut_runs, [(of_part, bounds) for of_part in runs]) for runs in datasets]
    return [Shards(exchange(parts, split, shards, workers), per_shard, workers) for parts in cut]


def cut_runs(runs: list[SortedRun], bounds: Array) -> list[Piece]:
    return [piece for run in runs for piece in run.cut(bounds) if piece.rows]


def _split_pieces(parts: list[list[Piece]], spans: Sequence[range], per_shard: int) -> list[list[Piece]]:
    by_span: list[list[Piece]] = [[] for _ in spans]
    for piece in chain(*parts):
        shard = piece.stretch // per_shard
        by_span[(shard - spans[0].start) // len(spans[0])].append(piece)
    return by_span


def map_stretches(
    function: Callable[..., Any], datasets: Sequence[Shards], arguments: Mapping[int, tuple[Any, ...]]
) -> list[Any]:
    """For each stretch in `arguments`, which ascend: `function` of each dataset's stretch and of those arguments."""
    workers = datasets[0].workers
    by_shard: dict[int, dict[int, tuple[Any, ...]]] = {}
    for stretch, own in arguments.items():
        by_shard.setdefault(stretch // datasets[0].per_shard, {})[stretch] = own
    calls = [(function, wanted, *(each.pieces[shard] for each in datasets)) for shard, wanted in by_shard.items()]
    return list(chain(*workers.gather(workers.map(_read_shard, calls))))


def _read_shard(
    function: Callable[..., Any], arguments: Mapping[int, tuple[Any, ...]], *shards: list[list[Piece]]
) -> list[Any]:
    outcomes = []
    for stretch, own in arguments.items():
        stretches = [[piece for piece in chain(*shard) if piece.stretch == stretch] for shard in shards]
        outcomes.append(function(*stretches, *own))
    return outcomes
