"""A key that changes which values are read from a file changes what an earlier run's numbers mean."""

import pandas as pd
import pytest

import evalflow


def status_and_message(folder, dataset, **options):
    gates = [{"metric": "mae", "max_degradation": 1000, "against": "pinned"}]
    evaluation = {"task": "regression", "target": "y", "models": {"m": "p"}, "gates": gates}
    config = {"history": folder / "history.sqlite", "datasets": {"a": dataset}, "evaluations": {"e": evaluation}}
    result = evalflow.run(config, **options)
    return result.status, result.gates["message"][0]


@pytest.mark.parametrize("through_environment", [False, True])
@pytest.mark.parametrize(
    ("file", "key", "values"),
    [
        ("a.xlsx", "sheet", ("test", "train")),
        ("a.csv", "decimal", (".", ",")),
        ("a.csv", "date_format", ("%d/%m/%Y", "%m/%d/%Y")),
    ],
)
def test_a_change_in_how_a_file_is_read(tmp_path, monkeypatch, file, key, values, through_environment):
    def dataset(value):
        monkeypatch.setenv("EVALFLOW_X", value)
        return {"path": tmp_path / file, key: "{{ env.EVALFLOW_X }}" if through_environment else value}

    rows = pd.DataFrame({"y": range(40), "p": [row + row % 3 for row in range(40)], "day": "01/02/2030"})
    rows.to_csv(tmp_path / "a.csv", sep=";", index=False)
    with pd.ExcelWriter(tmp_path / "a.xlsx") as workbook:
        rows.to_excel(workbook, sheet_name="test", index=False)
        rows.to_excel(workbook, sheet_name="train", index=False)
    status_and_message(tmp_path, dataset(values[0]), new_baseline=True)
    assert status_and_message(tmp_path, dataset(values[0]))[0] == "passed"
    status, message = status_and_message(tmp_path, dataset(values[1]))
    assert (status, f"`{key}`" in message) == ("failed", True)
