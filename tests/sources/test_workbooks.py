"""Merged cells and stray cells, in each format of workbook."""

import struct
import zipfile

import pytest
import xlsxwriter

from evalflow.errors import DataError
from tests.helpers import ROOT

LAST_CELL = (1_048_575, 16_383)


def write_xlsx(path, cells, merges):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Empty")
        sheet = book.add_worksheet("Scores")
        for top, bottom, left, right in merges:
            sheet.merge_range(top, left, bottom, right, "", book.add_format({"bold": True}))
        for (row, column), value in cells.items():
            sheet.write(row, column, value, book.add_format({"bold": True}))


def write_ods(path, cells, merges):
    spans = {
        (top, left): f't:number-rows-spanned="{bottom - top + 1}" t:number-columns-spanned="{right - left + 1}"'
        for top, bottom, left, right in merges
    }

    def gap(kind, count, inside=""):
        repeated = "rows" if kind == "row" else "columns"
        return f'<t:table-{kind} t:number-{repeated}-repeated="{count}">{inside}</t:table-{kind}>' if count else ""

    body, next_row = "", 0
    for row in sorted({row for row, _ in cells}):
        body += gap("row", row - next_row, "<t:table-cell/>") + "<t:table-row>"
        next_row, next_column = row + 1, 0
        for column in sorted(column for at, column in cells if at == row):
            value = cells[row, column]
            kind = 'o:value-type="string"' if isinstance(value, str) else f'o:value-type="float" o:value="{value}"'
            body += gap("cell", column - next_column)
            body += f"<t:table-cell {kind} {spans.get((row, column), '')}><text:p>{value}</text:p></t:table-cell>"
            next_column = column + 1
        body += "</t:table-row>"
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    xml = (
        f'<office:document-content {spaces}><office:body><office:spreadsheet><t:table t:name="Scores">{body}</t:table>'
        "</office:spreadsheet></office:body></office:document-content>"
    )
    for short, long in (("<t:", "<table:"), ("</t:", "</table:"), (" t:", " table:"), (" o:", " office:")):
        xml = xml.replace(short, long)
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", xml)


def write_xlsb(path, cells, merges):
    def record(kind, content=b""):
        return (
            (bytes([kind]) if kind < 128 else bytes([kind % 128 + 128, kind // 128])) + bytes([len(content)]) + content
        )

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    sheet = record(129) + record(148, struct.pack("<4I", 0, 0, 0, 0)) + record(145)
    for (row, column), value in sorted(cells.items()):
        place = struct.pack("<2I", column, 0)
        sheet += record(0, struct.pack("<I", row) + bytes(13))
        sheet += (
            record(6, place + text(value)) if isinstance(value, str) else record(5, place + struct.pack("<d", value))
        )
    sheet += record(146) + b"".join(record(176, struct.pack("<4I", *merge)) for merge in merges) + record(130)
    index = record(131) + record(143) + record(156, bytes(8) + text("rId1") + text("Scores")) + record(144)
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("xl/workbook.bin", index + record(157, bytes(26)) + record(132))
        link = '<Relationships><Relationship Id="rId1" Target="{}" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/{}"/></Relationships>'
        book.writestr("_rels/.rels", link.format("xl/workbook.bin", "officeDocument"))
        book.writestr("xl/_rels/workbook.bin.rels", link.format("worksheets/sheet1.bin", "worksheet"))
        book.writestr("xl/worksheets/sheet1.bin", sheet)


@pytest.fixture(params=[write_xlsx, write_ods, write_xlsb])
def workbook(request, tmp_path):
    def write(rows, *, merges=(), extra=None):
        """The table starts at B2. Merges are (top, bottom, left, right) on the sheet."""
        cells = {(row, column): cell for row, cells in enumerate(rows, 1) for column, cell in enumerate(cells, 1)}
        path = tmp_path / request.param.__name__.replace("write_", "book.")
        request.param(path, {at: cell for at, cell in cells.items() if cell is not None} | (extra or {}), merges)
        return path

    return write


def test_every_cell_of_a_merge_has_its_value(read, workbook):
    rows = [
        ["Scores by group", None, None],
        ["g", "y", "p"],
        ["north", 1, 1e-12],
        [None, 2, None],
        [None, 3, 0.5],
        ["south", 4, None],
        [None, 5, 0.25],
    ]
    path = workbook(rows, merges=[(1, 1, 1, 3), (3, 4, 1, 1), (3, 4, 3, 3), (6, 7, 1, 1), (6, 6, 2, 3)])
    assert read(path, {"g": "text", "y": "number", "p": "number"}) == {
        "g": ["north", "north", None, "south", "south"],
        "y": [1, 2, 3, 4, 5],
        "p": [1e-12, 1e-12, 0.5, 4, 0.25],
    }


def test_a_case_that_is_two_rows_high_is_one_case(read, workbook):
    path = workbook([["g", "y"], ["a", 1], [None, None], ["b", 2]], merges=[(2, 3, 1, 1), (2, 3, 2, 2)])
    assert read(path, {"g": "text", "y": "number"}) == {"g": ["a", "b"], "y": [1, 2]}


def test_a_stray_cell_far_away_is_named(read, workbook):
    with pytest.raises(DataError, match=r"sheet 'Scores' reaches to XFD1048576, but only 3 cells.*Delete the stray"):
        read(workbook([["y"], [1]], extra={LAST_CELL: "x"}), {"y": "number"})


def test_a_far_cell_that_is_only_formatted_does_no_harm(read, tmp_path):
    write_xlsx(tmp_path / "book.xlsx", {(0, 0): "y", (1, 0): 1, LAST_CELL: None}, [])
    assert read(tmp_path / "book.xlsx", {"y": "number"}) == {"y": [1]}


def test_an_xls_file_is_refused_only_for_merges_in_the_columns_that_are_read(read):
    path = ROOT / "tests/fixtures/workbooks/merged.xls"
    assert read(path, {"y": "number"}) == {"y": [1, 2, 3]}
    with pytest.raises(DataError, match=r"merged cells at A3.*as xlsx"):
        read(path, {"g": "text", "y": "number"})
