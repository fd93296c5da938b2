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
from evalflow.sources.shared_types import StoredColumn, made_alike
from evalflow.sources.table import Request, SourceTable


def read(request: Request, files: Files) -> SourceTable:
    scanned = _ScannedFiles(request, files)
    return SourceTable(
        scanned.all_rows,
        length_of(scanned.all_rows),
        scanned.locate,
        lambda: fingerprint(files.paths, request.spec),
        rows_in=scanned.rows_in,
    )


class _LikeFiles(NamedTuple):
    """Neighbours that are scanned together. From those of other files, their columns may differ in order and type."""

    positions: range  # among the dataset's files
    frame: pl.LazyFrame
    columns: dict[str, pl.Expr]  # the requested ones


class _ScannedFiles:
    def __init__(self, request: Request, files: Files) -> None:
        self._request = request
        self._paths = files.paths
        self._format = files.format
        runs = [list(run) for _, run in groupby(range(len(self._paths)), self._layout)]
        self._groups = [self._group(range(run[0], run[-1] + 1)) for run in runs]
        if len(self._groups) > 1:
            self._make_types_alike()
        self.all_rows = _stacked([scans.selected(group.frame, group.columns) for group in self._groups])

    def rows_in(self, span: range) -> pl.LazyFrame:
        """To slice `all_rows`, Polars would open every earlier file, so n parts would cost n² / 2 openings."""
        starts = self._first_rows
        first_file = bisect_right(starts, span.start) - 1
        end_file = bisect_left(starts, span.stop)
        parts = [self._no_rows] if len(self._groups) > 1 else []  # so that they get the types of all rows
        for group in self._groups:
            if needed := range(max(first_file, group.positions.start), min(end_file, group.positions.stop)):
                start = max(span.start, starts[needed.start])
                rows = self._scan(needed).slice(start - starts[needed.start], span.stop - start)
                parts.append(scans.selected(rows, group.columns))
        return _stacked(parts)

    def locate(self, row: int) -> str:
        file = bisect_right(self._first_rows, row, hi=len(self._paths)) - 1
        return f"{shown(self._paths[file])}, row {row - self._first_rows[file] + 1}"

    @cached_property
    def _first_rows(self) -> list[int]:
        """Of each file, followed by the number of all rows."""
        return [0, *accumulate(length_of(self._stored(path)) for path in self._paths)]

    @cached_property
    def _no_rows(self) -> pl.LazyFrame:
        return pl.LazyFrame(schema=self.all_rows.collect_schema())

    def _layout(self, position: int) -> tuple[pl.Schema, list[str]]:
        path = self._paths[position]
        with unreadable(shown(path), self._request.spec):
            return self._stored(path).collect_schema(), list(partitions(path, self._request.spec))

    def _group(self, positions: range) -> _LikeFiles:
        frame = self._scan(positions)
        return _LikeFiles(positions, frame, scans.columns_of(frame, self._request.columns, self._place(positions)))

    def _make_types_alike(self) -> None:
        schemas = [scans.selected(group.frame, group.columns).collect_schema() for group in self._groups]
        for name, kinds in self._request.columns.items():
            stored = [
                StoredColumn(self._place(group.positions), group.frame, group.columns[name], schema[name])
                for group, schema in zip(self._groups, schemas, strict=True)
            ]
            for group, cells in zip(self._groups, made_alike(name, stored, kinds, self._request.spec), strict=True):
                group.columns[name] = cells

    def _place(self, positions: range) -> str:
        return shown(self._paths[positions.start])

    def _scan(self, positions: range) -> pl.LazyFrame:
        paths = self._paths[positions.start : positions.stop]
        return scans.scan(paths, self._format, self._request.spec, self._request.columns)

    def _stored(self, path: str) -> pl.LazyFrame:
        return scans.scan_stored([path], self._format, self._request.spec)


def _stacked(parts: list[pl.LazyFrame]) -> pl.LazyFrame:
    return parts[0] if len(parts) == 1 else pl.concat(parts, how="diagonal_relaxed")
