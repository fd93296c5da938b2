import pytest

import evalflow
from evalflow.plugins.registry import Registry
from evalflow.plugins.synonyms import _SYNONYMS
from tests.project import project

SHARED = "- {name: floor, metric: accuracy, min: 0.8, slices: all}\n- {metric: recall, min: 0.1}\n"
WAIVER = "slice: {region: eu}, reason: new market, until: 2030-01-31"


def run(folder, gate, run_date="2030-01-01"):
    (folder / "gates.yaml").write_text(SHARED)
    entry = f"{{include: gates.yaml, waivers: [{{{gate}{WAIVER}}}]}}"
    return evalflow.run(project(folder, gate=entry, wrong=8), run_date=run_date)  # 22 of 30 are right in eu


@pytest.mark.parametrize("gate", ["floor", "accuracy"])
def test_a_config_waives_a_gate_that_it_includes(tmp_path, gate):
    assert run(tmp_path, f"gate: {gate}, ").gates["status"].to_list() == ["passed", "waived", "passed", "passed"]
    assert run(tmp_path, f"gate: {gate}, ", "2030-02-01").status == "failed"


def test_a_waiver_is_for_one_gate(tmp_path):
    assert run(tmp_path, "gate: recall, ").status == "failed"


@pytest.mark.parametrize(("gate", "cause"), [("gate: flor, ", "Did you mean 'floor'"), ("", "add `gate`")])
def test_a_waiver_must_name_its_gate(tmp_path, gate, cause):
    with pytest.raises(evalflow.ConfigError, match=cause):
        run(tmp_path, gate)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("auc", "roc_auc"), ("accuracy_ratio", "gini"), ("default_rate", "mean_target"), ("Sensitivity", "recall")],
)
def test_a_synonym_leads_to_the_metric(tmp_path, typed, meant):
    with pytest.raises(evalflow.ConfigError, match=f"Did you mean '{meant}'"):
        evalflow.run(project(tmp_path, gate=f"{{metric: {typed}, min: 0.5}}"))


def test_every_synonym_stands_for_a_metric():
    assert {each for ids in _SYNONYMS for each in ids} <= {metric.name for metric in Registry()}
