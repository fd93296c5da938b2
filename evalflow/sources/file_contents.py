"""Opens a file wherever it lies, names it in messages, and takes its fingerprint."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from evalflow.sources import compression, remote
from evalflow.sources.failures import unreadable, without_credentials
from evalflow.sources.stamps import present_stamps
from evalflow.spec.paths import is_url
from evalflow.spec.sections import DatasetSpec

_HASHED_IN_FULL = 32 << 20


def shown(path: str) -> str:
    """A file as messages name it."""
    return without_credentials(path) if is_url(path) else path.removeprefix(f"{Path.cwd()}{os.sep}")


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
