"""`validate` finds the columns that a run would find."""

import pytest

from evalflow.cli import execute

CONFIG = """\
datasets: {rows: rows.csv}
evaluations:
  release: {task: multiclass, target: y, models: {m: MODEL}}
"""


@pytest.mark.parametrize("command", ["validate", "run"])
@pytest.mark.parametrize(("model", "code"), [("guess", 0), ("{probabilities: 'p_{class}'}", 0), ("gess", 3)])
def test_columns_below_title_rows(tmp_path, monkeypatch, command, model, code):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.csv").write_text(
        "Exported,today,at,noon\nBy,me,for,you\ny,guess,p_a,p_b\na,a,0.9,0.1\nb,a,0.6,0.4\n"
    )
    (tmp_path / "gate.yaml").write_text(CONFIG.replace("MODEL", model))
    assert execute([command, "gate.yaml"]) == code
