"""Where work runs. The engine sees only this interface, so threads and a cluster run the same code."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol, TypeVar

import numpy as np
import polars as pl

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class Workers(Protocol):
    @property
    def remote(self) -> bool: ...

    def map(self, function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> list[Any]:
        """Handles to the calls' results. An argument may be a handle, or a list of handles."""

    def gather(self, handles: list[Any]) -> list[Any]:
        """The results behind handles."""


class Threads:
    """This machine. A handle is the result itself."""

    remote = False

    def map(self, function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> list[Any]:
        if len(calls) == 1:
            return [function(*calls[0])]
        return list(map_on_threads(lambda arguments: function(*arguments), calls))

    def gather(self, handles: list[Any]) -> list[Any]:
        return handles


def map_on_threads(function: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
    """Map on threads, reading only a little ahead. The fixed order keeps sums the same for any number of threads."""
    threads = min(pl.thread_pool_size(), 8)  # beyond that, threads mostly wait for the interpreter
    # Freeing one large block makes glibc keep freed memory; otherwise every batch's arrays fault in afresh.
    np.empty(31 << 20, np.uint8)
    waiting = deque[Future[Outcome]]()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > threads + 1:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
