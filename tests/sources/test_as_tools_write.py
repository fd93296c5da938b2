"""The same eight rows as other tools write them. Of their 16 pairs, 15 are in order."""

import bz2
import json
import lzma
import zipfile

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import evalflow
from evalflow import ConfigError, DataError

ROWS = [(1, 0.9), (0, 0.2), (1, 0.7), (0, 0.6), (1, 0.55), (0, 0.1), (1, 0.8), (0, 0.3)]
AUC = 15 / 16


def lines(header, row):
    return header + "".join(row.format(y=y, p=p, q=round(1 - p, 2), n=n) + "\n" for n, (y, p) in enumerate(ROWS, 1))


PLAIN = lines("y,p\n", "{y},{p}")


def measured(dataset, model="p", metric="roc_auc", **keys):
    evaluation = {"task": "binary", "target": "y", "models": {"m": model}, "metrics": [metric, "rows"], **keys}
    result = evalflow.run({"datasets": {"d": dataset}, "evaluations": {"e": {"intervals": False, **evaluation}}})
    values = dict(result.metrics.select("metric", "value").rows())
    return pytest.approx(values[metric]), values["rows"]


def saved(tmp_path, text, name="d.csv"):
    (tmp_path / name).write_text(text)
    return str(tmp_path / name)


TEXTS = {
    "row names": lines('"y","p"\n', '"{n}",{y},{p}'),
    "write.table": lines('"y" "p"\n', '"{n}" {y} {p}'),
    "savetxt": lines("# y p\n", "{y:.18e} {p:.18e}"),
    "savetxt with commas": lines("# y,p\n", "{y},{p}"),
    "backslashes": lines("text,y,p\n", r'"a \"b, c\" \\ d\"",{y},{p}'),
    "a backslash that ends a cell": lines("text,y,p\n", '"C:\\",{y},{p}'),
    "brackets": lines("y,p\n", "[{y}],[{p}]"),
    "tensors": lines("y,p\n", "tensor({y}),\"tensor({p}, device='cuda:0')\""),
    "scalars": lines("y,p\n", "{y},np.float32({p})"),
}


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_text(tmp_path, text):
    assert measured(saved(tmp_path, text)) == (AUC, 8)


def test_no_header(tmp_path):
    path = saved(tmp_path, lines("", "{y},{p}"))
    assert measured(path, "column_2", target="column_1") == (AUC, 8)
    assert measured({"path": path, "header": False}, "column_2", target="column_1") == (AUC, 8)
    assert measured({"path": path, "header": ["y", "p"]}) == (AUC, 8)
    with pytest.raises(DataError, match="`header`"):
        measured(path)
    with pytest.raises(DataError, match="`header` has 3 names"):
        measured({"path": path, "header": ["y", "p", "z"]})
    with pytest.raises(ConfigError, match="list of names"):
        measured({"path": path, "header": "y"})


def test_a_workbook_with_no_header(tmp_path):
    pl.DataFrame(ROWS, orient="row").write_excel(tmp_path / "d.xlsx", include_header=False)
    assert measured({"path": str(tmp_path / "d.xlsx"), "header": ["y", "p"]}) == (AUC, 8)


def test_decimal_commas_are_no_row_names(tmp_path):
    with pytest.raises(DataError, match="4 fields"):
        measured(saved(tmp_path, lines("id,y,p\n", "{n},{y},{p}").replace(".", ",")))


def test_a_dot_is_missing(tmp_path):
    path = saved(tmp_path, PLAIN + "1,.\n.,0.5\n")
    assert measured(path, max_missing={"target": "20%", "prediction": "20%"})[0] == AUC
    with pytest.raises(DataError, match="max_missing"):
        measured(path)


