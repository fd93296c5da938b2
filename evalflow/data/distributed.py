"""Opens a dataset on a cluster, so that each worker reads its own part and no rows pass through the client."""

import hashlib
from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate, pairwise
from operator import getitem
from pathlib import Path
from tempfile import gettempdir

import polars as pl

from evalflow.config.model import DatasetSpec
from evalflow.context import Context
from evalflow.data import sources
from evalflow.data.dataset import ROW, Wanted
from evalflow.data.inputs import Opened
from evalflow.data.sources.failures import source_of
from evalflow.data.sources.files import Files, shown
from evalflow.data.table import Table
from evalflow.engine.cluster import Cluster
from evalflow.errors import DataError
from evalflow.result.records import DatasetInfo

_PART_ROWS = 4_000_000
_TEXT_PARTS_PER_THREAD = 4


def open_on_cluster(name: str, wanted: list[Wanted], context: Context) -> tuple[Opened, Callable[[], DatasetInfo]]:
    spec, frame, cluster = context.config.datasets[name], context.frames.get(name), Cluster(context.client)
    if frame is None and not sources.is_scanned_lazily(spec):
        return _open_by_files(name, spec, wanted, cluster)
    dataset = sources.open_dataset(name, spec, wanted, scratch=context.scratch, frame=frame)
    count = min(max(cluster.threads, -(-dataset.rows // _PART_ROWS)), max(dataset.rows, 1))
    parts = [dataset.frame.slice(start, stop - start) for start, stop in _even_spans(dataset.rows, count)]
    if frame is not None:  # a slice of a frame in memory would carry all of it
        parts = cluster.map(pl.DataFrame.lazy, [(part.collect(),) for part in parts])
    else:
        parts = cluster.map(pl.LazyFrame.lazy, [(part,) for part in parts])
    return Opened(name, Table(parts, cluster), dataset.rows, dataset.locate), dataset.describe


def _even_spans(length: int, count: int) -> list[tuple[int, int]]:
    return list(pairwise(length * index // count for index in range(count + 1)))


def _open_by_files(
    name: str, spec: DatasetSpec, wanted: list[Wanted], cluster: Cluster
) -> tuple[Opened, Callable[[], DatasetInfo]]:
    """Text cannot be entered in the middle, so workers share it out by whole files."""
    shares = _shares(name, spec, _TEXT_PARTS_PER_THREAD * cluster.threads)
    parsed = cluster.map(_parse, [(name, spec, wanted, share) for share in shares])
    infos: list[DatasetInfo]
    infos, schemas = (cluster.gather(cluster.map(getitem, [(each, index) for each in parsed])) for index in (1, 2))
    _refuse_unlike(name, shares, [schema if info.rows else None for info, schema in zip(infos, schemas, strict=True)])
    starts = [0, *accumulate(info.rows for info in infos)]
    filled = [(each, start) for each, start, info in zip(parsed, starts, infos, strict=False) if info.rows]

    def locate(row: int) -> str:
        part = bisect_right(starts, row) - 1
        return str(cluster.gather(cluster.map(_locate, [(name, spec, wanted, shares[part], row - starts[part])]))[0])

    def describe() -> DatasetInfo:
        if len(infos) == 1:
            return infos[0]
        digest = hashlib.sha256(" ".join(info.fingerprint for info in infos).encode()).hexdigest()
        fingerprint = f"sha256-of-{len(infos)}-parts:{digest}"
        files = sum(info.files for info in infos)
        return DatasetInfo(name=name, source=source_of(spec), rows=starts[-1], fingerprint=fingerprint, files=files)

    return Opened(
        name, Table(cluster.map(_numbered, filled or [(parsed[0], 0)]), cluster), starts[-1], locate
    ), describe


def _shares(name: str, spec: DatasetSpec, most: int) -> list[Files | None]:
    """The files of each part. A query has none, and is one part."""
    if spec.database is not None:
        return [None]
    files = sources.watched_files(name, spec)
    spans = _even_spans(len(files.paths), min(len(files.paths), most))
    return [Files(files.paths[start:stop], files.format) for start, stop in spans]


def _refuse_unlike(name: str, shares: list[Files | None], schemas: list[pl.Schema | None]) -> None:
    known = [(shown(share.paths[0]), schema) for share, schema in zip(shares, schemas, strict=True) if share and schema]
    for (one, types), (other, other_types) in pairwise(known):
        if unlike := [alias for alias in types if types[alias] != other_types[alias]]:
            raise DataError(
                f"Dataset {name!r}: column {unlike[0].partition(':')[2]!r} holds {types[unlike[0]]} in {one} "
                f"but {other_types[unlike[0]]} in {other}. Save the files alike, or as Parquet."
            )


def _parse(
    name: str, spec: DatasetSpec, wanted: list[Wanted], files: Files | None
) -> tuple[pl.DataFrame, DatasetInfo, pl.Schema]:
    dataset = sources.open_dataset(name, spec, wanted, scratch=Path(gettempdir()), files=files)
    frame = dataset.frame.collect()
    return frame, dataset.describe(), frame.schema


def _numbered(parsed: tuple[pl.DataFrame, DatasetInfo, pl.Schema], first_row: int) -> pl.LazyFrame:
    return parsed[0].lazy().with_columns(pl.col(ROW) + first_row)


def _locate(name: str, spec: DatasetSpec, wanted: list[Wanted], files: Files | None, row: int) -> str:
    return sources.open_dataset(name, spec, wanted, scratch=Path(gettempdir()), files=files).locate(row)
