"""Files that are whole or absent, whatever interrupts the writing, and whoever else writes to their folder."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from evalflow.errors import EvalflowError


def write_atomically(path: Path, text: str, *, mode: int = 0o666) -> None:
    """Replace the file in one step, making its folder if need be."""
    with _explained(path), _draft(path, text, mode) as draft:
        draft.replace(path)


def write_together(folder: Path, files: Mapping[str, str]) -> None:
    """Replace several files, so that of two writers one leaves all of its own."""
    with ExitStack() as stack:
        drafts = {}
        for name, text in files.items():
            with _explained(folder / name):
                drafts[name] = stack.enter_context(_draft(folder / name, text, 0o666))
        with taking_turns(folder):
            for name, draft in drafts.items():
                with _explained(folder / name):
                    draft.replace(folder / name)


@contextmanager
def taking_turns(folder: Path) -> Iterator[None]:
    """Waits until no other thread or process is in such a block for this folder."""
    with ExitStack() as stack:
        with suppress(OSError):  # some network file systems have no locks, and reports must reach them too
            if sys.platform == "win32":
                from filelock import FileLock

                stack.enter_context(FileLock(folder / ".writing"))
            else:
                import fcntl

                # The folder itself is locked, which leaves no file among the reports.
                handle = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, handle)
                fcntl.flock(handle, fcntl.LOCK_EX)
        yield


@contextmanager
def _draft(path: Path, text: str, mode: int) -> Iterator[Path]:
    # Not tempfile's: its private mode would hide a report from a web server.
    draft = path.with_name(f".{path.name}.{os.urandom(6).hex()}.tmp")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        draft.touch(mode)
        draft.write_bytes(text.encode(errors="backslashreplace"))
        yield draft
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise EvalflowError(
            f"Cannot write {path}: {error.strerror}. Choose an output folder that is writable and has room."
        ) from None
