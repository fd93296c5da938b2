"""Lists and fetches the files of an object store."""

import io
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

from evalflow.core.spill import writing_temporary_file
from evalflow.errors import DataError
from evalflow.sources.failures import unreadable, without_credentials
from evalflow.sources.storage_options import StorageOptions
from evalflow.spec.sections import DatasetSpec

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import ObjectStore

_SCHEMES = ("s3", "s3a", "gs", "az", "azure", "abfs", "abfss", "adl")


class Stamp(NamedTuple):
    """What tells one version of a file or an object from the next, without reading it."""

    size: int
    tag: str | None


@dataclass(frozen=True)
class Listing:
    matching: dict[str, Stamp]  # by URL
    folder: str = ""  # the URL that had to be listed to find them, if any
    everything: Sequence[str] = ()  # the URLs of all objects under that folder


@contextmanager
def _store(url: str, spec: DatasetSpec) -> Iterator[tuple["ObjectStore", str, str]]:
    """The bucket's client, the bucket's URL, and the key in it."""
    from obstore.exceptions import BaseError
    from obstore.store import from_url

    scheme, _, rest = url.partition("://")
    if scheme not in _SCHEMES:
        raise DataError(
            f"{without_credentials(url)} is not in an object store. Use an s3://, gs:// or az:// URL, or a local path."
        )
    bucket, _, key = rest.partition("/")
    if ":" in bucket and "@" not in bucket:  # a secret with a slash in it, the rest of which would be taken for a key
        raise DataError(
            f"A bucket's name has no colon. Write {scheme}://bucket/key, with credentials in `storage_options`."
        )
    with unreadable(without_credentials(url), spec, BaseError, ValueError):
        yield from_url(f"{scheme}://{bucket}", **StorageOptions.of(spec).for_obstore()), f"{scheme}://{bucket}", key


def _head(store: "ObjectStore", key: str) -> "ObjectMeta | None":
    with suppress(FileNotFoundError):
        return store.head(key)
    return None


def exists(url: str, spec: DatasetSpec) -> bool:
    with _store(url, spec) as (store, _, key):
        return _head(store, key) is not None


def first_bytes(url: str, count: int, spec: DatasetSpec) -> bytes:
    with _store(url, spec) as (store, _, key):
        return bytes(store.get_range(key, start=0, length=count))


def list_objects(url: str, spec: DatasetSpec) -> Listing:
    """The object of that name, or else those in that folder or matching that pattern."""
    with _store(url, spec) as (store, bucket, key):
        named = _head(store, key) if key and not key.endswith("/") else None
        if named and named["size"]:
            return Listing({url: _stamp(named)})
        listing = _search(store, bucket, key)
        # An object without content may stand for the folder of its name. If not, it is an empty file.
        return Listing({url: _stamp(named)}) if named and not listing.matching else listing


def _stamp(entry: "ObjectMeta") -> Stamp:
    return Stamp(entry["size"], entry["e_tag"])


def _search(store: "ObjectStore", bucket: str, key: str) -> Listing:
    pattern = key.strip("/").split("/") if key.strip("/") else []
    fixed = list(takewhile(lambda part: not re.search(r"[*?\[]", part), pattern))
    listed = {entry["path"]: _stamp(entry) for page in store.list("/".join(fixed) or None) for entry in page}
    folders = {path.rpartition("/")[0] for path in listed}

    def marks_folder(path: str) -> bool:
        # Tools mark a folder with an empty object `name/`. A listing drops that slash, and so names no object.
        return path in folders or path.endswith("_$folder$") or _head(store, path) is None

    matching = {
        f"{bucket}/{path}": stamp
        for path, stamp in listed.items()
        if _matches(path.split("/"), pattern) and (stamp.size or not marks_folder(path))
    }
    return Listing(matching, "/".join([bucket, *fixed]), [f"{bucket}/{path}" for path in listed])


def _matches(parts: list[str], pattern: list[str]) -> bool:
    """Whether the pattern matches the key, or a folder that the key is in."""
    if not pattern or not parts:
        return not pattern
    if pattern[0] == "**":
        return _matches(parts, pattern[1:]) or _matches(parts[1:], pattern)
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


def names_in_subfolder(url: str, subfolder: str, spec: DatasetSpec) -> Iterator[str]:
    """The names of the objects under `url/subfolder`; none if the credentials do not allow listing it."""
    from obstore.exceptions import BaseError

    with _store(url, spec) as (store, _, key):
        try:
            for page in store.list(f"{key.rstrip('/')}/{subfolder}".lstrip("/")):
                yield from (PurePosixPath(entry["path"]).name for entry in page)
        except BaseError as error:
            if "403 Forbidden" not in str(error):  # a refused listing has no exception of its own
                raise


@contextmanager
def fetch(url: str, spec: DatasetSpec) -> Iterator[io.BufferedRandom]:
    """A local copy, so that a large object need not fit in memory."""
    with writing_temporary_file():
        copy = tempfile.TemporaryFile()  # noqa: SIM115 (closed below)
    try:
        with _store(url, spec) as (store, _, key):
            for chunk in store.get(key).stream():
                with writing_temporary_file():
                    copy.write(chunk)
                    copy.flush()
        copy.seek(0)
        yield copy
    finally:
        with suppress(OSError):  # closing repeats a write that has failed
            copy.close()
