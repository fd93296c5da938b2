"""Keeps parsed rows, in memory while they are few and on disk after that, and remembers where each came from."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile

import polars as pl

from evalflow.core.batches import all_batches
from evalflow.core.spill import writing_temporary_file
from evalflow.errors import DataError, NotArrivedError
from evalflow.sources.table import SourceTable, and_more

IN_MEMORY_BYTES = 384 << 20
_PART_BYTES = 64 << 20
_MOST_PARTS = 64  # then they are merged: each is an open file, and a process may be allowed only 256
_SMALL_BATCH_BYTES = 1 << 18  # smaller batches are copied into one, since each adds to the cost of every pass
_ROWS_AT_ONCE = 100_000  # so few fit in memory, and need not be computed in batches


@dataclass
class Batch:
    """Consecutive rows of one file."""

    frame: pl.DataFrame
    lines: Sequence[int]  # the line of each row, from 0 at the batch's start
    line_count: int
    faults: list[tuple[int, str]] = field(default_factory=list)  # lines that are not rows, and why not
    ends_in_total: bool = False


@dataclass(frozen=True)
class Origin:
    """One file's batches."""

    place: str  # `data.csv, line`
    first_line: int
    batches: Iterable[Batch]


class RowStore:
    def __init__(self, scratch: Path, *, on_disk: bool = False) -> None:
        self._scratch = scratch
        self._is_on_disk = on_disk  # or else it will be, once the rows are many
        self._held: list[pl.DataFrame] = []
        self._bytes = 0.0
        self._merged: list[pl.LazyFrame] = []
        self._parts: list[pl.LazyFrame] = []

    def add(self, frame: pl.DataFrame) -> None:
        self._held.append(frame)
        self._bytes += size_in_memory(frame)
        if self._bytes > (min(_PART_BYTES, IN_MEMORY_BYTES) if self._is_on_disk else IN_MEMORY_BYTES):
            self._spill()

    def _spill(self) -> None:
        self._is_on_disk = True
        self._parts.append(self._written(pl.concat(self._held).lazy()))
        self._held = []
        self._bytes = 0
        if len(self._parts) == _MOST_PARTS:
            self._merged.append(self._written(pl.concat(self._parts)))
            self._parts = []

    def _written(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        with writing_temporary_file(), TemporaryFile(dir=self._scratch) as file:
            rows.sink_parquet(file, compression="uncompressed", statistics=False)
            file.seek(0)
            return pl.scan_parquet(file)  # the scan keeps the file alive

    def frame(self) -> pl.LazyFrame:
        if not self._is_on_disk:
            is_fragmented = len(self._held) > 1 and self._bytes / len(self._held) < _SMALL_BATCH_BYTES
            return pl.concat(self._held, rechunk=is_fragmented).lazy()
        if self._held:
            self._spill()
        return pl.concat([*self._merged, *self._parts], parallel=False)


def size_in_memory(frame: pl.DataFrame) -> float:
    # Polars leaves the 16-byte view of each string out of its estimate.
    return frame.estimated_size() + 16 * frame.height * frame.dtypes.count(pl.String())


def keep(frame: pl.LazyFrame, rows: int | None, scratch: Path, *, on_disk: bool = False) -> pl.LazyFrame:
    """Compute a frame once, so that its cells are not parsed again on every pass."""
    store = RowStore(scratch, on_disk=on_disk)
    for batch in all_batches(frame) if rows is None or rows > _ROWS_AT_ONCE else [frame.collect()]:
        store.add(batch)
    return store.frame()


class _Places:
    """The file and the line of each row."""

    def __init__(self) -> None:
        self.rows = 0
        self._starts: list[int] = []
        self._batches: list[tuple[str, int, Sequence[int]]] = []

    def add(self, place: str, first_line: int, lines: Sequence[int]) -> None:
        self._starts.append(self.rows)
        self._batches.append((place, first_line, lines))
        self.rows += len(lines)

    def locate(self, row: int) -> str:
        index = bisect_right(self._starts, row) - 1
        place, first_line, lines = self._batches[index]
        return f"{place} {first_line + lines[row - self._starts[index]]}"


def _numbered(origin: Origin) -> Iterator[tuple[int, Batch]]:
    line = origin.first_line
    for batch in origin.batches:
        yield line, batch
        line += batch.line_count


def cells_with_commas(frame: pl.DataFrame) -> list[str]:
    """The first rows' evidence of how text writes its numbers. A point is none: real numbers have one too."""
    return [cell for row in frame.head(100).rows() for cell in row if isinstance(cell, str) and "," in cell]


def stage(origins: Iterable[Origin], scratch: Path, fingerprint: Callable[[], str]) -> SourceTable:
    """Read everything before reporting a fault, so that the message can say how many there are."""
    store = RowStore(scratch)
    places = _Places()
    totalled = []
    sample: list[str] = []
    fault_place = ""
    fault_reason = ""
    faults = 0
    cut_short = 0  # files whose last line is faulty
    for origin in origins:
        start = places.rows
        ends_in_total = False
        ends_in_fault = False
        for line, batch in _numbered(origin):
            if batch.faults and not faults:
                line_in_batch, fault_reason = batch.faults[0]
                fault_place = f"{origin.place} {line + line_in_batch}"
            faults += len(batch.faults)
            ends_in_fault = bool(batch.faults) and batch.faults[-1][0] > max(batch.lines[-1:], default=-1)
            if not faults:
                if not places.rows:
                    sample = cells_with_commas(batch.frame)
                store.add(batch.frame)
                places.add(origin.place, line, batch.lines)
                if len(batch.lines):
                    ends_in_total = batch.ends_in_total
        cut_short += ends_in_fault
        if ends_in_total:
            totalled.append(range(start, places.rows))
    if faults:
        kind = NotArrivedError if faults == cut_short else DataError
        raise kind(f"{fault_place}{and_more(faults, 'line')}: {fault_reason}")
    return SourceTable(
        store.frame(), places.rows, places.locate, fingerprint, is_text=True, sample=sample, totalled=totalled
    )
