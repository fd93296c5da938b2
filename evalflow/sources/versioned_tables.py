"""Recognises Delta, Iceberg and Hudi tables.

Such a table keeps the files of deleted and overwritten rows, and only its log says which rows are live. Reading
its files as plain Parquet would bring the others back.
"""

import os
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from evalflow.sources import remote
from evalflow.spec.paths import is_url
from evalflow.spec.sections import DatasetSpec


class _Log(NamedTuple):
    folder: str
    file_pattern: str


_LOGS = {
    "Delta": _Log("_delta_log", "*"),
    "Iceberg": _Log("metadata", "snap-*.avro"),
    "Hudi": _Log(".hoodie", "*"),
}


def is_table(kind: str, folder: str, spec: DatasetSpec) -> bool:
    log = _LOGS[kind]
    if is_url(folder):
        return any(fnmatchcase(name, log.file_pattern) for name in remote.names_in_subfolder(folder, log.folder, spec))
    log_folder = f"{folder}/{log.folder}"
    # Unlike Path's own method, isdir accepts any text.
    return os.path.isdir(log_folder) and any(Path(log_folder).glob(log.file_pattern))  # noqa: PTH112


def enclosing_table(
    paths: Iterable[str], listings: Iterable[remote.Listing], spec: DatasetSpec
) -> tuple[str, str] | None:
    """The kind and the folder of a table that any of the files lies in."""
    folders = {folder for path in paths for folder in _folders_above(path)}
    # To ask a store about every partition would be slow. Where a listing shows no log, there is none.
    for listing in listings:
        beside_logs = {url.partition(f"/{log.folder}/")[0] for url in listing.everything for log in _LOGS.values()}
        listed = {folder for folder in folders if listing.folder and f"{folder}/".startswith(f"{listing.folder}/")}
        folders -= listed - beside_logs
    for folder in sorted(folders):
        for kind in _LOGS:
            if is_table(kind, folder, spec):
                return kind, folder
    return None


def _folders_above(path: str) -> Iterator[str]:
    if is_url(path):
        parts = path.split("/")  # the scheme, nothing, the bucket, and then the key
        yield from ("/".join(parts[:count]) for count in range(3, len(parts)))
        return
    for spelling in {path, os.path.realpath(path)}:  # a link may lead into a table, or out of one
        yield from map(str, Path(spelling).parents)
