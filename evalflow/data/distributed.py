"""Opens a dataset on a cluster, so that each worker reads its own part and no rows pass through the client."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from operator import getitem
from pathlib import Path
from tempfile import gettempdir
from typing import Any, NamedTuple

import polars as pl

from evalflow import sources
from evalflow.data.catalog import Catalog
from evalflow.data.inputs import Opened
from evalflow.data.table import LazyTable
from evalflow.engine.cluster import Cluster
from evalflow.sources.assembly import Assembly
from evalflow.sources.dataset import Wanted
from evalflow.sources.expressions import has_windows
from evalflow.sources.file_contents import fingerprint
from evalflow.sources.files import Files
from evalflow.sources.source_rows import SourceRows, Step, after
from evalflow.sources.table import Request, SourceTable
from evalflow.spec.sections import DatasetSpec

_PART_ROWS = 4_000_000  # at most, so that a part fits in the memory of one thread
_TEXT_PARTS_PER_THREAD = 4  # files differ in size, and several parts each even out the work


def open_on_cluster(name: str, wanted: list[Wanted], catalog: Catalog) -> Opened:
    spec = catalog.specs[name]
    frame = catalog.frames.get(name)
    cluster = Cluster(catalog.client)
    if frame is None and not sources.is_scanned_lazily(spec):
        with sources.reading(name, spec):
            return _open_by_files(name, spec, wanted, cluster)
    dataset = sources.open_dataset(name, spec, wanted, scratch=catalog.scratch, frame=frame)
    spans = _even_spans(dataset.rows, _part_count(dataset.rows, cluster.threads))
    if frame is not None:  # a lazy slice of a frame in memory would carry all of it
        rows = dataset.frame.collect()
        parts = cluster.map(pl.DataFrame.lazy, [(rows[start:stop],) for start, stop in spans])
    elif len(spans) == 1 or has_windows(spec):  # a window needs all the rows
        parts = cluster.map(pl.LazyFrame.lazy, [(dataset.frame,)])
    else:
        assert dataset.rows_in
        parts = cluster.map(pl.LazyFrame.lazy, [(dataset.rows_in(range(*span)),) for span in spans])
    return Opened(name, LazyTable(parts, cluster), dataset.rows, dataset.locate, describe=dataset.describe)


def _part_count(rows: int, threads: int) -> int:
    count = max(threads, math.ceil(rows / _PART_ROWS))
    return min(count, max(rows, 1))  # no part is empty, unless the dataset is


def _even_spans(length: int, count: int) -> list[tuple[int, int]]:
    return list(pairwise(length * index // count for index in range(count + 1)))


class _Parsed(NamedTuple):
    """A share of the files, as it stays on its worker."""

    cells: pl.DataFrame
    locate: Callable[[int], str]


class _Facts(NamedTuple):
    """What the client learns of a share."""

    schema: pl.Schema
    rows: int
    fingerprint: str  # of a query
    separator: str | None
    sample: Sequence[str]
    totalled: Sequence[range]
    depends_on_request: bool

    @property
    def numbers(self) -> frozenset[str]:
        return frozenset(name for name, dtype in self.schema.items() if dtype.is_float())


def _open_by_files(name: str, spec: DatasetSpec, wanted: list[Wanted], cluster: Cluster) -> Opened:
    """Text cannot be entered in the middle, so workers parse whole files. How to read the cells is decided here."""
    assembly = Assembly(name, spec, wanted)
    files = None if spec.database is not None else sources.watched_files(name, spec)
    most = 1 if has_windows(spec) else _TEXT_PARTS_PER_THREAD * cluster.threads  # a window needs all the rows
    request = Request(name, spec, assembly.needs, Path())
    parsed, facts = _parse_all(request, _share_out(files, most), cluster)
    starts = [0, *accumulate(each.rows for each in facts)]
    filled = [(share, start) for share, start, each in zip(parsed, starts, facts, strict=False) if each.rows]
    schema = facts[0].schema  # the first file settles the types
    parts = cluster.map(_numbered, [(*each, schema, assembly.numbering) for each in filled or [(parsed[0], 0)]])

    def locate(row: int) -> str:
        share = bisect_right(starts, row) - 1
        return str(cluster.gather(cluster.map(_locate, [(parsed[share], row - starts[share])]))[0])

    def on_workers(steps: Sequence[Step]) -> pl.DataFrame:
        answers: list[pl.DataFrame] = cluster.gather(cluster.map(_computed, [(part, steps) for part in parts]))
        return pl.concat(answers)

    table = SourceTable(
        pl.LazyFrame(schema=schema),
        starts[-1],
        locate,
        lambda: fingerprint(files.paths, spec) if files else facts[0].fingerprint,
        is_text=True,
        separator=facts[0].separator,
        sample=_sample_of(facts, files),
        totalled=[
            range(start + file.start, start + file.stop)
            for each, start in zip(facts, starts, strict=False)
            for file in each.totalled
        ],
    )
    rows, _ = assembly.build(SourceRows(assembly.numbering(table.frame, 0), on_workers), table)
    read = LazyTable(cluster.map(_assembled, [(part, rows.steps) for part in parts]), cluster, is_text=True)
    describe = sources.describer(name, spec, table, files)
    depends_on_request = any(each.depends_on_request for each in facts)
    return Opened(name, read, table.rows, locate, describe=describe, depends_on_request=depends_on_request)


def _share_out(files: Files | None, most: int) -> list[Files | None]:
    if files is None:
        return [None]
    spans = _even_spans(len(files.paths), min(len(files.paths), most))
    return [Files(files.paths[start:stop], files.format) for start, stop in spans]


def _parse_all(request: Request, shares: list[Files | None], cluster: Cluster) -> tuple[list[Any], list[_Facts]]:
    parsed = cluster.map(_parse, [(request, share) for share in shares])
    facts: list[_Facts] = cluster.gather(cluster.map(getitem, [(each, 1) for each in parsed]))
    if len({each.numbers for each in facts}) > 1:
        # Some share has more than plain numbers. By itself, one with cells like 1.250 took the point for decimal.
        return _parse_all(replace(request, parses_numbers=False), shares, cluster)
    return parsed, facts


def _parse(request: Request, files: Files | None) -> tuple[_Parsed, _Facts]:
    table = sources.read_share(replace(request, scratch=Path(gettempdir())), files)
    cells = table.frame.collect()
    of_query = "" if files else table.fingerprint()
    facts = _Facts(
        cells.schema, table.rows, of_query, table.separator, table.sample, table.totalled, table.depends_on_request
    )
    return _Parsed(cells, table.locate), facts


def _sample_of(facts: list[_Facts], files: Files | None) -> Sequence[str]:
    """As its reader takes it on one machine: from every workbook, from the first CSV file, or from the first rows."""
    file_format = files.format if files else None
    if file_format == "excel":
        return [cell for each in facts for cell in each.sample]
    return next((each.sample for each in facts if each.rows or file_format == "csv"), ())


def _numbered(
    parsed: tuple[_Parsed, _Facts],
    first_row: int,
    schema: pl.Schema,
    numbering: Callable[[pl.LazyFrame, int], pl.LazyFrame],
) -> pl.LazyFrame:
    alike = pl.DataFrame([column.cast(schema[column.name]) for column in parsed[0].cells])
    return numbering(alike.lazy(), first_row)


def _locate(parsed: tuple[_Parsed, _Facts], row: int) -> str:
    return parsed[0].locate(row)


def _computed(part: pl.LazyFrame, steps: Sequence[Step]) -> pl.DataFrame:
    return after(part, steps).collect()


def _assembled(part: pl.LazyFrame, steps: Sequence[Step]) -> pl.LazyFrame:
    return _computed(part, steps).lazy()
