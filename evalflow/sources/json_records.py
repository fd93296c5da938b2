"""Reads JSON Lines and JSON documents. The content says which of the two a file is."""

import json
from array import array
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import polars as pl

from evalflow.errors import DataError, NotArrivedError
from evalflow.sources import compression
from evalflow.sources.cells import text_cells, value_at
from evalflow.sources.file_contents import fingerprint, open_bytes, shown
from evalflow.sources.partitions import partitions
from evalflow.sources.scans import field_at
from evalflow.sources.staging import Batch, Origin, stage
from evalflow.sources.table import MOST_COUNTED, STAND_IN, Request, SourceTable, folded, matches, position_of, quoted
from evalflow.sources.text import decoding, parse_blocks, read_blocks, read_chunks, whole_lines
from evalflow.spec.sections import DatasetSpec

_SAMPLED_RECORDS = 10_000
# A document is held whole, at up to 70 bytes for each value, and a small gzip may unpack to any size.
_MOST_UNPACKED_BYTES = 128 << 20
_MOST_UNPACKED_VALUES = 8_000_000

KeyPath = tuple[str, ...]
Record = dict[str, Any]


def _record(line: bytes) -> Record | None:
    text = line.decode()
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _is_lines(path: str, start: bytes) -> bool:
    first, _, rest = start.lstrip().replace(b"\r", b"\n").partition(b"\n")
    if first.startswith(b"[") or first.strip() == b"{":
        return False
    if not compression.without_suffix(path.lower()).endswith(".json"):
        return True
    return bool(rest.strip()) and _record(first) is not None


def _is_packed(path: str, spec: DatasetSpec) -> bool:
    with open_bytes(path, spec) as stream:
        return compression.is_unpacked(stream)


def _within_limits(chunks: Iterable[bytes], path: str) -> Iterator[bytes]:
    size = values = 0
    for chunk in chunks:
        size += len(chunk)
        values += sum(map(chunk.count, b",[{"))
        if size > _MOST_UNPACKED_BYTES or values > _MOST_UNPACKED_VALUES:
            raise DataError(
                f"{shown(path)} is one JSON document that unpacks to more than {_MOST_UNPACKED_BYTES >> 20} MB or "
                f"{_MOST_UNPACKED_VALUES:,} values, which is the limit. Save it as JSON Lines or Parquet, or unpack it."
            )
        yield chunk


def _document(path: str, spec: DatasetSpec, chunks: Iterable[bytes]) -> list[Record]:
    text = b"".join(_within_limits(chunks, path) if _is_packed(path, spec) else chunks).decode()
    try:
        records = _records_in(json.loads(text))
    except json.JSONDecodeError as error:
        raise NotArrivedError(
            f"{shown(path)}, line {error.lineno}, is not valid JSON: {error.msg} (character {error.colno}). "
            "Mend the line; the file may have been cut short."
        ) from None
    except (ValueError, RecursionError):
        records = None
    if records is None:
        raise DataError(f"{shown(path)} holds no table. Save a list of objects, or an object with a list per column.")
    return records


def _is_list_of(kind: type, value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, kind) for item in value)


