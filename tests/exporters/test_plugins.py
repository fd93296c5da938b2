import json

import pytest

import evalflow
from tests.helpers import ROOT
from tests.project import project
from tests.test_docs import blocks

(DOCUMENTED,) = blocks(ROOT / "docs" / "exports.md", "python")
BROKEN = """
from evalflow import Exporter

class Broken(Exporter):
    name = "broken"
    token: str

    def export(self, result, reports):
        result.status = "passed"
        raise SystemExit(f"no entry for {self.token}")
"""


def configured(folder, source, export, **changes):
    (folder / "mine.py").write_text(source)
    return project(folder, top=f"plugins: [mine.py]\nexport: {export}\n", **changes)


def test_the_documented_exporter_gets_verdicts_and_errors(tmp_path):
    log = tmp_path / "verdicts.jsonl"
    config = configured(tmp_path, DOCUMENTED, f"[{{ledger: {{path: '{log}'}}}}]")
    evalflow.run(config)
    (tmp_path / "data.csv").unlink()
    with pytest.raises(evalflow.DataError):
        evalflow.run(config)
    assert [json.loads(line)["status"] for line in log.read_text().splitlines()] == ["passed", "error"]


def test_a_broken_exporter_changes_no_verdict_and_leaks_no_key(tmp_path, caplog):
    result = evalflow.run(configured(tmp_path, BROKEN, "{broken: {token: open-sesame}}", wrong=20))
    assert result.status == "failed"
    assert "The export to broken failed" in caplog.text
    assert "open-sesame" not in caplog.text + result.to_json()


@pytest.mark.parametrize(
    ("export", "cause"),
    [("[mlfow]", "Did you mean 'mlflow'"), ("[{mlflow: {experimnt: a}}]", "'experiment'"), ("[broken]", "token")],
)
def test_a_mistake_is_a_config_error_with_its_line(tmp_path, export, cause):
    with pytest.raises(evalflow.ConfigError, match=rf"(?s)14.*{cause}"):
        evalflow.run(configured(tmp_path, BROKEN, export))
