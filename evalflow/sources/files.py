"""Finds a dataset's files, says what format they have, and opens them."""

import glob
import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import unquote

from evalflow.errors import ConfigError, DataError, NotArrivedError, listing, suggest
from evalflow.sources import compression, remote
from evalflow.sources.failures import unreadable, without_credentials
from evalflow.sources.remote import Stamp
from evalflow.sources.versioned_tables import enclosing_table, is_table
from evalflow.spec.paths import is_url
from evalflow.spec.sections import DatasetSpec

_SUFFIXES = {
    "parquet": ".parquet .pq .parq",
    "csv": ".csv .tsv .tab .psv .txt",
    "json": ".json .jsonl .ndjson",
    "ipc": ".arrow .arrows .ipc .feather",
    "excel": ".xlsx .xlsm .xlsb .xls .ods",
    "trec": ".run .trec .qrels .qrel",
}
_FORMAT_OF_SUFFIX = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_READER_OF_FORMAT = {"tsv": "csv", "jsonl": "json"}
# TREC's files also go by names like `qrels.txt` and `input.bm25`. No header of a table looks like their first line.
_MAY_BE_TREC = re.compile(r"(?i)\.(txt|tsv)$")
_TREC_LINE = re.compile(rb"\s*[^\s,;]+\s+(Q?0\s+\S+\s+\d+\s+[-+.\de]+\s+\S+|Q?[\d.]+\s+\S+\s+-?\d+)\s*", re.IGNORECASE)
_HIDDEN = re.compile(r"[._~][^=]*$")
_LONGEST_TREC_LINE = 2000  # bytes; an item may be a URL
_LARGEST_CONFIG = 1_000_000  # bytes
_HASHED_IN_FULL = 32 << 20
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
    named = _READER_OF_FORMAT.get(spec.format or "", spec.format)
    listings = {entry: remote.list_objects(entry, spec) for entry in spec.path if is_url(entry)}
    # A file that two entries match is read once: its rows would otherwise count double.
    paths = list(dict.fromkeys(path for entry in spec.path for path in _expand(entry, listings, named)))
    parquet = [path for path in paths if (named or _format_of(path)) == "parquet"]
    if table := enclosing_table(parquet, listings.values(), spec):
        raise _inside_table(*table)
    file_format = named or (
        "trec" if _holds_trec(paths[0], spec) else _common_format([_name_of_content(path, spec) for path in paths])
    )
    if spec.header is not None and file_format not in ("csv", "excel"):
        raise ConfigError(
            f"`header` is for CSV files and workbooks, but {shown(paths[0])} is {file_format}. Remove it."
        )
    stamps = _stamps(paths, listings.values())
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


def _stamps(paths: Iterable[str], listings: Iterable[remote.Listing]) -> dict[str, Stamp]:
    """The stamps of those files that exist."""
    of_objects = {url: stamp for listing in listings for url, stamp in listing.matching.items()}
    stamps = {path: of_objects.get(path) if is_url(path) else _local_stamp(path) for path in paths}
    return {path: stamp for path, stamp in stamps.items() if stamp}


def _local_stamp(path: str) -> Stamp | None:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    # A rename brings another inode. A copy that keeps the time of modification still moves the time of change.
    return Stamp(status.st_size, f"{status.st_ino} {status.st_mtime_ns} {status.st_ctime_ns}")


def present_stamps(paths: Sequence[str], spec: DatasetSpec) -> dict[str, Stamp]:
    return _stamps(paths, [remote.list_objects(entry, spec) for entry in spec.path if paths and is_url(entry)])


def _format_of(path: str) -> str | None:
    return _FORMAT_OF_SUFFIX.get(PurePosixPath(compression.without_suffix(without_credentials(path).lower())).suffix)


def names_data(path: str, *, is_declared: bool) -> bool:
    """Whether a command's argument is data, and no config. `is_declared` says that a format was given with it."""
    suffix = PurePosixPath(path.lower()).suffix
    if suffix in (".yaml", ".yml"):
        return False
    if os.path.isdir(path):  # noqa: PTH112
        return not any(Path(path).glob("*.y*ml"))
    if suffix == ".json" and Path(path).is_file():  # JSON is YAML too
        with Path(path).open("rb") as file:
            return re.search(rb"""evaluations["']?\s*:""", file.read(_LARGEST_CONFIG)) is None
    return is_declared or compression.is_zip(path) or _format_of(path) is not None


