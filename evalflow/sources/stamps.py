"""What shows that a file has changed: its size, with its times or its tag."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from evalflow.sources import remote
from evalflow.sources.remote import Stamp
from evalflow.spec.paths import is_url
from evalflow.spec.sections import DatasetSpec


def stamps_of(paths: Iterable[str], listings: Iterable[remote.Listing]) -> dict[str, Stamp]:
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
    return stamps_of(paths, [remote.list_objects(entry, spec) for entry in spec.path if paths and is_url(entry)])
