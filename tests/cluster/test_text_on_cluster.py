"""Each file is parsed by a worker of its own, and must be read as the rows of all files show."""

import pytest

import evalflow
from evalflow.data import distributed
from evalflow.errors import EvalflowError
from tests.cluster.test_cluster import assert_same
from tests.helpers import record

REGRESSION = {"task": "regression", "target": "y", "models": {"m": "p"}, "metrics": ["mae"]}
BY_MONTH = REGRESSION | {"slices": [{"column": "day", "every": "1mo"}]}


def config_of(folder, files, evaluation, suffix="csv", **keys):
    for index, lines in enumerate(files):
        (folder / f"{index}.{suffix}").write_text("\n".join(lines) + "\n")
    return {"datasets": {"rows": {"path": str(folder), **keys}}, "evaluations": {"e": evaluation}}


def numbers(*files, separator="\t"):
    return [[f"y{separator}p", *(f"0{separator}{cell}" for cell in cells)] for cells in files]


def days(*files):
    return [["y,p,day", *(f"0,1,{cell}" for cell in cells)] for cells in files]


def both_ways(config, client):
    result, local = evalflow.run(config, client=client), evalflow.run(config)
    assert_same(result, local)
    assert result.provenance.datasets == local.provenance.datasets
    return result.evaluations[0]


@pytest.mark.parametrize(
    ("files", "total"),
    [
        (numbers(["1,250", "2,500"], ["0,5", "3"]), 7.25),
        (numbers(["1,250", "2,500"], ["0.5", "3"]), 3753.5),
        (numbers(["1.250", "2.500"], ["0,5", "3"]), 3753.5),
        (numbers(["0,5", "3"], ["1.250", "2.500"], separator=";"), 3753.5),
        (numbers(["1.250", "2.500"], ["0.5", "3"], separator=";"), 7.25),
        (numbers([], ["1,250", "2,500"], ["1,000,000", "3"]), 1_003_753),
    ],
)
def test_one_file_shows_the_decimal_mark_of_all(client, tmp_path, files, total):
    assert record(both_ways(config_of(tmp_path, files, REGRESSION), client), "mae").value == pytest.approx(total / 4)


@pytest.mark.parametrize(("telling", "month"), [("25/03/2026", "2026-02-01"), ("03/25/2026", "2026-01-01")])
def test_one_file_shows_the_order_of_day_and_month(client, tmp_path, telling, month):
    files = days(["01/02/2026", "01/02/2026"], [telling])
    result = both_ways(config_of(tmp_path, files, BY_MONTH), client)
    assert (record(result, "mae", day=month).rows, record(result, "mae", day="2026-03-01").rows) == (2, 1)


def test_a_filter_and_derived_columns_follow_the_whole_dataset(client, tmp_path):
    files = [["y;q;day", "0;1.250;01/02/2026", "0;9.000;02/01/2026"], ["y;q;day", "0;0,5;25/03/2026"]]
    config = config_of(tmp_path, files, REGRESSION, filter="day >= '2026-02-01'", columns={"p": "2 * q"})
    assert record(both_ways(config, client), "mae").value == 1250.5


def test_files_may_differ_in_what_their_cells_look_like(client, tmp_path):
    """Alone, the first has categories and days, and the second distinct text and times."""
    first = ["y,p,day,shop", *["0,1,2026-01-05,a"] * 4]
    second = ["y,p,day,shop", "0,3,2026-02-05 10:00:00,b", "0,3,2026-02-06 11:00:00,c"]
    config = config_of(tmp_path, [first, second], REGRESSION | {"slices": [*BY_MONTH["slices"], "shop"]})
    assert record(both_ways(config, client), "mae", day="2026-02-01").value == 3


def test_json_lines(client, tmp_path):
    files = [['{"y": 0, "p": "1,250"}'], ['{"y": 0, "p": "0,75"}']]
    assert record(both_ways(config_of(tmp_path, files, REGRESSION, "jsonl"), client), "mae").value == 1


@pytest.mark.parametrize(
    ("files", "evaluation", "message"),
    [
        (days(["01/02/2026"], ["03/04/2026"]), BY_MONTH, "the day or the month may come first"),
        (days(["25/03/2026"], ["03/25/2026"]), BY_MONTH, "is not a date like the others"),
        (days(["2026-01-05 10:00:00+09:00"], ["2026-01-05 10:00:00"]), BY_MONTH, "has no offset"),
        (numbers(["1,250"], ["2,500"]), REGRESSION, "may mark decimals or thousands"),
        (numbers(["0.5", "0.25"], ["0,5"]), REGRESSION, "where the decimal mark is"),
        (numbers(["1"], ["12 kg"], ["2", "3 kg"]), REGRESSION, r"1\.csv, line 2.*1 more cell"),
        (
            [["y,p,k", "1,1,a"], ["y,p,k", "1,2,a", "2,3,b", "3,5,Total"]],
            REGRESSION,
            r"1\.csv, line 4 is a row of totals",
        ),
    ],
)
def test_what_one_machine_refuses_is_refused_in_the_same_words(client, tmp_path, files, evaluation, message):
    config = config_of(tmp_path, files, evaluation)
    with pytest.raises(EvalflowError, match=message) as local:
        evalflow.run(config)
    with pytest.raises(type(local.value)) as remote:
        evalflow.run(config, client=client)
    assert str(remote.value) == str(local.value)


def test_evaluations_share_one_parsing(client, tmp_path, monkeypatch):
    parsings, parse_all = [], distributed._parse_all
    monkeypatch.setattr(distributed, "_parse_all", lambda *given: parsings.append(1) or parse_all(*given))
    config = config_of(tmp_path, days(["2026-01-05"], ["2026-02-05"]), REGRESSION)
    config["evaluations"]["by month"] = BY_MONTH
    both_ways(config, client)
    assert len(parsings) == 1


def test_another_evaluations_columns_do_not_choose_the_header(client, tmp_path):
    config = config_of(tmp_path, [["y,p,q", "1,1,2"], ["y,p,old", "1,9,0", "y,p,q", "1,1,2"]], REGRESSION)
    config["evaluations"]["other"] = REGRESSION | {"models": {"m": "q"}}
    with pytest.raises(EvalflowError, match="is not a number"):
        evalflow.run(config, client=client)
