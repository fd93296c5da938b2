import json

import polars as pl

import evalflow
from tests.cluster.test_cluster import assert_same
from tests.multilabel.support import as_columns, as_lists, draw


def test_tags_equal_the_local_run(client, tmp_path):
    """Each worker parses its own file, and one tag stands in the last alone."""
    y, p = draw(rows=3000, ties=True)
    old = [*as_lists(p >= 0.7)[:-1], ["stray"]]
    rows = pl.DataFrame({"y": map(json.dumps, as_lists(y)), "old": map(str, old), **as_columns("p", p)})
    for number, part in enumerate(rows.with_columns(group=pl.row_index() % 3, w=pl.col("p_art") + 1).iter_slices(1500)):
        part.write_csv(tmp_path / f"{number}.csv")
    evaluation = {
        "task": "multilabel",
        "target": "y",
        "models": {"old": "old", "new": {"probabilities": "p_{class}"}},
        "baseline": "old",
        "weight": "w",
        "slices": ["group"],
        "metrics": ["f1_macro", "jaccard_samples", "hamming_loss", "roc_auc_micro", "average_precision_macro"],
    }
    config = {"datasets": {"rows": str(tmp_path / "*.csv")}, "evaluations": {"e": evaluation}}
    assert_same(evalflow.run(config, client=client), evalflow.run(config))
