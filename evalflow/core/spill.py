"""Temporary files, for rows that do not fit in memory.

They are all made with `TemporaryFile`. Such a file has no name and is freed when its process ends, so no rows stay
behind even after SIGKILL.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import gettempdir

import polars as pl

from evalflow.errors import EvalflowError


@contextmanager
def writing_temporary_file() -> Iterator[None]:
    """A write that fails here is the fault of the disk, and must not be blamed on the dataset being read."""
    try:
        yield
    except (OSError, pl.exceptions.ComputeError) as error:
        reason = getattr(error, "strerror", None) or str(error).rpartition("IO error: ")[2]
        raise EvalflowError(
            f"Cannot write a temporary file in {gettempdir()}: {reason}. "
            "Free some space there, or set TMPDIR to a folder with more room."
        ) from None