def _name_of_content(path: str, spec: DatasetSpec) -> str:
    """Of `scores.zip`, the name of the file inside."""
    if _format_of(path) or not compression.is_zip(path) or is_url(path):
        return path
    with unreadable(shown(path), spec), Path(path).open("rb") as stream, compression.opened_zip(stream) as archive:
        return f"{path}/{compression.only_member(archive, shown(path))}"


def _holds_trec(path: str, spec: DatasetSpec) -> bool:
    is_in_doubt = _format_of(path) is None or _MAY_BE_TREC.search(compression.without_suffix(path))
    if not is_in_doubt or spec.separator or is_url(path) or not Path(path).is_file():
        return False
    with open_bytes(path, spec) as stream:
        line = stream.readline(_LONGEST_TREC_LINE)
    # Four cells between tabs might be a table's, so there the name must agree.
    may_be_table = line.count(b"\t") == 3 and "qrel" not in path.lower()
    return bool(_TREC_LINE.fullmatch(line)) and not may_be_table


def _common_format(paths: list[str]) -> str:
    examples = {_format_of(path): path for path in reversed(paths)}
    if None in examples:
        raise DataError(
            f"The name of {shown(examples[None])} does not say what it holds. "
            "Set `format` to parquet, csv, tsv, jsonl, json, ipc, excel, delta or trec."
        )
    if len(examples) > 1:
        raise DataError(
            f"The files of one dataset must share a format, but there are {listing(map(shown, examples.values()))}. "
            "Narrow `path`, for example with *.csv."
        )
    return str(next(iter(examples)))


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
    known = [path for path in visible if _format_of(path) and named in (None, _format_of(path))]
    without_notes = [path for path in known if not re.search(r"(?i)(readme|licen[cs]e|notes)\.txt$", path)]
    return without_notes or visible


def _natural_order(path: str) -> list[str | int]:
    """Part 2 comes before part 10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]{1,18})", path))]


def _nearest(path: str) -> str:
    folder = Path(path).parent
    if is_url(path) or not os.path.isdir(folder):  # noqa: PTH112
        return ""
    return suggest(Path(path).name, sorted(file.name for file in folder.iterdir() if _format_of(file.name)), most=5)


def shown(path: str) -> str:
    """A file as messages name it."""
    return without_credentials(path) if is_url(path) else path.removeprefix(f"{Path.cwd()}{os.sep}")


def partitions(path: str, spec: DatasetSpec) -> dict[str, str | None]:
    """The columns that folders such as `region=north` stand for. Only those below the dataset's path count."""
    folders = _split(path)[:-1]
    above = 0
    # The config's own folder is escaped where it leads a pattern.
    for folder, given in zip(folders, _shared_start(tuple(spec.path)), strict=False):
        if given not in (folder, glob.escape(folder)):
            break
        above += 1
    below = (folder.partition("=") for folder in folders[above:])
    return {
        unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, sign, value in below
        if key and sign
    }


def _split(path: str) -> list[str]:
    return path.split("/") if is_url(path) else list(Path(os.path.normpath(path)).parts)


@lru_cache(maxsize=8)  # it is asked for each file, and `path` may list thousands
def _shared_start(entries: tuple[str, ...]) -> list[str]:
    """The leading names that all entries share: of `[day=1/, day=2/]`, the folder above the two."""
    levels = zip(*map(_split, entries), strict=False)
    return [names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels)]


@contextmanager
def open_bytes(path: str, spec: DatasetSpec) -> Iterator[IO[bytes]]:
    with (
        unreadable(shown(path), spec),
        remote.fetch(path, spec) if is_url(path) else Path(path).open("rb") as stream,
        compression.unpacked(stream, shown(path)) as content,
    ):
        yield content


def fingerprint(paths: Sequence[str], spec: DatasetSpec) -> str:
    """Hash small data whole. Of large data hash each file's size, start, middle and end."""
    digest = hashlib.sha256()
    if any(map(is_url, paths)):
        stamps = present_stamps(paths, spec)
        digest.update(repr([stamps[path].tag for path in sorted(stamps)]).encode())
        return f"etag-sha256:{digest.hexdigest()}"
    sizes = [Path(path).stat().st_size for path in paths]
    if sum(sizes) <= _HASHED_IN_FULL:
        for path in paths:
            digest.update(Path(path).read_bytes())
        return f"sha256:{digest.hexdigest()}"
    span = max(4096, (1 << 20) // len(paths))
    for path, size in zip(paths, sizes, strict=True):
        digest.update(str(size).encode())
        with Path(path).open("rb") as file:
            for start in (0, size // 2, max(0, size - span)):
                file.seek(start)
                digest.update(file.read(span))
    return f"sampled-sha256:{digest.hexdigest()}"
