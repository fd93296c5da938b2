"""What the workbook reader does not tell: which cells are merged, and how far a sheet reaches before it is loaded.

The formats are ECMA-376 (xlsx), MS-XLSB, OpenDocument (ods) and MS-XLS. Rows and columns count from 0.
"""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile

_CHUNK_BYTES = 4 << 20
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]+)(\d+)["'][^>]*(?<!/)>(?!</)""")
_MERGE = re.compile(rb"""mergeCell\s[^>]*?\bref=["']([A-Z]+)(\d+):([A-Z]+)(\d+)""")
# The numbers of xlsb records.
_ROW_RECORD = 0
_FILLED_CELL_RECORDS = range(2, 12)
_SHEET_RECORD = 156
_MERGE_RECORD = 176
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class Merge(NamedTuple):
    """Both ends are included."""

    top: int
    bottom: int
    left: int
    right: int


@dataclass
class SheetLayout:
    """Of the cells that hold a value."""

    height: int = 0
    width: int = 0
    filled: int = 0
    merges: list[Merge] = field(default_factory=list)

    def include(self, row: int, column: int, cells: int = 1) -> None:
        self.height = max(self.height, row + 1)
        self.width = max(self.width, column + 1)
        self.filled += cells


def cell_name(row: int, column: int) -> str:
    letters = ""
    while column >= 0:
        letters = chr(ord("A") + column % 26) + letters
        column = column // 26 - 1
    return f"{letters}{row + 1}"


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number - 1


def is_zipped(content: bytes) -> bool:
    """All formats but xls are."""
    return content.startswith(b"PK")


def layouts(content: bytes) -> dict[str, SheetLayout]:
    """Of a zipped workbook, by the sheets' names."""
    with ZipFile(io.BytesIO(content)) as book:
        parts = {name.replace("\\", "/").lower(): name for name in book.namelist()}

        def part(name: str) -> IO[bytes]:
            return book.open(parts[name.lower()])

        if "content.xml" in parts:
            return _ods_layouts(part("content.xml"))
        is_binary = "xl/workbook.bin" in parts
        index = "workbook.bin" if is_binary else "workbook.xml"
        links = ElementTree.parse(part(f"xl/_rels/{index}.rels")).getroot()
        targets = {link.get("Id"): link.get("Target", "").lstrip("/").removeprefix("xl/") for link in links}
        sheets = _xlsb_sheets(part(f"xl/{index}")) if is_binary else _xlsx_sheets(part(f"xl/{index}"))
        layout = _xlsb_layout if is_binary else _xlsx_layout
        return {name: layout(part(f"xl/{targets[link]}")) for name, link in sheets if link}


def _xlsx_sheets(index: IO[bytes]) -> Iterator[tuple[str, str]]:
    for sheet in ElementTree.parse(index).iterfind(".//{*}sheets/{*}sheet"):
        yield sheet.attrib["name"], next((link for key, link in sheet.items() if key.endswith("}id")), "")


def _xlsx_layout(sheet: IO[bytes]) -> SheetLayout:
    """By patterns, which are ten times as fast as an XML parser. The sheet's own `dimension` is often wrong."""
    layout = SheetLayout()
    rest = b""
    while chunk := sheet.read(_CHUNK_BYTES):
        text = rest + chunk
        end = text.rfind(b"<")
        rest = text[end:][:1000]  # a tag may lie across two chunks
        if cells := _FILLED_CELL.findall(text, 0, end):
            last_column = max(map(_column_number, {letters for letters, _ in cells}))
            layout.include(max(map(int, {row for _, row in cells})) - 1, last_column, len(cells))
        for left, top, right, bottom in _MERGE.findall(text, 0, end):
            layout.merges.append(Merge(int(top) - 1, int(bottom) - 1, _column_number(left), _column_number(right)))
    return layout


def _xlsb_records(stream: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    buffered = io.BufferedReader(stream)  # type: ignore[type-var]

    def number() -> int:
        """Seven bits to a byte; the eighth says that another follows."""
        (byte,) = buffered.read(1)
        return byte if byte < 0x80 else byte - 0x80 + (number() << 7)

    while buffered.peek(1):
        yield number(), buffered.read(number())


def _xlsb_sheets(index: IO[bytes]) -> Iterator[tuple[str, str]]:
    for kind, record in _xlsb_records(index):
        if kind == _SHEET_RECORD:
            # After eight bytes come the link and the name, each as a length and that many UTF-16 characters.
            link_end = 12 + 2 * max(struct.unpack_from("<i", record, 8)[0], 0)
            yield record[link_end + 4 :].decode("utf-16-le"), record[12:link_end].decode("utf-16-le")


def _xlsb_layout(sheet: IO[bytes]) -> SheetLayout:
    layout = SheetLayout()
    row = 0
    for kind, record in _xlsb_records(sheet):
        if kind == _ROW_RECORD:
            row = int.from_bytes(record[:4], "little")
        elif kind in _FILLED_CELL_RECORDS:
            layout.include(row, int.from_bytes(record[:4], "little"))
        elif kind == _MERGE_RECORD:
            layout.merges.append(Merge(*struct.unpack("<4I", record)))
    return layout


def _ods_layouts(content: IO[bytes]) -> dict[str, SheetLayout]:
    found = {}
    layout = SheetLayout()
    row = 0
    for _, element in ElementTree.iterparse(content):
        if element.tag == f"{_ODS_TABLE}table-row":
            _include_ods_row(layout, element, row)
            row += _ods_count(element, "rows-repeated")
            element.clear()
        elif element.tag == f"{_ODS_TABLE}table":
            found[element.get(f"{_ODS_TABLE}name", "")] = layout
            layout = SheetLayout()
            row = 0
    return found


def _ods_count(element: ElementTree.Element, of: str) -> int:
    return int(element.get(f"{_ODS_TABLE}number-{of}", 1))


def _include_ods_row(layout: SheetLayout, cells: ElementTree.Element, row: int) -> None:
    last_row = row + _ods_count(cells, "rows-repeated") - 1
    column = 0
    for cell in cells:
        repeats = _ods_count(cell, "columns-repeated")
        if len(cell) or any(key.endswith("}value-type") for key in cell.attrib):
            layout.include(last_row, column + repeats - 1)
        height = _ods_count(cell, "rows-spanned")
        width = _ods_count(cell, "columns-spanned")
        if height * width > 1:
            layout.merges.append(Merge(row, row + height - 1, column, column + width - 1))
        column += repeats


def possible_xls_merges(content: bytes) -> list[Merge]:
    """Every stretch of bytes that has the form of a MergeCells record, whichever sheet it belongs to."""
    merges = []
    for found in re.finditer(rb"\xe5\0(?=(....))", content, re.DOTALL):
        size, count = struct.unpack("<2H", found[1])
        ranges = content[found.end(1) : found.end(1) + 8 * count]
        if size == 2 + 8 * count == 2 + len(ranges):
            merges += [Merge(*numbers) for numbers in struct.iter_unpack("<4H", ranges)]
    return merges
