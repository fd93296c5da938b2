import numpy as np
import pytest

from evalflow.engine.derivatives import derivative
from evalflow.engine.terms import Term, TermEvaluator, apply, count_uses

X, Y = Term("x"), Term("y")
COLUMNS = {"x": np.array([0.5, 2.0, 3.5]), "y": np.array([1.0, 1.5, 4.0])}


def compute(term, columns=COLUMNS):
    return TermEvaluator(columns.get, count_uses([term]))[term]


def test_a_shared_part_is_computed_once():
    reads = []
    terms = [abs(X - 1) + 1, abs(X - 1) * 2]
    batch = TermEvaluator(lambda name: reads.append(name) or COLUMNS[name], count_uses(terms))
    assert [batch[term].tolist() for term in terms] == [[1.5, 2, 3.5], [1, 2, 5]]
    assert reads == ["x"]


@pytest.mark.parametrize("misuse", [np.mean, np.sort, np.asarray, bool, lambda term: apply(lambda x: x, term)])
def test_what_would_depend_on_batches_is_refused(misuse):
    with pytest.raises(TypeError):
        misuse(X)


@pytest.mark.parametrize(
    "term", [X / (X + Y), 1 - (X - Y / 2) / Y, np.minimum(X * X, Y), np.where(X > Y, 3 * X, Y / X)]
)
def test_derivatives_equal_finite_differences(term):
    slope = (compute(term, COLUMNS | {"x": COLUMNS["x"] + 1e-7}) - compute(term)) / 1e-7
    assert compute(derivative(term, "x")) == pytest.approx(slope, abs=1e-5)
