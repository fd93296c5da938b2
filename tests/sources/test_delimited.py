import csv
import gzip
import io
import random

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evalflow.core.columns import ROW
from evalflow.errors import ConfigError, DataError
from evalflow.sources import column_names, staging, text
from evalflow.spec.sections import DatasetSpec

CLEAN = "y,p,region\nyes,0.9,São Paulo\nno,0.25,NA\nno,1.5,007\n"
KINDS = {"y": "label", "p": "auto", "region": "text"}
ROWS = {"y": ["yes", "no", "no"], "p": [0.9, 0.25, 1.5], "region": ["São Paulo", "NA", "007"]}
SCORES = {"y": "number", "p": "number"}

SAVED_FORMS = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr cr lf": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN[:-1],
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'y,p,region\nyes,"0,9",São Paulo\nno,"0,25",NA\nno,"1,5",007\n',
    "padded": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "quoted and padded": '"' + CLEAN.replace(",", '" , "').replace("\n", '"\n"')[:-1],
    "header in capitals": CLEAN.replace("y,p,region", "Y,P,Region"),
    "title": "Scores, final\n\n" + CLEAN,
    "title from a spreadsheet": "Scores,,\n,,\n" + CLEAN,
    "notes": "Exported,2026-01-31\nBy,the nightly job\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": CLEAN.replace("\nno", "\n\n  \n,,\nno") + "\n\n",
    "bare separators below": CLEAN + ",,\n,,\n",
    "separator after every line": CLEAN.replace("\n", ",\n"),
    "separator after every row": CLEAN.replace("\n", ",\n").replace("region,", "region"),
    "files joined end to end": CLEAN.replace("\nno,1.5", "\ny,p,region\nno,1.5"),
    "accents apart": CLEAN.replace("ã", "a\u0303"),
    "no-break space": CLEAN.replace(" ", "\xa0"),
    "index column": ",y,p,region\n0,yes,0.9,São Paulo\n1,no,0.25,NA\n2,no,1.5,007\n",
}


@pytest.mark.parametrize("content", SAVED_FORMS.values(), ids=SAVED_FORMS)
def test_saved_forms_read_as_the_clean_file(read, saved, content):
    path = saved(content)
    assert read(path, KINDS) == ROWS
    assert [name.lower() for name in column_names("scored", DatasetSpec(path=[str(path)]))] == list(KINDS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,y,p\na,1,0.5\nb,1,0,9\n", r"data.csv, line 3: 'b,1,0,9' has 4 fields, but the header has 3"),
        ("id,y,p\na,1,0.5\nb,1\n", r"line 3: 'b,1' has 2 fields"),
        ("y,p,note\n1,0.5,a\n1,0.5\n1,0.5,b,c\n", r"line 3 \(and 1 more line\)"),
        ('y,p,note\n1,0.5,"open\n0,0.2,x\n', r"line 2: a quote"),
        ('y,p,note\n1,0.5,"5 tv\n0,0.2,6" tv\n', r"line 2: a quote"),
        ("y,p,p\n1,0.5,0.6\n", r"more than one column named 'p' \(columns 2, 3\)"),
        ("y,pp\n1,0.5\n", r"no column 'p'. Did you mean 'pp'\?"),
        ('T\n\ny,p,n\n1,.5,"a\nb"\n\n0,high,c\n1,low,d\n', r"line 7, column 'p' \(and 1 more cell\): 'high' is not a"),
        ('y,p,n\n1,.5,"a\nb"\n0,high,c\n', r"line 4, column 'p'"),
        ("", "is empty"),
        ("y,p\n1,0.5\n".encode("utf-16")[:-1], "data.csv"),
        (gzip.compress(b"y,p\n" + b"1,0.5\n" * 999, mtime=0)[:-20], "cut short"),
        ("y,p\n1,0.5\n".encode("utf-16-le"), "set `encoding`"),
        ("id,y,p\na,1,2\nb,3,5\nTotal,4,7\n", "line 4 is a row of totals"),
    ],
)
def test_faults_are_named(read, saved, content, message):
    with pytest.raises(DataError, match=message):
        read(saved(content), SCORES)


