"""Datasets that several evaluations read. Each is read once, for all their columns, and held until the last is done."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from evalflow.core.columns import KEPT, ROW
from evalflow.data.table import LazyTable, bytes_of_row
from evalflow.errors import EvalflowError
from evalflow.sources.dataset import Wanted
from evalflow.sources.staging import keep

if TYPE_CHECKING:
    from evalflow.data.inputs import Opened

Outcome = TypeVar("Outcome")

MEMORY_BYTES = 1 << 30  # of all that is held; the rest waits on disk


@dataclass
class _Held:
    dataset: "Opened"
    wanted: list[Wanted]


@dataclass
class SharedDatasets:
    # For each of them, the columns that its evaluations are expected to want.
    _foreseen: dict[str, dict[Wanted, None]] = field(default_factory=dict)
    _held: dict[str, _Held] = field(default_factory=dict)
    # By the datasets that they come from: what has been worked out, and the bytes of memory that are taken.
    _outcomes: dict[frozenset[str], dict[Hashable, Any]] = field(default_factory=dict)
    _bytes: dict[frozenset[str], int] = field(default_factory=dict)

    def share(self, name: str) -> None:
        self._foreseen[name] = {}

    def is_shared(self, name: str) -> bool:
        return name in self._foreseen

    def foresee(self, name: str, wanted: Wanted) -> None:
        if self.is_shared(name):
            self._foreseen[name][wanted] = None

    def open(self, name: str, wanted: list[Wanted], read: Callable[[list[Wanted]], "Opened"]) -> "Opened":
        """The dataset with these columns. It is `read` only if some are not held."""
        if not self.is_shared(name):
            return read(wanted)
        if name not in self._held or not set(wanted) <= set(self._held[name].wanted):
            self._forget(name)
            together = list(dict.fromkeys([*self._foreseen[name], *wanted]))
            try:
                self._held[name] = _Held(read(together), together)
            except EvalflowError:
                if len(together) == len(wanted):
                    raise
                # The columns may lie in different sheets. Or the fault is another evaluation's, which will meet it.
                self._forget(name)
                self._held[name] = _Held(read(wanted), wanted)
            self._foreseen[name] = dict.fromkeys(self._held[name].wanted)
        whole = self._held[name].dataset
        if whole.depends_on_request:  # one evaluation's columns must not choose the rows of another
            is_own_reading = set(wanted) == set(self._held[name].wanted)
            self._stop_sharing(name)
            return whole if is_own_reading else read(wanted)
        kept = [KEPT] if KEPT in whole.table.schema else []
        return replace(whole, table=whole.table.select(ROW, *kept, *(each.alias for each in wanted)))

    def columns_held(self, name: str) -> list[Wanted]:
        return self._held[name].wanted if name in self._held else []

    def are_held(self, names: Collection[str]) -> bool:
        return all(name in self._held for name in names)

    def once(self, names: Collection[str], key: Hashable, make: Callable[[], Outcome]) -> Outcome:
        """Something that is worked out from these datasets. It is kept for as long as they all are held."""
        if not self.are_held(names):
            return make()
        outcomes = self._outcomes.setdefault(frozenset(names), {})
        if key not in outcomes:
            outcomes[key] = make()
        outcome: Outcome = outcomes[key]
        return outcome

    def stored(
        self, names: Collection[str], table: LazyTable, rows: int, scratch: Path, *, is_cheap: bool
    ) -> LazyTable:
        """Rows from these datasets, computed now. A table that `is_cheap` to read again is not copied to disk."""
        size = rows * bytes_of_row(table.schema)
        if sum(self._bytes.values()) + size <= MEMORY_BYTES:
            self._bytes[frozenset(names)] = self._bytes.get(frozenset(names), 0) + size
            return table.in_memory()
        if is_cheap or table.workers.remote:  # a cluster spills by itself
            return table
        return table.pipe(partial(keep, on_disk=True), rows, scratch)

    def keep_only(self, names: Collection[str]) -> None:
        """Lets go of the others."""
        for name in [name for name in self._foreseen if name not in names]:
            self._stop_sharing(name)

    def _stop_sharing(self, name: str) -> None:
        del self._foreseen[name]
        self._forget(name)

    def _forget(self, name: str) -> None:
        self._held.pop(name, None)
        for by_names in self._outcomes, self._bytes:
            for names in [names for names in by_names if name in names]:
                del by_names[names]
