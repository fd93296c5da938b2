"""Lists and fetches the files of an object store."""

import io
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from evalflow.config.model import DatasetSpec
from evalflow.data.sources.failures import unreadable, without_credentials
from evalflow.errors import DataError

if TYPE_CHECKING:
    from obstore.store import ObjectStore

_SCHEMES = ("s3", "s3a", "gs", "az", "azure", "abfs", "abfss", "adl")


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
    options: dict[str, Any] = {name.lower(): value for name, value in spec.storage_options.items()}
    # As in Polars, plain HTTP is allowed: it is used only if the endpoint that the user names asks for it.
    options = {name: value for name, value in options.items() if not name.endswith("allow_http")}
    with unreadable(without_credentials(url), spec, BaseError, ValueError):
        store = from_url(
            f"{scheme}://{bucket}",
            client_options={"allow_http": True, "timeout": "1h"},
            retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=30)},
            **options,
        )
        yield store, f"{scheme}://{bucket}", key


def list_objects(url: str, spec: DatasetSpec) -> dict[str, str | None]:
    """The object of that name, or else those in that folder or matching that pattern, each with its ETag."""
    with _store(url, spec) as (store, bucket, key):
        if key and not key.endswith("/"):
            with suppress(FileNotFoundError):
                return {url: store.head(key)["e_tag"]}
        pattern = key.strip("/").split("/") if key.strip("/") else []
        fixed = next((at for at, part in enumerate(pattern) if re.search(r"[*?\[]", part)), len(pattern))
        return {
            f"{bucket}/{entry['path']}": entry["e_tag"]
            for page in store.list("/".join(pattern[:fixed]) or None)
            for entry in page
            if entry["size"] and _matches(entry["path"].split("/"), pattern)
        }


def _matches(parts: list[str], pattern: list[str]) -> bool:
    """Whether the pattern matches the key, or a folder that the key is in."""
    if not pattern or not parts:
        return not pattern
    if pattern[0] == "**":
        return _matches(parts, pattern[1:]) or _matches(parts[1:], pattern)
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


@contextmanager
def fetch(url: str, spec: DatasetSpec) -> Iterator[io.BufferedRandom]:
    """A local copy, so that a large object need not fit in memory."""
    with tempfile.TemporaryFile() as copy:
        with _store(url, spec) as (store, _, key):
            for chunk in store.get(key).stream():
                copy.write(chunk)
        copy.seek(0)
        yield copy
