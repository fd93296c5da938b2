"""Digests of files whose bytes are never interpreted, such as a model's."""

import hashlib
import os
from pathlib import Path


def fingerprint_of(path: Path) -> str:
    """Of a file, as `sha256sum` gives it. Of a folder, the digest of `sha256sum`'s lines for its files, by name."""
    if not path.is_dir():
        return f"sha256:{_digest(path)}"
    files = {file.relative_to(path).as_posix(): file for file in _files_in(path)}
    lines = "".join(f"{_digest(files[name])}  {name}\n" for name in sorted(files))
    return f"sha256-of-{len(files)}-files:{hashlib.sha256(os.fsencode(lines)).hexdigest()}"


def _files_in(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise error

    walk = os.walk(folder, onerror=refuse, followlinks=True)  # a model hub's cache is made of links
    return [Path(parent, name) for parent, _, names in walk for name in names]


def _digest(file: Path) -> str:
    if file.exists() and not file.is_file():
        raise OSError(0, "it is no regular file", str(file))  # a pipe would never end
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
