"""What is left of some whole series once they are reduced. Each state merges with that of other series."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Protocol, Self

import numpy as np

from evalflow.core.fibonacci_hashing import FIBONACCI_FACTOR
from evalflow.engine.segments import as_integers
from evalflow.engine.sorting import sort_by_key, starts_of_groups
from evalflow.engine.terms import Array, Term

_MOST_TIMES = 1 << 20  # over all slices; each takes about 50 bytes
_FEWEST_TIMES = 128  # in one slice, however many slices there are
_HASH_BITS = 53  # as many as a float holds


class State(Protocol):
    def merged(self, other: Self) -> Self:
        """May change this one, and share parts of the other."""


@dataclass(frozen=True, eq=False)
class OverSeries:
    """A reduction that needs whole series. A pass that has one cuts its batches only between series."""

    state: Term  # gives a `State` for a batch

    @property
    def terms(self) -> tuple[Term]:
        return (self.state,)

    def reduce(self, state: State) -> State:
        return state

    def merge(self, first: State, second: State) -> State:
        return first.merged(second)


@dataclass
class SliceSums:
    """Sums by name, with the slice as their last axis. A batch has few of many slices, so it lists those."""

    size: int  # the number of slices
    slices: Array | None  # None stands for all
    sums: dict[str, Array]
    faults: dict[str, Array]  # by reason, the most basic first: how many segments leave the slice undefined

    def __getitem__(self, name: str) -> Array:
        """0 if no batch has added to it."""
        return self.sums[name] if name in self.sums else np.zeros(self.size)

    def merged(self, other: "SliceSums") -> "SliceSums":
        return self.of_all_slices()._add(other)

    def of_all_slices(self) -> "SliceSums":
        return self if self.slices is None else SliceSums(self.size, None, {}, {})._add(self)

    def _add(self, other: "SliceSums") -> "SliceSums":
        slices = slice(None) if other.slices is None else other.slices
        for totals, parts in (self.sums, other.sums), (self.faults, other.faults):
            for name, part in parts.items():
                if name not in totals:
                    totals[name] = np.zeros((*part.shape[:-1], self.size))
                totals[name][..., slices] += part
        return self


@dataclass
class Records:
    """A short record for each of some things, such as series. The first column tells them apart."""

    batches: list[dict[str, Array]]
    most: int | None = None  # if there are more, those with the lowest first column are kept, each once
    _count: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self._count = sum(len(next(iter(batch.values()))) for batch in self.batches)

    def merged(self, other: "Records") -> "Records":
        self.batches += other.batches
        self._count += other._count
        is_overfull = self.most is not None and self._count > 2 * self.most
        return Records([self.columns()], self.most) if is_overfull else self

    def columns(self) -> dict[str, Array]:
        """In the order of the first column, so that it does not matter how the series came."""
        columns = {name: np.concatenate([batch[name] for batch in self.batches]) for name in self.batches[0]}
        first = as_integers(next(iter(columns.values())))
        first, order = sort_by_key([first, np.arange(len(first))])
        if self.most is not None:
            order = order[starts_of_groups(first)[: self.most]]
        return {name: values.take(order, axis=0) for name, values in columns.items()}


@dataclass(frozen=True)
class TimeSums:
    """Sums across series at each distinct time of each slice, in the order of slice and time.

    A slice with too many times keeps a sample of them, which is halved until it fits (adaptive sampling: Flajolet,
    1990). A hash of the time decides, so every batch keeps the same ones, and each sum that is kept is complete.
    """

    slices: Array
    times: Array
    sums: Array  # a row for each amount
    halvings: Array  # by slice: how often its sample was halved
    waiting: tuple["TimeSums", ...] = ()  # further batches; adding each at once would copy the sums each time

    @classmethod
    def of(cls, slices: Array, times: Array, amounts: Iterable[Array], halvings: Array) -> "TimeSums":
        """From each amount at every distinct slice and time. The sample is halved at least as often as given."""
        most = max(_MOST_TIMES // len(halvings), _FEWEST_TIMES)
        kept = np.arange(len(times))
        if halvings.any() or len(times) > most:
            chance = _chance_of(times)
            while True:
                kept = kept[chance[kept] < (0.5**halvings)[slices[kept]]]
                is_overfull = np.bincount(slices[kept], minlength=len(halvings)) > most
                if not is_overfull.any():
                    break
                halvings = halvings + is_overfull
        return cls(slices[kept], times[kept], np.array([each[kept] for each in amounts], np.float64), halvings)

    def merged(self, other: "TimeSums") -> "TimeSums":
        if not other.waiting and self._has_times_of(other):
            self.sums[:] += other.sums
            return self
        joined = replace(self, waiting=(*self.waiting, replace(other, waiting=()), *other.waiting))
        has_doubled = sum(len(each.times) for each in joined.waiting) >= len(self.times)
        return joined.added_up() if has_doubled else joined

    def added_up(self) -> "TimeSums":
        if not self.waiting:
            return self
        batches = [self, *self.waiting]
        slices = np.concatenate([each.slices for each in batches])
        times = np.concatenate([each.times for each in batches])
        order = np.lexsort((as_integers(times), slices))
        firsts = starts_of_groups(slices[order], times[order])
        cell = np.empty(len(order), np.intp)
        cell[order] = np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(order)))
        amounts = (np.bincount(cell, each) for each in np.hstack([each.sums for each in batches]))
        halvings = np.max([each.halvings for each in batches], axis=0)
        return TimeSums.of(slices[order[firsts]], times[order[firsts]], amounts, halvings)

    def _has_times_of(self, other: "TimeSums") -> bool:
        pairs = (self.times, other.times), (self.slices, other.slices), (self.halvings, other.halvings)
        return all(np.array_equal(*pair) for pair in pairs)


def _chance_of(times: Array) -> Array:
    """From 0 to 1. One product would keep evenly spaced times, which might all be Mondays."""
    bits = as_integers(times).view(np.uint64) * np.uint64(FIBONACCI_FACTOR)
    bits = (bits ^ (bits >> 32)) * np.uint64(FIBONACCI_FACTOR)
    return np.asarray((bits >> (64 - _HASH_BITS)) * 2.0**-_HASH_BITS)
