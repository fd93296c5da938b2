"""Finds a dataset's files, says what format they have, and opens them."""

import glob
import gzip
import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, cast
from urllib.parse import unquote

from evalflow.config.model import DatasetSpec
from evalflow.config.paths import is_url
from evalflow.data.sources import remote
from evalflow.data.sources.failures import unreadable, without_credentials
from evalflow.errors import DataError, listing, suggest

_SUFFIXES = {
    "parquet": ".parquet .pq .parq",
    "csv": ".csv .tsv .tab .psv .txt",
    "json": ".json .jsonl .ndjson",
    "ipc": ".arrow .arrows .ipc .feather",
    "excel": ".xlsx .xlsm .xlsb .xls .ods",
}
_FORMAT_OF_SUFFIX = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_READER_OF_FORMAT = {"tsv": "csv", "jsonl": "json"}
_HASHED_IN_FULL = 32 << 20


@dataclass(frozen=True)
class Files:
    paths: list[str]
    format: str  # parquet, csv, json, ipc, excel or delta


def find_files(spec: DatasetSpec) -> Files:
    if len(spec.path) == 1 and (spec.format == "delta" or (spec.format is None and _is_delta(spec.path[0], spec))):
        return Files(list(spec.path), "delta")
    if spec.format == "delta":
        raise DataError("A Delta dataset is one table: give one `path`.")
    named = _READER_OF_FORMAT.get(spec.format or "", spec.format)
    # A file that two entries match is read once: its rows would otherwise count double.
    paths = list(dict.fromkeys(path for entry in spec.path for path in _expand(entry, spec, named)))
    return Files(paths, named or _common_format(paths))


def _is_delta(path: str, spec: DatasetSpec) -> bool:
    if not is_url(path):
        return os.path.isdir(f"{path}/_delta_log")  # noqa: PTH112 (unlike Path, it accepts any text)
    return _format_of(path) is None and bool(remote.list_objects(f"{path.rstrip('/')}/_delta_log/", spec))


def _format_of(path: str) -> str | None:
    return _FORMAT_OF_SUFFIX.get(PurePosixPath(without_credentials(path).lower().removesuffix(".gz")).suffix)


def _common_format(paths: list[str]) -> str:
    examples = {_format_of(path): path for path in reversed(paths)}
    if None in examples:
        raise DataError(
            f"The name of {shown(examples[None])} does not say what it holds. "
            "Set `format` to parquet, csv, tsv, jsonl, json, ipc, excel or delta."
        )
    if len(examples) > 1:
        raise DataError(
            f"The files of one dataset must share a format, but there are {listing(map(shown, examples.values()))}. "
            "Narrow `path`, for example with *.csv."
        )
    return str(next(iter(examples)))


def _expand(entry: str, spec: DatasetSpec, named: str | None) -> list[str]:
    if is_url(entry):
        found = list(remote.list_objects(entry, spec))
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
        raise DataError(f"There is no data file at {shown(entry)}. {_nearest(entry) or 'Check `path`.'}")
    return sorted(found, key=_natural_order)


def _walk(folder: str) -> list[str]:
    return [
        os.path.normpath(f"{parent}/{name}") for parent, _, names in os.walk(folder, followlinks=True) for name in names
    ]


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
        if not any(re.match(r"[._~][^=]*$", part) and part not in given for part in re.split(r"[/\\]", path))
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


def partitions(path: str) -> dict[str, str | None]:
    """The columns that folders such as `region=north` stand for."""
    folders = (part.partition("=") for part in re.split(r"[/\\]", path)[:-1])
    return {
        unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, sign, value in folders
        if key and sign
    }


@contextmanager
def open_bytes(path: str, spec: DatasetSpec) -> Iterator[IO[bytes]]:
    with unreadable(shown(path), spec), remote.fetch(path, spec) if is_url(path) else Path(path).open("rb") as stream:
        yield cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if stream.peek(2)[:2] == b"\x1f\x8b" else stream


def fingerprint(paths: Sequence[str], spec: DatasetSpec) -> str:
    """Hash small data whole. Of large data hash each file's size, start, middle and end."""
    digest = hashlib.sha256()
    if any(map(is_url, paths)):
        versions = [remote.list_objects(entry, spec) for entry in spec.path if is_url(entry)]
        digest.update(repr([tag for tags in versions for _, tag in sorted(tags.items())]).encode())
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
