"""Whatever is wrong with the input, the command line ends with a documented code and a message that explains it."""

import gzip
import io
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from datetime import date, datetime
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from evalflow.cli import execute

FRAME = pl.DataFrame(
    {
        "id": range(12),
        "y": [0, 1, 1] * 4,
        "old": [row / 13 for row in range(12)],
        "new": [0.2, 0.9, 0.6] * 4,
        "region": ["north", "São Paulo"] * 6,
        "day": [date(2026, month, 15) for month in range(1, 13)],
    }
)
# No piece below can spell a URL, a plugin or a variable, so the damaged configs stay inside their folder.
CONFIG = """\
datasets:
  scored: {path: FILE, filter: id >= 0}
evaluations:
  release:
    task: binary
    target: y
    id: id
    models: {champion: old, candidate: {prediction: new, threshold: 0.4}}
    baseline: champion
    max_missing: {target: 10%}
    metrics: [roc_auc, "METRIC"]
    slices: [region, {column: day, every: 6mo}, {column: old, bins: [0.5]}]
    intervals: {confidence: 0.9, seed: 1}
    gates:
      - {metric: roc_auc, min: 0.6, mode: strict}
      - {metric: log_loss, max_degradation: 2%, slices: all, mode: lenient, min_rows: 3}
"""
METRICS = ["precision(threshold=0.3)", "fbeta(beta=2)", "cost(fp=5, fn=old)", "recall_at_fpr(fpr=0.01)", "ece"]
PIECES = [
    *(bytes([byte]) for byte in b"\"',;:=-.%*&!|#?()[]{} \t\r\n\0\xff019e"),
    *(b"\xef\xbb\xbf", b"NaN", b"null", b"inf", b"1e999", b"9" * 30, b"\\ud800", b"Total", b"<<: ", "é".encode()),
]


def as_bytes(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def write_workbook(buffer):
    with xlsxwriter.Workbook(buffer) as book:
        book.set_properties({"created": datetime(2026, 1, 1)})  # the same bytes on every run
        FRAME.write_excel(book)


FILES = {
    "d.csv": as_bytes(FRAME.write_csv),
    "d.csv.gz": gzip.compress(as_bytes(FRAME.write_csv), mtime=0),
    "d.jsonl": as_bytes(FRAME.write_ndjson),
    "d.json": as_bytes(FRAME.write_json),
    "d.parquet": as_bytes(FRAME.write_parquet),
    "d.arrow": as_bytes(FRAME.write_ipc),
    "d.xlsx": as_bytes(write_workbook),
}


def damage(content, rng):
    """Insert, replace, delete, repeat or cut off, in up to three places."""
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        start = rng.randrange(len(content) + 1)
        end = start + rng.choice([0, 0, 1, 1, 1, 3, 20, len(content)])
        content[start:end] = rng.choice([rng.choice(PIECES), rng.choice(PIECES), b"", content[start:end] * 2])
    return bytes(content)


def run(*, file="d.csv", data=None, metric=b"f1", change=bytes, command="run"):
    output = io.StringIO()
    with tempfile.TemporaryDirectory() as name, redirect_stdout(output), redirect_stderr(output):
        folder = Path(name)
        (folder / file).write_bytes(FILES[file] if data is None else data)
        (folder / "c.yaml").write_bytes(change(CONFIG.replace("FILE", file).encode().replace(b"METRIC", metric)))
        code = execute([command, str(folder / ("c.yaml" if command == "run" else file)), "--output", f"{name}/out"])
    said = output.getvalue()
    assert code in (0, 1, 2, 3), said
    assert "Traceback" not in said and "stopped unexpectedly" not in said, said
    assert (code >= 2) == ("Error: " in said), said
    return code


seeds = given(rng=st.randoms(use_true_random=True))


@pytest.mark.parametrize("file", FILES)
def test_the_undamaged_input_reaches_a_verdict(file):
    assert run(file=file) in (0, 1)


@settings(max_examples=150)
@seeds
def test_damaged_configs(rng):
    run(change=lambda config: damage(config, rng))


@settings(max_examples=100)
@seeds
def test_damaged_metric_ids(rng):
    run(metric=damage(rng.choice(METRICS).encode(), rng))


@pytest.mark.parametrize("file", FILES)
@settings(max_examples=20)
@seeds
def test_damaged_data(file, rng):
    data = damage(FILES[file], rng)
    assert run(file=file, data=data, command="init") != 1
    run(file=file, data=data)
