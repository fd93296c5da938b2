"""Files that are whole or absent, whatever interrupts the writing."""

import os
from pathlib import Path

from evalflow.errors import EvalflowError


def write_atomically(path: Path, text: str) -> None:
    """Replace the file in one step, making its folder if need be."""
    # Not tempfile's: its private mode would hide the report from a web server.
    draft = path.with_name(f".{path.name}.{os.urandom(6).hex()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(text.encode(errors="backslashreplace"))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise EvalflowError(
            f"Cannot write {path}: {error.strerror}. Choose an output folder that is writable and has room."
        ) from None
