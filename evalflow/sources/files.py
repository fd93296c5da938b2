"""Finds a dataset's files."""

import glob
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from evalflow.errors import ConfigError, DataError, NotArrivedError, suggest
from evalflow.sources import remote
from evalflow.sources.file_contents import open_bytes, shown
from evalflow.sources.file_formats import format_of, format_of_all, named_format
from evalflow.sources.remote import Stamp
from evalflow.sources.stamps import stamps_of
from evalflow.sources.versioned_tables import enclosing_table, is_table
from evalflow.spec.paths import is_url
from evalflow.spec.sections import DatasetSpec

_HIDDEN = re.compile(r"[._~][^=]*$")
_EMPTY_ARCHIVE_BYTES = 100  # gzip needs 20 bytes to hold nothing, and some more if it stores the file's name


@dataclass(frozen=True)
class Files:
    paths: list[str]
    format: str  # parquet, csv, json, ipc, excel, trec or delta
    stamps: dict[str, Stamp] = field(default_factory=dict)  # each file as it was when it was found


def find_files(spec: DatasetSpec) -> Files:
    if len(spec.path) == 1 and (spec.format == "delta" or (not spec.format and is_table("Delta", spec.path[0], spec))):
        return Files(list(spec.path), "delta")
    if spec.format == "delta":
        raise DataError("A Delta dataset is one table: give one `path`.")
    named = named_format(spec)
    listings = {entry: remote.list_objects(entry, spec) for entry in spec.path if is_url(entry)}
    # A file that two entries match is read once: its rows would otherwise count double.
    paths = list(dict.fromkeys(path for entry in spec.path for path in _expand(entry, listings, named)))
    parquet = [path for path in paths if (named or format_of(path)) == "parquet"]
    if table := enclosing_table(parquet, listings.values(), spec):
        raise _inside_table(*table)
    file_format = named or format_of_all(paths, spec)
    if spec.header is not None and file_format not in ("csv", "excel"):
        raise ConfigError(
            f"`header` is for CSV files and workbooks, but {shown(paths[0])} is {file_format}. Remove it."
        )
    stamps = stamps_of(paths, listings.values())
    if missing := [path for path in paths if path not in stamps]:
        raise NotArrivedError(f"{shown(missing[0])} cannot be opened. It may be a link to a file that is gone.")
    if file_format in ("csv", "json"):
        paths = [path for path in paths if not _is_empty_part(path, stamps[path], spec)] or paths
    if empty := [path for path in paths if not stamps[path].size]:
        raise NotArrivedError(f"{shown(empty[0])} is empty. Check the step that writes it.")
    return Files(paths, file_format, stamps)


def _inside_table(kind: str, folder: str) -> DataError:
    if kind == "Delta":
        remedy = "Give that folder as the dataset's only `path`, with no `format`, and choose rows with `filter`."
    else:
        remedy = "Export its rows to Parquet, or query it with `database`."
    return DataError(
        f"`path` takes files from the {kind} table {shown(folder)}, which may hold deleted rows too. {remedy}"
    )


def _is_empty_part(path: str, stamp: Stamp, spec: DatasetSpec) -> bool:
    """Spark writes a file even for a partition without rows. Its `_SUCCESS` says that nothing is missing."""
    folder, name = os.path.split(path)
    if stamp.size > _EMPTY_ARCHIVE_BYTES or not name.startswith("part-"):
        return False
    folders = [folder]
    while "=" in os.path.basename(folders[-1]):  # noqa: PTH119 (Path would spoil a URL)
        folders.append(os.path.dirname(folders[-1]))  # noqa: PTH120
    markers = [f"{folder}/_SUCCESS" for folder in folders]
    if not any(remote.exists(marker, spec) if is_url(marker) else Path(marker).exists() for marker in markers):
        return False
    if not stamp.size:
        return True
    with open_bytes(path, spec) as stream:
        return not stream.read(1)


def _expand(entry: str, listings: dict[str, remote.Listing], named: str | None) -> list[str]:
    if is_url(entry):
        found = list(listings[entry].matching)
    elif os.path.isdir(entry):  # noqa: PTH112
        found = _walk(entry)
    elif os.path.exists(entry):  # noqa: PTH110
        return [os.path.normpath(entry)]
    else:
        found = _glob(entry)
    if found == [entry]:
        return found
    found = _data_files(found, entry, named)
    if not found:
        raise NotArrivedError(f"There is no data file at {shown(entry)}. {_nearest(entry) or 'Check `path`.'}")
    return sorted(found, key=_natural_order)


def _walk(folder: str) -> list[str]:
    def refuse(error: OSError) -> None:
        # By default a folder that cannot be entered is passed over, and its rows with it.
        if not _HIDDEN.match(Path(error.filename).name) and Path(error.filename).name != "lost+found":
            raise DataError(f"The folder {shown(error.filename)} cannot be read: {error.strerror}.")

    tree = os.walk(folder, onerror=refuse, followlinks=True)
    return [os.path.normpath(f"{parent}/{name}") for parent, _, names in tree for name in names]


def _glob(pattern: str) -> list[str]:
    # The folders that exist are meant as they are spelled, even with brackets in their names.
    root = next((parent for parent in Path(pattern).parents if os.path.isdir(parent)), Path())  # noqa: PTH112
    found = glob.glob(str(Path(pattern).relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    paths = [os.path.normpath(root / match) for match in found]
    return [file for path in paths for file in (_walk(path) if Path(path).is_dir() else [path])]


def _data_files(paths: list[str], entry: str, named: str | None) -> list[str]:
    """Leave out markers, checksums, lock files and notes, which tools and people keep beside the data."""
    given = set(re.split(r"[/\\]", entry))
    visible = [
        path
        for path in paths
        if not any(_HIDDEN.match(part) and part not in given for part in re.split(r"[/\\]", path))
    ]
    known = [path for path in visible if format_of(path) and named in (None, format_of(path))]
    without_notes = [path for path in known if not re.search(r"(?i)(readme|licen[cs]e|notes)\.txt$", path)]
    return without_notes or visible


def _natural_order(path: str) -> list[str | int]:
    """Part 2 comes before part 10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]{1,18})", path))]


def _nearest(path: str) -> str:
    folder = Path(path).parent
    if is_url(path) or not os.path.isdir(folder):  # noqa: PTH112
        return ""
    return suggest(Path(path).name, sorted(file.name for file in folder.iterdir() if format_of(file.name)), most=5)
