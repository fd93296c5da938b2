"""Unpacks gzip, bzip2, xz, Zstandard and zip as a file is read."""

import gzip
import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, Any, cast

from evalflow.errors import DataError, listing

if TYPE_CHECKING:
    from zipfile import ZipFile

_SUFFIX = re.compile(r"(?i)\.(gz|bz2|xz|zst|zstd|zip)$")
_STARTS = {"gzip": rb"\x1f\x8b", "bzip2": rb"BZh\d(1AY|\x17rE)", "xz": rb"\xfd7zXZ", "zstd": rb"\x28\xb5\x2f\xfd"}


def without_suffix(name: str) -> str:
    return _SUFFIX.sub("", name)


def is_zip(name: str) -> bool:
    """By name, as a workbook is a zip archive too."""
    return name.lower().endswith(".zip")


def is_unpacked(stream: IO[bytes]) -> bool:
    return not isinstance(stream, io.BufferedReader | io.BufferedRandom)


def only_member(archive: "ZipFile", name: str) -> str:
    members = [each for each in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", each)]
    if len(members) != 1:
        raise DataError(f"{name} must hold one file, but holds {listing(members) or 'none'}. Unpack it.")
    return members[0]


@contextmanager
def opened_zip(stream: IO[bytes]) -> Iterator["ZipFile"]:
    from zipfile import BadZipFile, ZipFile

    # An archive's index is at its end. A password or an unknown method gives a RuntimeError.
    with (
        _as_damage(BadZipFile, RuntimeError),
        ZipFile(stream if stream.seekable() else io.BytesIO(stream.read())) as archive,
    ):
        yield archive


@contextmanager
def _as_damage(*kinds: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kinds as error:
        raise OSError(str(error)) from None


@contextmanager
def unpacked(stream: io.BufferedReader | io.BufferedRandom, name: str) -> Iterator[IO[bytes]]:
    start = stream.peek(8)
    method = next((method for method, pattern in _STARTS.items() if re.match(pattern, start)), None)
    if is_zip(name):
        with opened_zip(stream) as archive, archive.open(only_member(archive, name)) as member:
            yield member
    elif method:
        library, damage = _library(method)
        with _as_damage(damage), library.open(stream) as content:
            yield cast(IO[bytes], content)
    else:
        yield stream


def _library(method: str) -> tuple[Any, type[Exception]]:
    """With the error that it raises for a damaged file."""
    if method == "gzip":
        return gzip, gzip.BadGzipFile
    if method == "bzip2":
        import bz2

        return bz2, EOFError
    if method == "xz":
        import lzma

        return lzma, lzma.LZMAError
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd, zstd.ZstdError
