"""Reads a text file as blocks of whole lines, in UTF-8 and with one kind of line end."""

import codecs
import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import IO

from evalflow.core.workers import map_on_threads
from evalflow.errors import ConfigError, DataError, NotArrivedError
from evalflow.sources.file_contents import open_bytes, shown
from evalflow.sources.staging import Batch
from evalflow.sources.table import MOST_COUNTED
from evalflow.spec.decoding import decode
from evalflow.spec.sections import DatasetSpec

BLOCK_BYTES = 4 << 20
# Larger files are decoded as they are read, so they are UTF-8 unless `encoding` says otherwise.
DECODED_WHOLE = 64 << 20
# A line is parsed whole, which can take 30 times its size in memory.
LONGEST_LINE = 16 << 20


@contextmanager
def decoding(path: str, encoding: str | None = None) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        fault = f" (it has the byte 0x{error.object[error.start]:02X})" if isinstance(error, UnicodeDecodeError) else ""
        raise DataError(
            f"{shown(path)} is not text in {encoding or 'UTF-8'}{fault}. If it is text, save it as UTF-8 or set "
            "`encoding`, for example to windows-1252, cp1251, shift_jis or utf-16-le; if not, set `format`."
        ) from None


def _decoded(stream: IO[bytes], encoding: str | None) -> Iterator[bytes]:
    if encoding is not None:
        try:
            text = io.TextIOWrapper(stream, encoding, newline="")
        except (LookupError, ValueError):
            raise ConfigError(f"`encoding: {encoding}` is unknown. Try utf-8, windows-1252 or utf-16.") from None
        with text:
            yield from (chunk.encode() for chunk in iter(lambda: text.read(BLOCK_BYTES), ""))
        return
    chunks = iter(lambda: stream.read(BLOCK_BYTES), b"")
    head = list(islice(chunks, DECODED_WHOLE // BLOCK_BYTES + 1))
    if sum(map(len, head)) > DECODED_WHOLE:
        yield from chain(head, chunks)
        return
    data = b"".join(head)
    if not data.isascii():
        data = decode(data).encode()
    yield from (data[start : start + BLOCK_BYTES] for start in range(0, len(data), BLOCK_BYTES))


def read_chunks(path: str, spec: DatasetSpec) -> Iterator[bytes]:
    """The text in at least one piece. A piece may end anywhere."""
    with open_bytes(path, spec) as stream, decoding(path, spec.encoding):
        chunks = _decoded(stream, spec.encoding)
        first = next(chunks, b"").removeprefix(codecs.BOM_UTF8)
        if not first or first.isspace():
            raise NotArrivedError(f"{shown(path)} is empty. Check the step that writes it.")
        if b"\0" in first[:4] or first.startswith((b"PAR1\x15", b"PK\3\4", b"ARROW1\0")):
            raise UnicodeError
        yield first
        yield from chunks


def _with_line_feeds(chunks: Iterable[bytes]) -> Iterator[bytes]:
    ended_in_return = False
    for chunk in chunks:
        rest = chunk.removeprefix(b"\n") if ended_in_return else chunk  # a CRLF may lie across two chunks
        ended_in_return = chunk.endswith(b"\r")
        yield rest.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in rest else rest


def _without_byte_order_marks(lines: bytes) -> bytes:
    """Where files were joined end to end, each one's mark starts a line."""
    if codecs.BOM_UTF8[:1] not in lines:  # one byte is sought many times faster than three
        return lines
    return lines.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")


def whole_lines(chunks: Iterable[bytes], path: str) -> Iterator[bytes]:
    """The same text in blocks that each end in a line feed."""
    rest = b""
    for chunk in _with_line_feeds(chunks):
        end = chunk.rfind(b"\n") + 1
        if len(rest) + (chunk.find(b"\n") if end else len(chunk)) > LONGEST_LINE:
            raise DataError(
                f"{shown(path)} has a line of more than {LONGEST_LINE >> 20} MB, which is the limit. "
                "Check that it is a table with one row on each line, or save it as Parquet."
            )
        if end:
            yield _without_byte_order_marks(rest + memoryview(chunk)[:end])
            rest = b""
        rest += chunk[end:]
    if rest:
        yield _without_byte_order_marks(rest + b"\n")


def read_blocks(path: str, spec: DatasetSpec) -> Iterator[bytes]:
    """At least one block of whole lines."""
    return whole_lines(read_chunks(path, spec), path)


def parse_blocks(parse: Callable[[bytes], Batch], blocks: Iterator[bytes]) -> Iterator[Batch]:
    """On threads, unless there is one block: starting them for each of many small files would triple the time."""
    first = list(islice(blocks, 2))
    faults = 0
    for batch in map(parse, first) if len(first) < 2 else map_on_threads(parse, chain(first, blocks)):
        yield batch
        faults += len(batch.faults)
        if faults > MOST_COUNTED:
            return
