"""NA among labels: a class, a missing value, or a question for the user."""

import polars as pl
import pytest

import evalflow
from evalflow.errors import DataError
from tests.helpers import value
from tests.sources.tables import SOURCES, save

LENIENT = {"max_missing": {"target": 0.6, "prediction": 0.6}, "metrics": ["accuracy"], "target": "y"}
LABELLED = {"task": "multiclass", "models": {"m": "p"}}


@pytest.fixture(params=SOURCES)
def run(request, tmp_path):
    def run_on(rows, evaluation=LABELLED, **keys):
        source, frame = save(pl.DataFrame(rows), request.param, tmp_path)
        config = {"name": "test", "datasets": {"d": source | keys}, "evaluations": {"e": LENIENT | evaluation}}
        return evalflow.run(config, data={} if frame is None else {"d": frame}).evaluations[0]

    return run_on


def from_r(blank):
    """Two of the four complete rows are right."""
    return {"y": [*"abcc", *[blank] * 4], "p": [*"abab", *[blank] * 4]}


@pytest.mark.parametrize("blank", ["NA", "N/A", "None"])
def test_a_word_that_may_be_a_class_or_a_gap_is_refused(run, blank):
    with pytest.raises(DataError, match=rf"'{blank}', which may be a class or a missing value.*`missing: \[\]`"):
        run(from_r(blank))


@pytest.mark.parametrize(("blank", "missing"), [("NA", ["NA"]), ("?", "?"), ("NULL", None), ("\\N", None), ("NaN", [])])
def test_rows_of_missing_labels_do_not_count_as_correct(run, blank, missing):
    result = run(from_r(blank), **({} if missing is None else {"missing": missing}))
    assert (result.rows, value(result, "accuracy")) == (4, 0.5)


@pytest.mark.parametrize("label", ["NA", "None", "null"])
def test_an_empty_list_makes_it_a_class(run, label):
    result = run(from_r(label), missing=[])
    assert (result.rows, value(result, "accuracy")) == (8, 0.75)


def test_a_column_of_probabilities_makes_it_a_class(run):
    rows = {"y": ["EU", "NA", "NA"], "p_EU": [0.9, 0.2, 0.6], "p_NA": [0.1, 0.8, 0.4]}
    result = run(rows, {"task": "multiclass", "models": {"m": {"probabilities": "p_{class}"}}})
    assert value(result, "accuracy") == pytest.approx(2 / 3)


def test_among_numbers_or_beside_two_classes_it_is_missing(run):
    assert run({"y": ["0", "1", "2", "NA"], "p": ["0", "1", "1", "NA"]}).rows == 3
    binary = LABELLED | {"task": "binary", "positive": "a"}
    assert run({"y": ["a", "b", "NA"], "p": ["a", "b", "NA"]}, binary).rows == 2


def test_beside_one_word_it_may_be_the_other_class_of_a_binary_task(run):
    rows = {"y": ["EU", "EU", "NA", "NA"], "p": ["EU", "NA", "NA", "NA"]}
    binary = LABELLED | {"task": "binary", "positive": "EU"}
    with pytest.raises(DataError, match="may be a class or a missing value"):
        run(rows, binary)
    assert value(run(rows, binary, missing=[]), "accuracy") == 0.75
