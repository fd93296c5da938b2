"""Reads the Parquet or Arrow files of a dataset as one table: all its rows, or some without the files of the others."""

from bisect import bisect_left, bisect_right
from functools import cached_property
from itertools import accumulate, groupby
from typing import NamedTuple

import polars as pl

from evalflow.core.batches import length_of
from evalflow.sources import scans
from evalflow.sources.failures import unreadable
from evalflow.sources.file_contents import fingerprint, shown
from evalflow.sources.files import Files
from evalflow.sources.partitions import partitions
from evalflow.sources.parts import stack
from evalflow.sources.table import Request, SourceTable


def read(request: Request, files: Files) -> SourceTable:
    scanned = _ScannedFiles(request, files)
    frame = scanned.all_rows()
    return SourceTable(
        frame,
        length_of(frame),
        scanned.locate,
        lambda: fingerprint(files.paths, request.spec),
        rows_in=scanned.rows_in,
    )


class _LikeFiles(NamedTuple):
    """Neighbours that are scanned together. From those of other files, their columns may differ in order and width."""

    place: str  # the first of them, as messages name it
    positions: range  # among the dataset's files
    columns: list[pl.Expr]
    frame: pl.LazyFrame
    schema: pl.Schema


class _ScannedFiles:
    def __init__(self, request: Request, files: Files) -> None:
        self._request = request
        self._paths = files.paths
        self._format = files.format
        runs = [list(run) for _, run in groupby(range(len(self._paths)), self._layout)]
        self._groups = [self._group(range(run[0], run[-1] + 1)) for run in runs]

    def all_rows(self) -> pl.LazyFrame:
        return stack([(group.place, group.frame) for group in self._groups], self._request.spec)

    def rows_in(self, span: range) -> pl.LazyFrame:
        """To slice `all_rows`, Polars would open every earlier file, so n parts would cost n² / 2 openings."""
        starts = self._first_rows
        first_file = bisect_right(starts, span.start) - 1
        end_file = bisect_left(starts, span.stop)
        parts = list(self._each_schema)  # so the files that are left out still help to decide the columns' types
        for group in self._groups:
            if needed := range(max(first_file, group.positions.start), min(end_file, group.positions.stop)):
                start = max(span.start, starts[needed.start])
                rows = self._scan(needed).slice(start - starts[needed.start], span.stop - start)
                parts.append((group.place, rows.select(group.columns) if group.columns else rows))
        return stack(parts, self._request.spec)

    def locate(self, row: int) -> str:
        file = bisect_right(self._first_rows, row, hi=len(self._paths)) - 1
        return f"{shown(self._paths[file])}, row {row - self._first_rows[file] + 1}"

    @cached_property
    def _first_rows(self) -> list[int]:
        """Of each file, followed by the number of all rows."""
        return [0, *accumulate(length_of(self._stored(path)) for path in self._paths)]

    @cached_property
    def _each_schema(self) -> list[tuple[str, pl.LazyFrame]]:
        """A frame without rows for each distinct schema, under the name of a file that has it."""
        places = {tuple(group.schema.items()): group.place for group in self._groups}
        return [(place, pl.LazyFrame(schema=schema)) for schema, place in places.items()]

    def _layout(self, position: int) -> tuple[pl.Schema, list[str]]:
        path = self._paths[position]
        with unreadable(shown(path), self._request.spec):
            return self._stored(path).collect_schema(), list(partitions(path, self._request.spec))

    def _group(self, positions: range) -> _LikeFiles:
        frame = self._scan(positions)
        place = shown(self._paths[positions.start])
        columns = scans.columns_of(frame, self._request.columns, place)
        selected = frame.select(columns) if columns else frame
        return _LikeFiles(place, positions, columns, selected, selected.collect_schema())

    def _scan(self, positions: range) -> pl.LazyFrame:
        paths = self._paths[positions.start : positions.stop]
        return scans.scan(paths, self._format, self._request.spec, self._request.columns)

    def _stored(self, path: str) -> pl.LazyFrame:
        return scans.scan_stored([path], self._format, self._request.spec)
