from datetime import date
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import yaml

from evalflow.config.loader import load
from evalflow.config.schema import json_schema
from evalflow.plugins.registry import Registry
from tests.helpers import ROOT
from tests.project import CONFIG, GATE, project

EVERY_FORM = """\
x-shared: &shared {task: binary, target: y, dataset: 2030, x-note: "{{ never_set }}"}
vars: {floor: 1e-3, strictness: strict}
datasets:
  2030: [a.csv, b.csv]
  late: {path: late.tsv, separator: tab, columns: {x-large: size > 9}}
evaluations:
  x-later: {anything: goes}
  one:
    <<: *shared
    target: {column: no, dataset: late}
    id: 010
    positive: 1.10
    max_missing: {target: 20%, prediction: 0.011}
    intervals: {confidence: 90%}
    models: {yes: 007, off: {label: on}}
    baseline: yes
    metrics: [ "fbeta( threshold = 0.30,beta=2.0 )", roc_auc, roc_auc ]
    slices: [a, [a, {column: b, bins: [30, 5e1]}], {column: c, every: 15min}]
    gates:
      - {metric: f1, min: "{{ floor }}", min_rows: 1e3, mode: "{{ strictness }}", slices: all}
      - {metric: f1, max_degradation: 1.1%, slices: {x-region: null, b: 01}}
      - {metric: f1, max_gap: 0.1, slices: a, waivers: [{slice: {a: no}, reason: new, until: 2030-01-31}]}
  two:
    <<: [*shared]
    intervals: false
    cross_validation: no
    models:
      forest:
        estimator: sklearn.ensemble.RandomForestClassifier
        features: x
        params: {n: 10, C: 1e-3, on: true, none: null, word: no, text: "10", deep: [{a: .5}], filled: "{{ floor }}"}
schedule: "0 6 * * *"
notify: json://127.0.0.1/hook
"""


def test_short_forms_expand_and_text_stays_as_typed(tmp_path):
    config = load(project(tmp_path, EVERY_FORM))[0].config
    one, two = config.evaluations.values()
    assert (config.name, config.schedule.timezone, config.notify[0].when) == ("churn", "UTC", "failed")
    assert config.datasets["2030"].path == [str(tmp_path / "a.csv"), str(tmp_path / "b.csv")]
    assert (config.datasets["late"].separator, config.datasets["late"].columns) == ("\t", {"x-large": "size > 9"})
    assert (one.target.column, one.target.key, one.positive, one.baseline) == ("no", ["010"], "1.10", "yes")
    assert (one.models["yes"].prediction, one.models["off"].label) == ("007", "on")
    assert (one.max_missing.target, one.max_missing.prediction, one.intervals.confidence) == (0.2, 0.011, 0.9)
    assert one.metrics == ["fbeta(beta=2, threshold=0.3)", "roc_auc"]
    assert [each.names for each in one.slices] == [("a",), ("a", "b"), ("c",)]
    assert (one.slices[1].columns[1].bins, one.slices[2].columns[0].every) == ([30, 50], "15m")
    floor, change, gap = one.gates
    assert (floor.min, floor.min_rows, floor.mode, floor.slices.all) == (0.001, 1000, "strict", True)
    assert (change.max_degradation.amount, change.max_degradation.relative) == (0.011, True)
    assert change.slices.one == {"x-region": None, "b": "01"}
    assert (gap.slices.slicings[0].names, gap.waivers[0].slice) == (("a",), {"a": "no"})
    assert gap.waivers[0].until == date(2030, 1, 31)
    assert (two.intervals.enabled, two.cross_validation.enabled, two.target.column) == (False, False, "y")
    typed = {"n": 10, "C": 0.001, "on": True, "none": None, "word": "no", "text": "10", "deep": [{"a": 0.5}]}
    assert repr(two.models["forest"].params) == repr(typed | {"filled": 0.001})


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: ("\ufeff" + text).encode("utf-16-be"),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", " \t\n").encode(),
        lambda text: text.replace(": ", ":\t").encode(),
        lambda text: f"%YAML 1.1\n---\n{text}...\n".encode(),
        lambda text: f"---\n{text}---\n".encode(),
        lambda text: text.replace("data.csv", ".\\data.csv").rstrip().encode(),
        lambda text: text.replace("  ", "    ").encode(),
        lambda text: text.encode("cp1252"),
    ],
)
def test_a_resaved_config_is_the_same_config(tmp_path, resave):
    text = CONFIG + "report: {title: Qualité}\n"
    file = project(tmp_path, text)
    clean = load(file)[0].config
    file.write_bytes(resave(text))
    assert load(file)[0].config == clean


