"""TREC's run and qrels files, as tools write them."""

import gzip

import pytest

from evalflow import sources
from evalflow.errors import DataError
from evalflow.sources.dataset import Wanted
from evalflow.spec.sections import DatasetSpec

RUN = '007 Q0 "d,1 1 1.250 bm25\n007 Q0 NA 2 -2e-1 bm25\n#tag Q0 d1 1 3 bm25\n'
RUN_ROWS = [("007", '"d,1', 1.25), ("007", "NA", -0.2), ("#tag", "d1", 3.0)]
QRELS = "1 0 d1 2\n1 0 d2 -1\n"


def read(tmp_path, name, text, columns, **keys):
    path = tmp_path / name
    path.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    wanted = [Wanted(column, "text") for column in columns[:-1]] + [Wanted(columns[-1], "number")]
    dataset = sources.open_dataset("d", DatasetSpec(path=str(path), **keys), wanted, scratch=tmp_path)
    return dataset.frame.select(each.alias for each in wanted).collect().rows()


@pytest.mark.parametrize("name", ["a.run", "a.trec.gz", "run.txt", "input.bm25", "run.tsv.gz"])
@pytest.mark.parametrize("space", [" ", "\t", "  \t "])
def test_a_run_is_known_by_its_name_or_its_first_line(tmp_path, name, space):
    assert read(tmp_path, name, RUN.replace(" ", space), ["query", "item", "score"]) == RUN_ROWS


def test_comments_blank_lines_and_line_ends_of_windows(tmp_path):
    text = ("# made by a tool of six\n\n" + RUN).replace("\n", " \r\n").rstrip()
    assert read(tmp_path, "a.csv", text, ["qid", "docno", "score"], format="trec") == RUN_ROWS


@pytest.mark.parametrize(("name", "space"), [("a.qrels", " "), ("judged.txt", " "), ("qrels.dev.tsv", "\t")])
def test_qrels(tmp_path, name, space):
    rows = read(tmp_path, name, QRELS.replace(" ", space), ["topic", "doc_id", "relevance"])
    assert rows == [("1", "d1", 2), ("1", "d2", -1)]


def test_a_table_with_a_header_stays_a_table(tmp_path):
    assert read(tmp_path, "qrels.tsv", "query-id\tcorpus-id\tscore\n1\td1\t2\n", ["query-id", "score"]) == [("1", 2)]
    assert read(tmp_path, "years.tsv", "name\t2020\t2021\t2022\na\t1\t2\t3\n", ["name", "2022"]) == [("a", 3)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RUN + "8 Q0 d1 1\n8 Q0 d2 2 0.5 bm25 x y\n", r"line 4 \(and 1 more line\): '8 Q0 d1 1' has 4 fields, but"),
        (RUN + "8 Q0 d1 1 0,5 bm25\n", "line 4: the score '0,5' is not a number"),
        ("a b c\n", "begins with 3 fields"),
        (QRELS, "qrels file .* has no column 'score'"),
    ],
)
def test_damage_is_named(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        read(tmp_path, "a.run", text, ["query", "score"])
