"""Says what format a file has, from its name and, where that leaves doubt, its first line."""

import os
import re
from pathlib import Path, PurePosixPath

from evalflow.errors import DataError, listing
from evalflow.sources import compression
from evalflow.sources.failures import unreadable, without_credentials
from evalflow.sources.file_contents import open_bytes, shown
from evalflow.spec.paths import is_url
from evalflow.spec.sections import DatasetSpec

_SUFFIXES = {
    "parquet": ".parquet .pq .parq",
    "csv": ".csv .tsv .tab .psv .txt",
    "json": ".json .jsonl .ndjson",
    "ipc": ".arrow .arrows .ipc .feather",
    "excel": ".xlsx .xlsm .xlsb .xls .ods",
    "trec": ".run .trec .qrels .qrel",
}
_FORMAT_OF_SUFFIX = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_READER_OF_FORMAT = {"tsv": "csv", "jsonl": "json"}
# TREC's files also go by names like `qrels.txt` and `input.bm25`. No header of a table looks like their first line.
_MAY_BE_TREC = re.compile(r"(?i)\.(txt|tsv)$")
_TREC_LINE = re.compile(rb"\s*[^\s,;]+\s+(Q?0\s+\S+\s+\d+\s+[-+.\de]+\s+\S+|Q?[\d.]+\s+\S+\s+-?\d+)\s*", re.IGNORECASE)
_LONGEST_TREC_LINE = 2000  # bytes; an item may be a URL
_LARGEST_CONFIG = 1_000_000  # bytes


def named_format(spec: DatasetSpec) -> str | None:
    return _READER_OF_FORMAT.get(spec.format or "", spec.format)


def format_of_all(paths: list[str], spec: DatasetSpec) -> str:
    if _holds_trec(paths[0], spec):
        return "trec"
    return _common_format([_name_of_content(path, spec) for path in paths])


def format_of(path: str) -> str | None:
    return _FORMAT_OF_SUFFIX.get(PurePosixPath(compression.without_suffix(without_credentials(path).lower())).suffix)


def names_data(path: str, *, is_declared: bool) -> bool:
    """Whether a command's argument is data, and no config. `is_declared` says that a format was given with it."""
    suffix = PurePosixPath(path.lower()).suffix
    if suffix in (".yaml", ".yml"):
        return False
    if os.path.isdir(path):  # noqa: PTH112
        return not any(Path(path).glob("*.y*ml"))
    if suffix == ".json" and Path(path).is_file():  # JSON is YAML too
        with Path(path).open("rb") as file:
            return re.search(rb"""evaluations["']?\s*:""", file.read(_LARGEST_CONFIG)) is None
    return is_declared or compression.is_zip(path) or format_of(path) is not None


def _name_of_content(path: str, spec: DatasetSpec) -> str:
    """Of `scores.zip`, the name of the file inside."""
    if format_of(path) or not compression.is_zip(path) or is_url(path):
        return path
    with unreadable(shown(path), spec), Path(path).open("rb") as stream, compression.opened_zip(stream) as archive:
        return f"{path}/{compression.only_member(archive, shown(path))}"


def _holds_trec(path: str, spec: DatasetSpec) -> bool:
    is_in_doubt = format_of(path) is None or _MAY_BE_TREC.search(compression.without_suffix(path))
    if not is_in_doubt or spec.separator or is_url(path) or not Path(path).is_file():
        return False
    with open_bytes(path, spec) as stream:
        line = stream.readline(_LONGEST_TREC_LINE)
    # Four cells between tabs might be a table's, so there the name must agree.
    may_be_table = line.count(b"\t") == 3 and "qrel" not in path.lower()
    return bool(_TREC_LINE.fullmatch(line)) and not may_be_table


def _common_format(paths: list[str]) -> str:
    examples = {format_of(path): path for path in reversed(paths)}
    if None in examples:
        raise DataError(
            f"The name of {shown(examples[None])} does not say what it holds. "
            "Set `format` to parquet, csv, tsv, jsonl, json, ipc, excel, delta or trec."
        )
    if len(examples) > 1:
        raise DataError(
            f"The files of one dataset must share a format, but there are {listing(map(shown, examples.values()))}. "
            "Narrow `path`, for example with *.csv."
        )
    return str(next(iter(examples)))
