"""Passes over the rows in blocks, on threads. A temporary copy of a whole column would cost more than the arithmetic.

The blocks depend on the data alone and are added in their order, so the number of threads changes no sum.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import TypeVar

import numpy as np

from evalflow.core.workers import map_on_threads
from evalflow.fitting.sample import Floats

Block = TypeVar("Block")
Outcome = TypeVar("Outcome")

BLOCK_CELLS = 1 << 17  # a megabyte, which fits the processor's cache
_MOST_ROWS = 1 << 16
_FEWEST_ROWS = 1024  # with fewer, Python's own time would outweigh the arithmetic


def slices(count: int, step: int) -> list[slice]:
    step = max(step, 1)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def row_blocks(rows: int, columns: int = 1, *, fewest: int = 0) -> list[slice]:
    return slices(rows, max(min(BLOCK_CELLS // max(columns, 1), _MOST_ROWS), _FEWEST_ROWS, fewest))


def each(function: Callable[[Block], Outcome], blocks: Sequence[Block]) -> Iterator[Outcome]:
    """Overflows raise no warning: trial steps have them, and what is wrong with a result is named by later checks."""
    quietly = np.errstate(all="ignore")(function)
    return map_on_threads(quietly, blocks) if len(blocks) > 1 else map(quietly, blocks)


def summed(function: Callable[[Block], Outcome], blocks: Sequence[Block]) -> Outcome:
    return reduce(operator.add, each(function, blocks))


def joined(function: Callable[[slice], Floats], blocks: Sequence[slice]) -> Floats:
    """One number for each row."""
    values = np.empty(blocks[-1].stop)
    for _ in each(lambda at: np.copyto(values[at], function(at)), blocks):
        pass
    return values


def dot(left: Floats, right: Floats) -> float:
    """`@` would start threads of its own."""
    return float(np.einsum("i,i->", left, right))


def constant(value: float, rows: int) -> Floats:
    """Takes no memory."""
    return np.broadcast_to(value, rows)
