"""Reads TREC's run and qrels files: lines of fields between white space, with no header and no quoting."""

from collections.abc import Collection, Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from evalflow.errors import DataError, counted
from evalflow.sources.file_contents import fingerprint, shown
from evalflow.sources.staging import Batch, Origin, stage
from evalflow.sources.table import STAND_IN, Request, SourceTable, folded, position_of, quoted
from evalflow.sources.text import decoding, parse_blocks, read_blocks
from evalflow.spec.sections import DatasetSpec

_SPACE, _NEWLINE = b" \n"
_TYPES = {"rank": pl.Float64(), "score": pl.Float64(), "relevance": pl.Float64(), "item": pl.String()}
# The files name no column, so each also answers to what other tools call it.
_OTHER_NAMES = {
    "query": "query_id qid q_id topic topic_id",
    "item": "item_id doc doc_id docid docno document document_id",
    "relevance": "rel label grade",
    "run": "run_id run_name tag system",
}
_FIELD_OF_NAME = {name: field for field, names in _OTHER_NAMES.items() for name in names.split()}


class _Layout(NamedTuple):
    kind: str
    fields: list[str]

    def __str__(self) -> str:
        return f"a TREC {self.kind} file has {len(self.fields)} ({' '.join(self.fields)})"


_RUN = _Layout("run", ["query", "iteration", "item", "rank", "score", "run"])
_QRELS = _Layout("qrels", ["query", "iteration", "item", "relevance"])


def names(path: str, spec: DatasetSpec, expected: Collection[str]) -> list[str]:
    fields = _layout_of(next(read_blocks(path, spec)), path).fields
    return [*fields, *(name for name in expected if _FIELD_OF_NAME.get(folded(name)) in fields)]


def read(request: Request, paths: list[str]) -> SourceTable:
    origins = (_open(request, path) for path in paths)
    return stage(origins, request.scratch, lambda: fingerprint(paths, request.spec))


def _open(request: Request, path: str) -> Origin:
    blocks = read_blocks(path, request.spec)
    first = next(blocks)
    layout = _layout_of(first, path)
    place = f"The TREC {layout.kind} file {shown(path)}"
    fields = {
        column: layout.fields[position_of(_FIELD_OF_NAME.get(folded(column), column), layout.fields, place)]
        for column in request.columns
    }

    def parse(block: bytes) -> Batch:
        with decoding(path):
            return _parse(block.replace(b"\t", b" "), layout, fields or {STAND_IN: "query"})

    return Origin(f"{shown(path)}, line", 1, parse_blocks(parse, chain([first], blocks)))


def _layout_of(block: bytes, path: str) -> _Layout:
    lines = (line.split() for line in block.split(b"\n", 1000) if not line.startswith(b"#"))
    width = len(next(filter(None, lines), []))
    for layout in (_RUN, _QRELS):
        if width == len(layout.fields):
            return layout
    raise DataError(
        f"{shown(path)} begins with {counted(width, 'field')}, but {_RUN} and {_QRELS}. "
        "Mend it, or set `format: csv` if it is a table with a header."
    )


def _parse(block: bytes, layout: _Layout, fields: Mapping[str, str]) -> Batch:
    line_count = block.count(b"\n")
    if _is_regular(block, len(layout.fields), line_count):
        try:
            return Batch(_as_frame(block, layout, fields), range(line_count), line_count)
        except pl.exceptions.ComputeError:
            pass  # the careful way says what is wrong
    rows = []
    lines = []
    faults = []
    for number, line in enumerate(block.split(b"\n")):
        cells = line.split()
        if not cells or cells[0] == b"#" or (line.startswith(b"#") and len(cells) != len(layout.fields)):
            continue
        if fault := _fault_of([cell.decode() for cell in cells], layout, fields.values()):
            faults.append((number, fault))
        else:
            rows.append(b" ".join(cells) + b"\n")
            lines.append(number)
    return Batch(_as_frame(b"".join(rows), layout, fields), lines, line_count, faults)


def _is_regular(block: bytes, width: int, line_count: int) -> bool:
    """Whether every line has all its fields, one space apart. Polars would pad a short line in silence."""
    data = np.frombuffer(block, np.uint8)
    ends = np.flatnonzero(data <= _SPACE)
    if len(ends) != width * line_count or block.startswith((b" ", b"# ")) or b"\n# " in block:
        return False
    return bool((data[ends[width - 1 :: width]] == _NEWLINE).all() and (np.diff(ends) > 1).all())


def _fault_of(cells: list[str], layout: _Layout, wanted: Collection[str]) -> str | None:
    if len(cells) != len(layout.fields):
        return f"{quoted(' '.join(cells))} has {counted(len(cells), 'field')}, but {layout}. Mend or remove the line."
    for field, cell in zip(layout.fields, cells, strict=True):
        if field in wanted and _TYPES.get(field) == pl.Float64 and not _is_number(cell):
            return f"the {field} {quoted(cell)} is not a number. Mend the line; a TREC file has no header."
    return None


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return cell.isascii() and "_" not in cell  # Python alone reads these


def _as_frame(lines: bytes, layout: _Layout, fields: Mapping[str, str]) -> pl.DataFrame:
    schema = {field: _TYPES.get(field, pl.Categorical()) for field in layout.fields}
    rows = pl.LazyFrame(schema=schema)
    if lines:
        rows = pl.scan_csv(lines, has_header=False, separator=" ", quote_char=None, schema=schema)
    return rows.select(pl.col(field).alias(column) for column, field in fields.items()).collect()