def test_includes_nest_and_are_relative_to_the_including_file(tmp_path):
    (tmp_path / "policy").mkdir()
    (tmp_path / "policy/team.yaml").write_text("gates:\n- include: base.yaml\n- {metric: f1, min: '{{ floor }}'}\n")
    (tmp_path / "policy/base.yaml").write_text("- {metric: recall, min: 0.5, x-owner: risk}\n")
    file = project(tmp_path, gate=f"{{include: policy/team.yaml}}\n      - {GATE}", top="vars: {floor: 0.6}")
    loaded, _ = load(file)
    gates = loaded.config.evaluations["release"].gates
    assert [(gate.metric, gate.min) for gate in gates] == [("recall", 0.5), ("f1", 0.6), ("accuracy", 0.8)]
    assert "metric: recall" in loaded.text


def test_a_dict_may_hold_typed_values():
    marker = object()
    models = {0: Path("p"), 1: {"estimator": dict, "features": ("x",), "params": {"a": marker, "b": "1", "c": None}}}
    spec = {"task": "binary", "target": "y", "positive": True, "models": models, "baseline": 0}
    spec |= {"gates": [{"metric": "f1", "min": np.float32(0.5)}], "slices": [{"column": "x", "bins": np.arange(2)}]}
    loaded = load({"datasets": {"d": Path("d.csv")}, "evaluations": {"e": spec}})[0].config.evaluations["e"]
    assert (loaded.positive, loaded.baseline, loaded.gates[0].min) == ("true", "0", 0.5)
    assert loaded.slices[0].columns[0].bins == [0, 1]
    assert (loaded.models["1"].estimator, loaded.models["1"].params) == ("builtins.dict", models[1]["params"])


def test_a_pattern_in_a_folder_with_brackets(tmp_path):
    (folder := tmp_path / "run[1]").mkdir()
    file = project(folder, CONFIG.replace("data.csv", "d*.csv"))
    assert load(file)[0].config.datasets["holdout"].path == [str(tmp_path / "run[[]1]" / "d*.csv")]


def test_a_plugin_module_beside_the_config_is_found(tmp_path):
    (tmp_path / "mine.py").write_text("import evalflow\none = evalflow.metric('binary', name='one')(lambda data: 1)")
    _, registry = load(project(tmp_path, top="plugins: mine"))
    assert str(registry.resolve("one", "binary")) == "one"


def test_one_column_at_two_thresholds_is_two_models(tmp_path):
    file = project(tmp_path, CONFIG.replace("candidate: new", "candidate: {prediction: old, threshold: 0.3}"))
    assert load(file)[0].config.evaluations["release"].models["candidate"].threshold == 0.3


def _as_an_editor_reads(text):
    def keys_as_text(value):
        if isinstance(value, dict):
            return {str(key): keys_as_text(each) for key, each in value.items()}
        if isinstance(value, list):
            return [keys_as_text(each) for each in value]
        return str(value) if isinstance(value, date) else value

    return keys_as_text(yaml.safe_load(text))


@pytest.fixture(scope="module")
def editor():
    jsonschema.Draft202012Validator.check_schema(schema := json_schema(Registry().tasks, Registry().exporters))
    return jsonschema.Draft202012Validator(schema)


def test_the_schema_accepts_what_users_write(editor):
    examples = [file.read_text(encoding="utf-8") for file in (ROOT / "configs").glob("*.yaml")]
    for text in [EVERY_FORM, CONFIG.replace(GATE, "{include: policy.yaml}"), *examples]:
        assert [error.message for error in editor.iter_errors(_as_an_editor_reads(text))] == []


@pytest.mark.parametrize(
    ("old", "new"), [("min:", "mni:"), ("binary", "binry"), ("0.8", "high"), ("0.8", ""), (f"- {GATE}", "[]")]
)
def test_the_schema_refuses_mistakes(editor, old, new):
    assert not editor.is_valid(_as_an_editor_reads(CONFIG.replace(old, new)))
