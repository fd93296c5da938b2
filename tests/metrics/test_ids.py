import pytest

from evalflow.errors import ConfigError
from evalflow.plugins.registry import Registry

REGISTRY = Registry()


@pytest.mark.parametrize(
    ("task", "typed", "spelled"),
    [
        ("binary", " roc_auc() ", "roc_auc"),
        ("binary", "precision( threshold = .30 )", "precision(threshold=0.3)"),
        ("binary", "fbeta(threshold=1e-1,beta=2.0)", "fbeta(beta=2, threshold=0.1)"),
        ("binary", "cost(fn=amount, fp=5)", "cost(fp=5, fn=amount)"),
        ("binary", "cost(fn='amount (EUR)')", 'cost(fn="amount (EUR)")'),
        ("multiclass", "recall(class='cat')", "recall(class=cat)"),
        ("multiclass", "recall(class=007)", "recall(class=007)"),
        ("multiclass", "recall(class=big cat)", "recall(class=big cat)"),
        ("multiclass", "recall(class='a, \"b\"')", 'recall(class="a, ""b""")'),
        ("multiclass", "recall(class=*)", "recall(class=*)"),
        ("multiclass", "recall(class='*')", 'recall(class="*")'),
    ],
)
def test_an_id_has_one_spelling(task, typed, spelled):
    assert str(REGISTRY.resolve(typed, task)) == spelled
    assert REGISTRY.resolve(spelled, task) == REGISTRY.resolve(typed, task)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("roc_acu", "Did you mean 'roc_auc'"),
        ("rmse", "is a metric for .*regression.*, not for binary"),
        ("fbeta", "needs the argument 'beta'"),
        ("fbeta(2)", "Write `key=value`"),
        ("fbeta(beta=0)", "greater than 0"),
        ("fbeta(beta=two)", "valid number"),
        ("fbeta(beta=1, beta=2)", "twice"),
        ("fbeta(beta=*)", "only for a class or a term"),
        ("precision(treshold=0.3)", "Did you mean 'threshold'"),
        ("precision(threshold=nan)", "finite"),
        ("roc_auc(threshold=0.3)", "It takes none"),
        ("recall_at_precision(precision=90)", "less than or equal to 1"),
        ("precision(threshold=0.3", "not a metric id"),
    ],
)
def test_a_wrong_id_is_explained(typed, message):
    with pytest.raises(ConfigError, match=message):
        REGISTRY.resolve(typed, "binary")


def test_every_metric_says_what_it_means():
    assert [metric.name for metric in REGISTRY if not metric.meaning] == []
