"""Opens a dataset on a cluster, so that each worker reads its own part and no rows pass through the client."""

import hashlib
import math
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from operator import getitem
from pathlib import Path
from tempfile import gettempdir
from typing import Any, NamedTuple

import polars as pl

from evalflow import sources
from evalflow.core.columns import ROW
from evalflow.data.catalog import Catalog
from evalflow.data.inputs import Opened
from evalflow.data.table import LazyTable
from evalflow.engine.cluster import Cluster
from evalflow.errors import DataError
from evalflow.result.records import DatasetInfo
from evalflow.sources.column import SAMPLED_ROWS, holds_text
from evalflow.sources.dataset import Dataset, Wanted
from evalflow.sources.expressions import has_windows
from evalflow.sources.files import Files, shown
from evalflow.sources.numbers import marks_shown
from evalflow.sources.scans import field_at
from evalflow.sources.table import SourceTable
from evalflow.spec.sections import DatasetSpec

_PART_ROWS = 4_000_000  # at most, so that a part fits in the memory of one thread
_TEXT_PARTS_PER_THREAD = 4  # files differ in size, and several parts each even out the work


def open_on_cluster(name: str, wanted: list[Wanted], catalog: Catalog) -> tuple[Opened, Callable[[], DatasetInfo]]:
    spec = catalog.specs[name]
    frame = catalog.frames.get(name)
    cluster = Cluster(catalog.client)
    if frame is None and not sources.is_scanned_lazily(spec):
        return _open_by_files(name, spec, wanted, cluster)
    dataset = sources.open_dataset(name, spec, wanted, scratch=catalog.scratch, frame=frame)
    count = max(cluster.threads, math.ceil(dataset.rows / _PART_ROWS))
    count = min(count, max(dataset.rows, 1))  # no part is empty, unless the dataset is
    parts = [dataset.frame.slice(start, stop - start) for start, stop in _even_spans(dataset.rows, count)]
    if frame is not None:  # a slice of a frame in memory would carry all of it
        parts = cluster.map(pl.DataFrame.lazy, [(part.collect(),) for part in parts])
    else:
        parts = cluster.map(pl.LazyFrame.lazy, [(part,) for part in parts])
    return Opened(name, LazyTable(parts, cluster), dataset.rows, dataset.locate), dataset.describe


def _even_spans(length: int, count: int) -> list[tuple[int, int]]:
    return list(pairwise(length * index // count for index in range(count + 1)))


@dataclass(frozen=True)
class _Share:
    """What one worker parses."""

    name: str
    spec: DatasetSpec
    wanted: list[Wanted]
    files: Files | None  # a query has none

    def open(self) -> tuple[Dataset, SourceTable]:
        return sources.open_with_cells(self.name, self.spec, self.wanted, scratch=Path(gettempdir()), files=self.files)

    def locate(self, row: int) -> str:
        return self.open()[0].locate(row)


class _Facts(NamedTuple):
    """What the client learns of a share. Its rows stay on the worker."""

    info: DatasetInfo
    schema: pl.Schema
    has_decimal_commas: bool


def _open_by_files(
    name: str, spec: DatasetSpec, wanted: list[Wanted], cluster: Cluster
) -> tuple[Opened, Callable[[], DatasetInfo]]:
    """Text cannot be entered in the middle, so workers share it out by whole files."""
    most = 1 if has_windows(spec) else _TEXT_PARTS_PER_THREAD * cluster.threads  # a window needs all the rows
    shares = [_Share(name, spec, wanted, files) for files in _share_out(name, spec, most)]
    parsed, facts = _parse_all(shares, cluster)
    if spec.decimal is None and len({each.has_decimal_commas for each in facts}) > 1:
        # By itself, a share that has only cells like 1.250 would take the point for a decimal mark.
        with_commas = spec.model_copy(update={"decimal": ","})
        shares = [
            share if each.has_decimal_commas else replace(share, spec=with_commas)
            for share, each in zip(shares, facts, strict=True)
        ]
        parsed, facts = _parse_all(shares, cluster)
    _refuse_unlike(shares, facts)
    infos = [each.info for each in facts]
    starts = [0, *accumulate(info.rows for info in infos)]
    filled = [(each, start) for each, start, info in zip(parsed, starts, infos, strict=False) if info.rows]

    def locate(row: int) -> str:
        part = bisect_right(starts, row) - 1
        return str(cluster.gather(cluster.map(_Share.locate, [(shares[part], row - starts[part])]))[0])

    def describe() -> DatasetInfo:
        if len(infos) == 1:
            return infos[0]
        digest = hashlib.sha256(" ".join(info.fingerprint for info in infos).encode()).hexdigest()
        fingerprint = f"sha256-of-{len(infos)}-parts:{digest}"
        return replace(infos[0], rows=starts[-1], fingerprint=fingerprint, files=sum(info.files for info in infos))

    parts = cluster.map(_numbered, filled or [(parsed[0], 0)])
    return Opened(name, LazyTable(parts, cluster, is_text=True), starts[-1], locate), describe


def _share_out(name: str, spec: DatasetSpec, most: int) -> list[Files | None]:
    if spec.database is not None:
        return [None]
    files = sources.watched_files(name, spec)
    spans = _even_spans(len(files.paths), min(len(files.paths), most))
    return [Files(files.paths[start:stop], files.format) for start, stop in spans]


def _parse_all(shares: list[_Share], cluster: Cluster) -> tuple[list[Any], list[_Facts]]:
    parsed = cluster.map(_parse, [(share,) for share in shares])
    return parsed, cluster.gather(cluster.map(getitem, [(each, 1) for each in parsed]))


def _parse(share: _Share) -> tuple[pl.DataFrame, _Facts]:
    dataset, cells = share.open()
    frame = dataset.frame.collect()
    labels = {want.column for want in share.wanted if not frame.schema[want.alias].is_numeric()}
    return frame, _Facts(dataset.describe(), frame.schema, _has_decimal_commas(cells, labels))


def _has_decimal_commas(cells: SourceTable, labels: set[str]) -> bool:
    for column, dtype in cells.frame.collect_schema().items():
        if column not in labels and holds_text(dtype):
            text = cells.frame.select(cell=field_at((column,)).cast(pl.String))
            marked = text.filter(pl.col("cell").str.contains(r",\d|\.\d{3}\.")).head(SAMPLED_ROWS)
            if "," in marks_shown(marked.collect()["cell"]):
                return True
    return False


def _refuse_unlike(shares: list[_Share], facts: list[_Facts]) -> None:
    filled = [
        (shown(share.files.paths[0]), each.schema)
        for share, each in zip(shares, facts, strict=True)
        if share.files and each.info.rows
    ]
    for (one, types), (other, other_types) in pairwise(filled):
        if unlike := [alias for alias in types if types[alias] != other_types[alias]]:
            raise DataError(
                f"Dataset {shares[0].name!r}: column {unlike[0].partition(':')[2]!r} holds {types[unlike[0]]} in {one} "
                f"but {other_types[unlike[0]]} in {other}. Save the files alike, or as Parquet."
            )


def _numbered(parsed: tuple[pl.DataFrame, _Facts], first_row: int) -> pl.LazyFrame:
    return parsed[0].lazy().with_columns(pl.col(ROW) + first_row)
