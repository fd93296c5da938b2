"""Turns the errors of libraries into data errors, and keeps credentials out of every message."""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from evalflow.errors import DataError, NotArrivedError, listing
from evalflow.spec.locations import MASK, mask_database
from evalflow.spec.paths import is_url
from evalflow.spec.secrets import Secrets
from evalflow.spec.sections import DatasetSpec

_UNREADABLE: tuple[type[BaseException], ...] = (pl.exceptions.PolarsError, OSError, EOFError, zlib.error)

_MAY_BE_CUT_SHORT = " The file may be cut short or corrupt, or need another `format`."
_TOO_MANY_ROWS = re.compile(r"maximum length reached|from `u128` to `u32` failed in column ._POLARS_TMP")
_UNKNOWN_ZONE = re.compile(r"unable to parse time zone: ('[^']*')")
# Polars names columns by the keys that they have here, which a user has never seen.
_IN_INTERNAL_COLUMN = re.compile(r""" (in|for) column ['"`]evalflow:[\w:]+['"`]""")
_INTERNAL_COLUMN = re.compile(r"evalflow:(step:|derived:)?\d+(:utc)?")
_URL = re.compile(r"(?P<scheme>[\w+.-]+://)(?:(?P<user>[^:/]*)(?::(?P<password>.*))?@)?(?P<rest>.*)", re.DOTALL)
_OPTIONS = re.compile(r"\?(?=[\w-]+=)")


def without_credentials(location: str) -> str:
    """A URL without its user, password and options. A path stays as it is."""
    url = _URL.fullmatch(location)
    if url is None:
        return location
    if url["user"] is not None and _OPTIONS.search(location[: url.start("rest")]):
        return url["scheme"] + MASK  # the last @ was inside an option, so the host cannot be told from a secret
    return url["scheme"] + _OPTIONS.split(url["rest"])[0]


def cause(error: BaseException, spec: DatasetSpec) -> str:
    """The first paragraph of a library's message, on one line and without the dataset's secrets."""
    secrets = Secrets()
    secrets.note_part(spec.model_dump(include={"path", "database", "storage_options"}), ("datasets", "this"))
    text = " ".join(secrets.hide_credentials(str(error)).strip().split("\n\n")[0].split())
    text = _INTERNAL_COLUMN.sub("...", _IN_INTERNAL_COLUMN.sub("", text))
    return (text[:500] or type(error).__name__).rstrip(".")


def source_of(spec: DatasetSpec) -> str:
    if spec.database is not None:
        address = without_credentials(mask_database(spec.database)).removesuffix(f"?{MASK}")
        return address if is_url(spec.database) else "a database"
    return listing(map(without_credentials, spec.path), most=3) or "a frame"


def is_panic(error: BaseException) -> bool:
    """Damaged input makes libraries written in Rust panic. Each has a class of its own for that, and no Exception."""
    return type(error).__name__ == "PanicException"


def _limit_of_polars(message: str) -> str | None:
    """Sound data that Polars cannot hold, and reports as if it were damaged."""
    if _TOO_MANY_ROWS.search(message):
        return (
            "has over 4,294,967,295 rows, more than the usual build of Polars can count. "
            'Run `pip install "polars[rt64]"`, on every worker too if there is a cluster.'
        )
    if zone := _UNKNOWN_ZONE.search(message):
        return (
            f"has times in the zone {zone[1]}, which Polars does not know. "
            'Save them in a named zone, as with `.dt.tz_convert("Asia/Kolkata")` in pandas.'
        )
    return None


def _advice(error: BaseException, spec: DatasetSpec) -> str:
    if isinstance(error, pl.exceptions.InvalidOperationError) and (spec.filter or spec.columns):
        return " Check the dataset's `filter` and `columns`."
    is_damage = spec.path and not is_url(spec.path[0]) and getattr(error, "errno", None) is None
    return _MAY_BE_CUT_SHORT if is_damage else ""


@contextmanager
def unreadable(place: str, spec: DatasetSpec, *also: type[BaseException]) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if not (isinstance(error, _UNREADABLE + also) or is_panic(error)):
            raise
        if limit := _limit_of_polars(str(error)):
            raise DataError(f"{place} {limit}") from None
        # The chain is dropped because the library's own message may hold credentials.
        advice = _advice(error, spec)
        kind = NotArrivedError if advice == _MAY_BE_CUT_SHORT else DataError
        raise kind(f"{place} cannot be read: {cause(error, spec)}.{advice}") from None


@contextmanager
def reading(name: str, spec: DatasetSpec) -> Iterator[None]:
    """Wrap the collecting of a dataset's frame: damage deep inside a file shows only then."""
    with unreadable(f"Dataset {name!r} ({source_of(spec)})", spec):
        yield
