"""Encodings that cannot be told, and text that would not fit in memory."""

import csv
import gzip
import json

import pytest

import evalflow
from evalflow.errors import ConfigError, DataError
from evalflow.sources.text import BLOCK_BYTES

CITIES = "city,y\nMünchen,1\nKöln,2\n"
NOT_TOLD = {
    "a DOS code page": CITIES.encode("cp850"),
    "a mark of UTF-8, and a bad byte": b"\xef\xbb\xbfcity,y\nBonn,1\nK\xf6ln,2\n",
    "UTF-8, and a bad byte": CITIES.encode() + b"\xff,3\n",
    "Cyrillic": "city,y\nМосква,1\n".encode("cp1251"),
    "Greek": "city,y\nΑθήνα,1\n".encode("cp1253"),
    "Japanese": "city,y\n東京,1\n".encode("shift_jis"),
    "Chinese": "city,y\n北京,1\n".encode("gbk"),
}


@pytest.mark.parametrize("content", NOT_TOLD.values(), ids=NOT_TOLD)
def test_an_encoding_is_not_guessed(read, saved, content):
    with pytest.raises(DataError, match=r"data\.csv is not text in UTF-8.*set `encoding`"):
        read(saved(content), {"city": "text"})


@pytest.mark.parametrize("content", NOT_TOLD.values(), ids=NOT_TOLD)
def test_nor_is_a_config_s(saved, content):
    with pytest.raises(ConfigError, match="saved as UTF-8"):
        evalflow.run(saved(content, "config.yaml"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_western_text_needs_no_encoding(read, saved, encoding):
    words = ["„groß“", "ações", "€€€€", "l’été…»", "Ærøskøbing"]
    assert read(saved("\n".join(["w", *words]).encode(encoding)), {"w": "text"})["w"] == words


@pytest.mark.parametrize(
    ("name", "start", "repeated"),
    [
        ("data.csv.gz", b"", b"a"),
        ("data.csv.gz", b"y,p\n1,", b"0"),
        ("data.csv.gz", b"y", b",y"),
        ("data.jsonl.gz", b'{"y": 1}\n{"y": "', b"a"),
        ("data.json.gz", b'[{"y": "', b"a"),
        ("data.json.gz", b"[", b"{},"),
        ("data.json.gz", b"[", b"{},\n"),
    ],
)
def test_a_small_gzip_that_unpacks_to_one_huge_value_is_refused(read, saved, name, start, repeated):
    megabyte = gzip.compress(repeated * (2**20 // len(repeated)))
    with pytest.raises(DataError, match="which is the limit"):
        read(saved(gzip.compress(start) + megabyte * 300, name), {"y": "number"})


@pytest.mark.parametrize(("name", "start"), [("data.csv.gz", b"y,p\n1,2\n"), ("data.jsonl.gz", b'{"y": 1}\n')])
def test_millions_of_faulty_lines_are_not_all_counted(read, saved, name, start):
    with pytest.raises(DataError, match="and at least 100,000 more lines"):
        read(saved(gzip.compress(start) + gzip.compress(b"a\n" * 2**19) * 300, name), {"y": "number"})


def test_a_line_of_a_million_fields_is_refused(read, saved):
    with pytest.raises(DataError, match="more than 200,000 fields"):
        read(saved("y," * 1_000_000), {"y": "number"})


def test_a_json_document_may_be_one_long_line(read, saved):
    document = json.dumps([{"y": row, "note": "x" * 2**20} for row in range(20)]).encode()
    for path in saved(document, "data.json"), saved(gzip.compress(document, 1), "data.json.gz"):
        assert read(path, {"y": "number"})["y"] == list(range(20))


def test_a_line_end_across_two_blocks_is_one_line_end(read, saved):
    start = "y,note\r\n1,"
    with pytest.raises(DataError, match="line 3, column 'y'"):
        read(saved(start + "x" * (BLOCK_BYTES - len(start) - 1) + "\r\noops,\r\n"), {"y": "number"})


def test_long_cells_leave_python_s_csv_limit_as_it_was(read, saved):
    before = csv.field_size_limit(1000)
    try:
        assert read(saved(f"y,note\n1,{'x' * 200_000}\n\n2,\n"), {"y": "number"})["y"] == [1, 2]
        assert csv.field_size_limit() == 1000
    finally:
        csv.field_size_limit(before)