def test_stray_quotes_lose_no_row(read, saved):
    path = saved('y,p,note\n1,0.9,5" tv\n0,0.8,x\n1,0.1,6" tv\n0,0.2,z\n')
    assert read(path, SCORES) == {"y": [1, 0, 1, 0], "p": [0.9, 0.8, 0.1, 0.2]}


def test_types_come_from_the_role_and_the_whole_column(read, saved):
    path = saved("a,b,c,d\n" + "1,1,1,1\n" * 1000 + "2.5,x,007,1\n")
    found = read(path, {"a": "auto", "b": "auto", "c": "auto", "d": "text"})
    assert [values[-2:] for values in found.values()] == [[1, 2.5], ["1", "x"], ["1", "007"], ["1", "1"]]
    assert read(path, {"c": "auto"})["c"][-1] == "007"


def test_a_repeated_name_that_is_not_used_does_no_harm(read, saved):
    assert read(saved("y,p,x,x\n1,0.5,a,b\n"), SCORES) == {"y": [1], "p": [0.5]}


def test_a_header_alone_has_no_rows(read, saved):
    assert read(saved("y,p,region"), KINDS) == {"y": [], "p": [], "region": []}


def test_a_total_can_be_filtered_out_or_be_a_real_case(read, saved):
    assert read(saved("id,y,p\na,1,2\nb,3,5\nTotal,4,7\n"), SCORES, filter="id <> 'Total'")["y"] == [1, 3]
    assert read(saved("id,y,p\nShell,1,2\nBP,3,5\nTotal,9,9\n"), SCORES)["y"] == [1, 3, 9]


def test_one_column_keeps_its_missing_values(read, saved):
    assert read(saved('y\n1\n""\n\n2\n'), {"y": "number"}) == {"y": [1, None, 2]}


def test_one_column_may_have_decimal_commas(read, saved):
    assert read(saved("y\n1,5\n2\n"), {"y": "number"}) == {"y": [1.5, 2]}


def test_named_options_override_what_would_be_found(read, saved):
    assert read(saved("y~p\nЛиза~1\n".encode("cp1251")), {"y": "text"}, separator="~", encoding="cp1251") == {
        "y": ["Лиза"]
    }
    for options in ({"encoding": "klingon"}, {"separator": '"'}):
        with pytest.raises(ConfigError, match=next(iter(options))):
            read(saved(CLEAN), KINDS, **options)


def test_names_that_look_like_patterns_are_plain_names(read, saved):
    assert read(saved("^a$,*,a\n1,2,3\n"), {"^a$": "number", "*": "number"}) == {"^a$": [1], "*": [2]}


@pytest.fixture
def tiny_blocks(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 512)
    monkeypatch.setattr(staging, "IN_MEMORY_BYTES", 4000)


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_of_many_blocks_goes_to_disk_in_order(opened, saved, line_end):
    rng = random.Random(0)
    rows = [(row, rng.choice("ab"), rng.choice(["plain", "two\nlines", 'a "b", c'])) for row in range(600)]
    content = io.StringIO()
    csv.writer(content).writerows([("n", "group", "note"), *rows])
    path = saved(content.getvalue().replace("\r\n", line_end))
    dataset = opened(path, {"n": "number", "group": "text", "note": "text"}, filter="n >= 0")
    assert "parquet" in dataset.frame.explain().lower()
    assert dataset.frame.collect().select(ROW, pl.col("^(number|text):.*$")).rows() == [(row[0], *row) for row in rows]
    breaks = sum("\n" in note for _, _, note in rows[:500])
    assert dataset.locate(500).endswith(f"line {502 + breaks}")


@settings(derandomize=True, max_examples=150, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    rows=st.lists(st.tuples(st.floats(allow_nan=False), st.text('ab,;"\n |é', max_size=6)), min_size=1, max_size=8),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
)
def test_whatever_a_csv_writer_saves_is_read_back(read, saved, rows, separator, quoting):
    content = io.StringIO()
    csv.writer(content, delimiter=separator, quoting=quoting).writerows([("p", "note"), *rows])
    found = read(saved(content.getvalue()), {"p": "number", "note": "text"}, decimal=".")
    assert found == {"p": [p for p, _ in rows], "note": [note.strip() or None for _, note in rows]}
