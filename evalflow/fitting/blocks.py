"""Passes over the rows in blocks, on threads. A temporary copy of a whole column would cost more than the arithmetic.

The blocks depend on the data alone and are added in their order, so the number of threads changes no sum.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from contextvars import ContextVar
from functools import cached_property, reduce
from itertools import chain, islice
from threading import Lock
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from evalflow.core.workers import map_on_threads
from evalflow.fitting.sample import Floats

Block = TypeVar("Block")
Outcome = TypeVar("Outcome")

BLOCK_CELLS = 1 << 17  # a megabyte, which fits the processor's cache
_MOST_ROWS = 1 << 16
_FEWEST_ROWS = 1024  # with fewer, Python's own time would outweigh the arithmetic
_IS_IN_A_PASS = ContextVar("is_in_a_pass", default=False)  # a pass within a block stays on that block's thread


def slices(count: int, step: int) -> list[slice]:
    step = max(step, 1)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def row_blocks(rows: int, columns: int = 1, *, fewest: int = 0) -> list[slice]:
    return slices(rows, max(min(BLOCK_CELLS // max(columns, 1), _MOST_ROWS), _FEWEST_ROWS, fewest))


def each(function: Callable[[Block], Outcome], blocks: Iterable[Block]) -> Iterator[Outcome]:
    """Overflows raise no warning: trial steps have them, and what is wrong with a result is named by later checks."""
    quietly = np.errstate(all="ignore")(function)
    rest = iter(blocks)
    first = list(islice(rest, 2))
    if len(first) < 2 or _IS_IN_A_PASS.get():
        yield from map(quietly, chain(first, rest))
        return

    def on_a_thread(block: Block) -> Outcome:
        _IS_IN_A_PASS.set(True)
        return quietly(block)

    with _ONE_BLAS_THREAD:
        yield from map_on_threads(on_a_thread, chain(first, rest))


class _OneBlasThread:
    """Threads of BLAS inside ours would only wait for each other. Its setting is global, and passes may overlap."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._passes = 0
        self._restore = ExitStack()

    @cached_property
    def _libraries(self) -> ThreadpoolController:
        return ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if not self._passes:
                self._restore.enter_context(self._libraries.limit(limits=1, user_api="blas"))
            self._passes += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._passes -= 1
            if not self._passes:
                self._restore.close()


_ONE_BLAS_THREAD = _OneBlasThread()


def run(function: Callable[[Block], object], blocks: Sequence[Block]) -> None:
    """For a function that writes its own part of an array."""
    for _ in each(function, blocks):
        pass


def summed(function: Callable[[Block], Outcome], blocks: Sequence[Block]) -> Outcome:
    return reduce(operator.add, each(function, blocks))


def joined(function: Callable[[slice], Floats], blocks: Sequence[slice]) -> Floats:
    """One number for each row."""
    values = np.empty(blocks[-1].stop)
    run(lambda at: np.copyto(values[at], function(at)), blocks)
    return values


def dot(left: Floats, right: Floats) -> float:
    """Unlike `@`, it is quick on a `constant` too, and starts no threads."""
    return float(np.einsum("i,i->", left, right))


def constant(value: float, rows: int) -> Floats:
    """Takes no memory."""
    return np.broadcast_to(value, rows)
