"""Reads CSV and TSV files."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain

import polars as pl

from evalflow.sources.csv_blocks import BlockParser, NotPlainNumbersError
from evalflow.sources.csv_layout import Layout, find_layout
from evalflow.sources.file_contents import fingerprint, shown
from evalflow.sources.numbers import is_plain_number, takes_points_as_decimal
from evalflow.sources.partitions import partitions
from evalflow.sources.staging import Batch, Origin, stage
from evalflow.sources.table import STAND_IN, Request, SourceTable, matches, position_of
from evalflow.sources.text import BLOCK_BYTES, decoding, parse_blocks, read_blocks
from evalflow.spec.sections import DatasetSpec

_IF_NUMERIC = {"auto", "any", "compared"}  # the kinds that are numbers only if the cells are
# Where quotes are doubled, one after a backslash ends the cell or is the first of a pair.
_ESCAPED_QUOTE = re.compile(rb'\\"(?! *[",;|\t\n])')


def _blocks(path: str, spec: DatasetSpec) -> Iterator[bytes]:
    """Spark and R's write.table put a backslash before a quote in a cell. Such quotes are doubled here."""
    is_escaped = False
    for block in read_blocks(path, spec):
        has_backslash = b"\\" in block
        is_escaped = is_escaped or (has_backslash and bool(_ESCAPED_QUOTE.search(block)))
        if is_escaped and has_backslash:
            yield b"\\\\".join(piece.replace(b'\\"', b'""') for piece in block.split(b"\\\\"))
        else:
            yield block


def names(path: str, spec: DatasetSpec, expected: Collection[str]) -> list[str]:
    return [*find_layout(next(_blocks(path, spec)), spec, expected).names, *partitions(path, spec)]


def read(request: Request, paths: list[str]) -> SourceTable:
    try:
        return _Reader(request).read(paths)
    except NotPlainNumbersError:
        # How numbers are written is decided for a whole column, so it all has to be read as text.
        return _Reader(replace(request, parses_numbers=False)).read(paths)


def _whole_records(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Move each block's end back to a line end that is outside quotes."""
    rest = b""
    for block in blocks:
        block = rest + block
        rest = b""
        if b'"' in block and block.count(b'"') % 2:
            end = _last_even_line_end(block)
            # An odd quote far from the end is a stray one, as in 5" tv, and opens no cell.
            if len(block) - end < BLOCK_BYTES // 4:
                rest = block[end:]
                block = block[:end]
        if block:
            yield block
    if rest:
        yield rest


def _last_even_line_end(block: bytes) -> int:
    """The last line end with an even number of quotes before it, in a block that has an odd number."""
    end = len(block)
    quotes = 1
    while quotes % 2 and end:
        start = block.rfind(b"\n", 0, block.rfind(b'"', 0, end)) + 1
        quotes += block.count(b'"', start, end)
        end = start
    return end


class _Reader:
    """The first file settles the type that each column is parsed as."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._layouts: list[Layout] = []
        self._dtypes: dict[str, pl.DataType] = {}
        self._has_titles = False  # for other columns, one of them might have been the header

    def read(self, paths: list[str]) -> SourceTable:
        request = self._request
        table = stage(map(self._open, paths), request.scratch, lambda: fingerprint(paths, request.spec))
        first = self._layouts[0]
        sample = list(chain.from_iterable(first.sample))
        return replace(table, separator=first.separator, sample=sample, depends_on_request=self._has_titles)

    def _layout_of(self, block: bytes) -> Layout:
        known = next(
            (
                layout
                for layout in self._layouts
                if layout.sample and layout.preamble and block.startswith(layout.preamble)
            ),
            None,
        )
        if known is None:
            known = find_layout(block, self._request.spec, self._request.columns)
            self._layouts = [*self._layouts[:1], known]
        return known

    def _open(self, path: str) -> Origin:
        columns = self._request.columns
        place = shown(path)
        blocks = _blocks(path, self._request.spec)
        first = next(blocks)
        layout = self._layout_of(first)
        self._has_titles |= layout.preamble.count(b"\n") > 1
        folders = {
            key: value for key, value in partitions(path, self._request.spec).items() if not matches(key, layout.names)
        }
        header = [*layout.names, *folders]
        positions = {column: position_of(column, header, place) for column in columns}
        self._dtypes = self._dtypes or self._choose_dtypes(layout, positions)
        constants = [
            pl.lit(folders[header[at]], pl.String).cast(self._dtypes[column]).alias(column)
            for column, at in positions.items()
            if at >= len(layout.names)
        ]
        in_file = {column: at for column, at in positions.items() if at < len(layout.names)} or {STAND_IN: 0}
        maybe_codes = [c for c in in_file if _IF_NUMERIC & {*columns.get(c, ())} and self._dtypes[c] == pl.Float64]
        parser = BlockParser(layout, in_file, {STAND_IN: pl.String(), **self._dtypes}, maybe_codes)

        def parse(block: bytes) -> Batch:
            with decoding(path):
                batch = parser(block)
            if constants:
                batch.frame = batch.frame.with_columns(constants).select(map(pl.selectors.by_name, columns))
            return batch

        body = _whole_records(chain([first[len(layout.preamble) :] or b"\n"], blocks))
        return Origin(f"{place}, line", layout.preamble.count(b"\n") + 1, parse_blocks(parse, body))

    def _choose_dtypes(self, layout: Layout, positions: dict[str, int]) -> dict[str, pl.DataType]:
        cells = list(chain.from_iterable(layout.sample))
        request = self._request
        parses_numbers = request.parses_numbers and takes_points_as_decimal(request.spec, layout.separator, cells)
        dtypes: dict[int, pl.DataType] = {}
        kinds_at: dict[int, set[str]] = defaultdict(set)
        for column, at in positions.items():
            kinds_at[at].update(request.columns[column])
        for at, kinds in kinds_at.items():
            sample = [row[at] for row in layout.sample if at < len(row)]
            if parses_numbers and sample and kinds <= {"number", *_IF_NUMERIC} and all(map(is_plain_number, sample)):
                dtypes[at] = pl.Float64()
            elif len(set(sample)) * 3 < len(sample) * 2:  # values that repeat take less memory as categories
                dtypes[at] = pl.Categorical()
            else:
                dtypes[at] = pl.String()
        return {column: dtypes[at] for column, at in positions.items()}