def _records_in(document: Any) -> list[Record] | None:
    """A list of objects, bare or under one key, or the ways in which pandas saves columns."""
    if not isinstance(document, dict):
        return document if _is_list_of(dict, document) else None
    values = list(document.values())
    if _is_list_of(str, document.get("columns")) and _is_list_of(list, document.get("data")):
        is_regular = all(len(row) == len(document["columns"]) for row in document["data"])
        return [dict(zip(document["columns"], row, strict=True)) for row in document["data"]] if is_regular else None
    if len(tables := [value for value in values if value and _is_list_of(dict, value)]) == 1:
        return list(tables[0])
    if _is_list_of(list, values) and len(set(map(len, values))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if _is_list_of(dict, values):
        index = dict.fromkeys(chain.from_iterable(values))
        return [{column: cells.get(row) for column, cells in document.items()} for row in index]
    return None


def _key_paths(record: Record, parents: KeyPath = ()) -> Iterator[KeyPath]:
    for key, value in record.items():
        yield (*parents, key)
        if isinstance(value, dict) and len(parents) < 20:
            yield from _key_paths(value, (*parents, key))


def _discover(records: Iterable[Record], expected: Collection[str]) -> list[KeyPath]:
    """Key paths in the order of their first use. Reading stops once the expected ones have all been seen."""
    paths: dict[KeyPath, None] = {}
    missing = set(map(folded, expected))
    for record in records if expected else islice(records, _SAMPLED_RECORDS):
        for path in _key_paths(record):
            if path not in paths:
                paths[path] = None
                missing.discard(folded(".".join(path)))
        if expected and not missing:
            break
    return list(paths)


class _File:
    def __init__(self, path: str, spec: DatasetSpec) -> None:
        self.path = path
        self._spec = spec
        self.document = None
        chunks = read_chunks(path, spec)
        start = next(chunks)
        if _is_lines(path, start):
            blocks = whole_lines(chain([start], chunks), path)
            self._first = next(blocks)
            self.blocks = chain([self._first], blocks)
        else:
            self.document = _document(path, spec, chain([start], chunks))

    def _lines(self) -> Iterator[Record]:
        blocks = chain([self._first], islice(read_blocks(self.path, self._spec), 1, None))
        return (record for block in blocks for line in block.split(b"\n") if (record := _record(line)))

    def key_paths(self, expected: Collection[str]) -> list[KeyPath]:
        in_file = [column for column in expected if not matches(column, list(partitions(self.path, self._spec)))]
        paths = _discover(self._lines() if self.document is None else self.document, in_file)
        if not paths and self.document is None:
            raise DataError(f"{shown(self.path)} has no line that is a JSON object. Check the file, or set `format`.")
        return paths


def names(path: str, spec: DatasetSpec, expected: Collection[str]) -> list[str]:
    with decoding(path):
        return [*map(".".join, _File(path, spec).key_paths(expected)), *partitions(path, spec)]


def read(request: Request, paths: list[str]) -> SourceTable:
    origins = (_open(request, path) for path in paths)
    return stage(origins, request.scratch, lambda: fingerprint(paths, request.spec))


def _open(request: Request, path: str) -> Origin:
    with decoding(path):
        file = _File(path, request.spec)
        found = [(column,) for column in request.columns] if file.document == [] else file.key_paths(request.columns)
    in_file = [".".join(key_path) for key_path in found]
    folders = {key: value for key, value in partitions(path, request.spec).items() if not matches(key, in_file)}
    known = [*found, *((key,) for key in folders)]
    labels = [".".join(key_path) for key_path in known]
    fields = {column: known[position_of(column, labels, shown(path))] for column in request.columns}
    fields = fields or {STAND_IN: (STAND_IN,)}
    constants = [pl.lit(folders[at[0]], pl.String).alias(column) for column, at in fields.items() if at[0] in folders]

    def parse(block: bytes) -> Batch:
        with decoding(path):
            batch = _parse_lines(block, fields)
        batch.frame = batch.frame.with_columns(constants)
        return batch

    if file.document is None:
        return Origin(f"{shown(path)}, line", 1, parse_blocks(parse, file.blocks))
    rows = len(file.document)
    frame = _frame(file.document, fields).with_columns(constants)
    return Origin(f"{shown(path)}, record", 1, [Batch(frame, range(rows), rows)])


def _frame(records: list[Record], fields: Mapping[str, KeyPath]) -> pl.DataFrame:
    return pl.DataFrame([text_cells(name, [value_at(row, path) for row in records]) for name, path in fields.items()])


def _schema(paths: Collection[KeyPath]) -> dict[str, pl.DataType]:
    below = {key: [path[1:] for path in paths if path[0] == key and path[1:]] for key, *_ in paths}
    return {key: pl.Struct(_schema(rest)) if rest else pl.String() for key, rest in below.items()}


def _read_fields(block: bytes, fields: Mapping[str, KeyPath]) -> pl.DataFrame:
    """One reading gives an object's text or its fields, not both. So a field inside another takes a further one."""
    paths = set(fields.values())
    readings: dict[int, dict[str, KeyPath]] = {}
    for name, path in fields.items():
        enclosing = sum(path[:length] in paths for length in range(1, len(path)))
        readings.setdefault(enclosing, {})[name] = path
    columns: dict[str, pl.Series] = {}
    for together in readings.values():
        frame = pl.read_ndjson(block, schema=_schema(together.values()))
        columns |= frame.select(field_at(path).alias(name) for name, path in together.items()).to_dict()
    return pl.DataFrame([columns[name] for name in fields])


def _parse_lines(block: bytes, fields: Mapping[str, KeyPath]) -> Batch:
    line_count = block.count(b"\n")
    # Polars refuses the NaN that Python writes, and cannot say which line is at fault.
    with suppress(pl.exceptions.PolarsError):
        frame = _read_fields(block, fields)
        if frame.height == line_count:
            return Batch(frame, range(line_count), line_count)
    records = []
    lines = array("L")
    faults: list[tuple[int, str]] = []
    for number, line in enumerate(block.rstrip().split(b"\n")):
        if len(faults) > MOST_COUNTED:
            break
        if not line.strip():
            continue
        if (record := _record(line)) is None:
            remedy = "Mend or remove the line; the file may have been cut short."
            faults.append((number, f"{quoted(line.decode())} is not a JSON object. {remedy}"))
        else:
            records.append(record)
            lines.append(number)
    return Batch(_frame(records, fields), lines, line_count, faults)