def test_archives(tmp_path):
    zstd = pl.DataFrame(ROWS, ["y", "p"], orient="row")
    zstd.write_csv(tmp_path / "d.csv.zst", compression="zstd")
    (tmp_path / "d.csv.bz2").write_bytes(bz2.compress(PLAIN.encode()))
    (tmp_path / "d.csv.xz").write_bytes(lzma.compress(PLAIN.encode()))
    with zipfile.ZipFile(tmp_path / "d.zip", "w") as archive:
        archive.writestr("d.csv", PLAIN)
        archive.writestr("__MACOSX/._d.csv", "x")
    for path in tmp_path.iterdir():
        assert measured(str(path)) == (AUC, 8)
        path.write_bytes(path.read_bytes()[:-12])
        with pytest.raises(DataError, match="cannot be read"):
            measured(str(path))


def test_ids_that_were_floats(tmp_path):
    labels = saved(tmp_path, lines("id,y\n", "{n}00000,{y}"), "labels.csv")
    for spelling in "{n}e+05", "{n}00000.0":
        datasets = {"labels": labels, "d": saved(tmp_path, lines("id,p\n", spelling + ",{p}"))}
        evaluation = {"task": "binary", "dataset": "labels", "id": "id", "target": "y", "metrics": ["roc_auc"]}
        evaluation["models"] = {"m": {"dataset": "d", "prediction": "p"}}
        result = evalflow.run({"datasets": datasets, "evaluations": {"e": evaluation}})
        assert result.metrics["value"].to_list() == [AUC]


def by_falling_score(p):
    return sorted([(1, p), (0, 1 - p)], key=lambda pair: -pair[1])


LISTS = {
    "spark": lambda p: {"p": {"type": 1, "size": None, "indices": None, "values": [1 - p, p]}},
    "records": lambda p: {"p": [{"label": label, "prob": value} for label, value in by_falling_score(p)]},
    "transformers": lambda p: {"p": [{"score": v, "label": f"LABEL_{label}"} for label, v in by_falling_score(p)]},
    "one output": lambda p: {"p": [p]},
    "own classes": lambda p: dict(zip(("c", "p"), map(list, zip(*by_falling_score(p), strict=True)), strict=True)),
}


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
@pytest.mark.parametrize("layout", LISTS)
def test_lists(tmp_path, layout, suffix):
    rows = [{"y": y, **LISTS[layout](p)} for y, p in ROWS]
    path = saved(tmp_path, "\n".join(map(json.dumps, rows)), f"d.{suffix}")
    if suffix == "parquet":
        pl.DataFrame(rows).write_parquet(path)
    model = {"probabilities": "p"} | ({"classes": "c"} if "c" in rows[0] else {})
    assert measured(path, "p" if layout == "one output" else model) == (AUC, 8)


def test_top_scores_are_read_as_declared_and_refused_otherwise(tmp_path):
    random = np.random.default_rng(0)
    p = random.random(400)
    y = (random.random(400) < p).astype(int)
    top = np.maximum(p, 1 - p)
    path = str(tmp_path / "d.parquet")
    pl.DataFrame({"y": y, "said": (p > 0.5) * 1, "top": top, "falling": np.c_[top, 1 - top]}).write_parquet(path)
    model = {"label": "said", "confidence": "top"}
    assert measured(path, model) == (roc_auc_score(y, p), 400)
    assert measured(path, model, "log_loss") == (log_loss(y, p), 400)
    assert measured(path, model, "ece(bins=1)", task="multiclass") == (abs(top.mean() - np.mean((p > 0.5) == y)), 400)
    with pytest.raises(DataError, match="confidence: column"):
        measured(path, "top")
    with pytest.raises(DataError, match="classes: column"):
        measured(path, {"probabilities": "falling"})


def test_a_confidence_of_one_half_keeps_its_label(tmp_path):
    path = saved(tmp_path, "y,said,top\n0,0,0.5\n1,1,0.5\n")
    assert measured(path, {"label": "said", "confidence": "top"}, "accuracy") == (1, 2)


def test_a_row_that_lacks_a_class_is_refused(tmp_path):
    rows = [{"y": y, "c": [1, y], "p": [p, 1 - p]} for y, p in ROWS]
    with pytest.raises(DataError, match="one number for each of the 2 classes"):
        measured(saved(tmp_path, "\n".join(map(json.dumps, rows)), "d.jsonl"), {"probabilities": "p", "classes": "c"})
