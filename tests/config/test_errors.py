import re

import polars as pl
import pytest

from evalflow.config.loader import load
from evalflow.errors import ConfigError
from tests.project import CONFIG, GATE, project


def refusal(source):
    with pytest.raises(ConfigError) as caught:
        load(source)
    return str(caught.value)


def assert_one_problem(message, line, words):
    assert re.match(rf"\S*churn\.yaml, line {line}: ", message), message
    assert words in message
    assert "\n" not in message


@pytest.mark.parametrize(
    ("gate", "words"),
    [
        ("{metric: accuracy, mni: 0.9}", "Unknown key 'mni'. Did you mean 'min'?"),
        ("{metric: accuracy, min: }", "no value"),
        ("{metric: accuracy, min: .nan}", "Expected a number"),
        ("{metric: accuracy, min: nan}", "Expected a finite number"),
        ("{metric: accuracy, min: no}", "Expected a number, found 'no'"),
        ("{metric: accuracy, min: 80}", "Did you mean 0.8?"),
        ("{metric: accuracy, min: 80%}", "Write 0.8"),
        ("{metric: accuracy, min: 0,8}", "comma"),
        ("{metric: accuracy, min: 0.8, min: 0.1}", "'min' is repeated"),
        ("{metric: log_loss, max: -1}", "0 or more"),
        ("{metric: accuracy, min: 0.9, max: 0.8}", "above max"),
        ("{metric: accuracy}", "no bound"),
        ("{min: 0.8}", "'metric' is missing"),
        ("accuracy", "Expected a mapping"),
        ("{metric: auc, min: 0.8}", "Did you mean 'roc_auc'?"),
        ("{metric: f1_score, min: 0.8}", "Did you mean 'f1'?"),
        ("{metric: acuracy, min: 0.8}", "Did you mean 'accuracy'?"),
        ("{metric: rmse, max: 1}", "not for binary"),
        ("{metric: accuracy, max_degradation: -0.01}", "min_improvement"),
        ("{metric: accuracy, max_degradation: 5}", "0.05 or 5%"),
        ("{metric: accuracy, max_degradation: x%}", "percentage"),
        ("{metric: selection_rate, max_degradation: 0.1}", "no good direction"),
        ("{metric: accuracy, min_improvement: 0, models: [champion]}", "compared with itself"),
        ("{metric: accuracy, min: 0.8, models: [candidat]}", "Did you mean 'candidate'?"),
        ("{metric: accuracy, min: 0.8, models: []}", "applies to no model"),
        ("{metric: accuracy, max_gap: 0.1}", "Add `slices"),
        ("{metric: accuracy, max_gap: 0.1, slices: {region: eu}}", "Add `slices"),
        ("{metric: accuracy, min_ratio: 0.8}", "Add `slices"),
        ("{metric: accuracy, min_ratio: 80, slices: all}", "share from 0 to 1"),
        ("{metric: accuracy, min_ratio: 0, slices: all}", "could never fail"),
        ("{metric: accuracy, min: 0.8, slices: all, relative_to: {region: eu}}", "goes with min_ratio"),
        ("{metric: accuracy, min_ratio: 0.8, slices: [region], relative_to: {plan: pro}}", "region: ..."),
        ("{metric: ece, max: 0.1, mode: lenient}", "ece is biased"),
        ("{metric: spiegelhalter_p, min: 0.1, mode: strict}", "has none"),
        ("{metric: accuracy, min: 0.8, mode: strcit}", "Did you mean 'strict'?"),
        ("{metric: accuracy, min: 0.8, slices: []}", "names no slice"),
        ("{metric: accuracy, min: 0.8, max_failed_share: 5}", "Expected a share"),
        ("{metric: accuracy, min: 0.8, max_failed_share: 1}", "1% or 100%"),
        ("{metric: accuracy, min: 0.8, max_failed_share: 100%}", "could never fail"),
        ("{metric: accuracy, min: 0.8, min_rows: -1}", "greater than or equal to 0"),
        ("{metric: accuracy, min: 0.8, waivers: [{reason: new, until: 31/01/2030}]}", "Expected a date"),
        ("{metric: accuracy, max_degradation: 0.1, against: pinned}", "Add `history"),
        ("{metric: fit.aic, max: 100}", "fitted here"),
        ("{metric: cost(fp=5, fn=1), max: 1}", "put quotes"),
        ("{metric: fit.coefficient(term=region[eu]), max: 1}", "put quotes"),
        ("{metric: accuracy, min: {{ floor }}}", "Put quotes around a value that holds {{"),
        ('{metric: accuracy, min: "{{ floor }}"}', "--var floor=VALUE"),
        ('{metric: accuracy, min: "{{ env.EVALFLOW_NOT_SET }}"}', "EVALFLOW_NOT_SET is not set"),
        ('{metric: accuracy, min: "{{ 1 + }}"}', "template is not valid"),
        ('{metric: accuracy, min: "{{ run_date.__class__ }}"}', "unsafe"),
        ("{include: absent.yaml}", "Cannot read"),
        ("{include: churn.yaml}", "no list of gates"),
        ("{include: a.yaml, min: 1}", "at most `waivers`"),
        ("*nowhere", "No anchor"),
        ("!include policy.yaml", "This tag"),
    ],
)
def test_a_faulty_gate(tmp_path, gate, words):
    assert_one_problem(refusal(project(tmp_path, gate=gate)), 12, words)


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        (f"\n      - {GATE}", " []", 11, "no gates"),
        (f"\n      - {GATE}", "", 11, "no gates"),
        (GATE, f"{GATE}\n    gates: [{GATE}]", 13, "'gates' is repeated from line 11"),
        (GATE, "{metric: f1, min: 0, name: a}\n      - {metric: f1, max: 1, name: a}", 13, "Another gate"),
        (GATE, "{metric: f1, min: 0.1, mode: strict}\n    intervals: false", 12, "`intervals: false`"),
        (f"    gates:\n      - {GATE}", f"gates: [{GATE}]", 11, "It belongs in an evaluation"),
        ("task: binary", "task: binry", 5, "Did you mean 'binary'?"),
        ("    task: binary\n", "", 4, "'task' is missing"),
        ("task: binary", "taks: binary", 5, "Did you mean 'task'?"),
        ("    target: y\n", "", 4, "needs `target`"),
        ("target: y", "target:\xa0y", 6, "no-break space"),
        ("    target: y", "\xa0   target: y", 6, "no-break space"),
        ("    target: y", "\ttarget: y", 6, "tab"),
        ("target: y", "target: y\n    dataset: holdut", 7, "Did you mean 'holdout'?"),
        ("target: y", "target: y\n    intervals: {confidence: 95}", 7, "Expected a share"),
        ("target: y", "target: y\n    intervals: {confidence: 0.05}", 7, "such as 0.95"),
        ("target: y", "target: y\n    cross_validation: {folds: 3}", 7, "No model is fitted"),
        ("target: y", "target: {column: y, key: id}", 6, "another `dataset`"),
        ("baseline: champion", "baseline: champoin", 8, "Did you mean 'champion'?"),
        ("candidate: new", "candidate: old", 7, "the same column"),
        ("candidate: new", "candidate: {label: OLD}", 7, "the same column"),
        ("candidate: new", "candidate: {prediction: new, label: new}", 7, "not both"),
        ("candidate: new", "candidate: {predicton: new}", 7, "Did you mean 'prediction'?"),
        ("candidate: new", "candidate: {prediction: new, features: [x]}", 7, "does not go with"),
        ("candidate: new", "candidate: {fit: ols, features: [x]}", 7, "does not fit the task"),
        ("candidate: new", "candidate: {fit: logistic, features: [y]}", 7, "cannot help to predict itself"),
        ("candidate: new", "candidate: {probabilities: [a, b]}", 7, "Expected a column"),
        ("candidate: new", "candidate: {probabilities: p_{class}}", 7, "Put quotes"),
        ("candidate: new", "candidate: new, x-large: big", 7, "escape its gates"),
        (", candidate: new", "", 12, "applies to no model"),
        ("[accuracy]", "[cost(fp=5, fn=1), f1]", 9, "put quotes"),
        ("[accuracy]", "[precision(treshold=1)]", 9, "Did you mean 'threshold'?"),
        ("[region]", "[{column: day, every: 1m}]", 10, "1mo for months or 1min"),
        ("[region]", "[{column: age, bins: [50, 30]}]", 10, "Write [30, 50]"),
        ("[region]", "\n      - a\n      - - b\n        - {column: age, bin: [1]}", 13, "Did you mean 'bins'?"),
        ("[region]", "[region, region]", 10, "already a slicing"),
        ("data.csv", "{{ folder }}/data.csv", 2, "Put quotes"),
        ("data.csv", "{path: a/{{ day }}.csv}", 2, "Put quotes"),
        ("data.csv", r'"C:\Users\data.csv"', 2, "single quotes"),
        ("data.csv", r'"in\new.csv"', 2, "single quotes"),
        ("data.csv", "{database: 'sqlite:///a.db'}", 2, "needs a `query`"),
        ("data.csv", '{path: a.csv, filter: "{{ run_date }}"}', 2, "never SQL"),
        ("data.csv", "{filter: y = 1}", 2, "Say where"),
        ("data.csv", "data.csv\n  other: b.csv", 5, "Say which dataset"),
        ("datasets:", "dataset:", 1, "Did you mean 'datasets'?"),
        ("evaluations:", "evaluation:", 3, "Did you mean 'evaluations'?"),
        ("datasets:", "schedule:\n  cron: */5 * * * *\ndatasets:", 2, "Put quotes around the cron"),
        ("datasets:", "schedule: {cron: 0 6,18 * * *}\ndatasets:", 1, "put quotes"),
        ("datasets:", "schedule: {cron: 0 6 31 2 *}\ndatasets:", 1, "not a cron line"),
        ("datasets:", "schedule: {cron: 0 6 * * *, timezone: Europe/Berln}\ndatasets:", 1, "'Europe/Berlin'"),
        ("datasets:", "notify: [{url: 'json://a', when: changed}]\ndatasets:", 1, "Add `history"),
        ("datasets:", "plugins: [absent.py]\ndatasets:", 1, "does not exist"),
        ("datasets:", "vars: {region: }\ndatasets:", 1, "--var region=VALUE"),
        ("evaluations:", "---\nevaluations:", 4, "second YAML document"),
        (CONFIG, "", 1, "Expected a mapping"),
    ],
)
def test_a_faulty_config(tmp_path, old, new, line, words):
    assert_one_problem(refusal(project(tmp_path, CONFIG.replace(old, new))), line, words)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"positive": "a"}, "`positive` is for binary"),
        ({"gates": [{"metric": "mae", "max_degradation": 1}]}, "Add `baseline`"),
        ({"gates": [{"metric": "mae", "max": 1, "min_positives": 5}]}, "Use min_rows"),
        ({"models": {"m": {"prediction": "p", "dataset": "b"}}}, "Add `id`"),
        ({"models": {"m": {"prediction": "p", "lower": "l"}}}, "needs `upper`"),
        ({"models": {"m": {"fit": "multilevel"}}}, "needs `group`"),
        ({"models": {"m": {"fit": "ols"}}, "cross_validation": {"train": "b", "folds": 3}}, "two ways"),
        ({"models": {"m": {"fit": "ols"}}, "cross_validation": {"train": "a"}}, "dataset that is scored"),
        ({"task": "multiclass", "metrics": ["log_loss"]}, "not only labels"),
        ({"task": "series"}, "`models` is for"),
        ({"task": "forecast", "metrics": ["ljung_box_p(fitted=10)"]}, "no degrees of freedom"),
        (
            {"task": "binary", "models": {"a": "p", "b": {"label": "q"}}, "gates": [{"metric": "roc_auc", "min": 0.5}]},
            "b cannot be judged by roc_auc",
        ),
    ],
)
def test_parts_that_do_not_fit_together(changes, words):
    spec = {"task": "regression", "dataset": "a", "target": "y", "models": {"m": "p"}} | changes
    message = refusal({"datasets": {"a": "a.csv", "b": "b.csv"}, "evaluations": {"e": spec}})
    assert message.startswith("evaluations.e")
    assert words in message


def test_all_problems_come_at_once_with_their_own_files(tmp_path):
    (tmp_path / "policy.yaml").write_text("- {metric: f1, min: 0.5}\n- {metric: f1, min: 50}\n")
    text = CONFIG.replace("metrics:", "metrcs:").replace("baseline: champion", "baseline: champ")
    gates = ["{metric: f1, mni: 1}", "{metric: f2, min: x}", "{include: policy.yaml}", "{metric: f1, min: 2}"]
    message = refusal(project(tmp_path, text, gate="\n      - ".join(gates), top="name: a\nname: b"))
    places = [f"churn.yaml, line {line}" for line in (8, 9, 12, 13, 13, 15, 17)] + ["policy.yaml, line 2"]
    assert re.findall(r"\w+\.yaml, line \d+", message) == places


def test_a_fault_in_an_anchor_is_told_once(tmp_path):
    file = project(tmp_path, gate="&g {metric: f1, min: 0.5, mood: strict}\n      - *g\n      - {<<: *g, min: 0.6}")
    assert_one_problem(refusal(file), 12, "Did you mean 'mode'?")


@pytest.mark.parametrize("policy", ["", "[]", "gates: []", "- include: policy.yaml"])
def test_an_include_that_brings_no_gate_is_an_error(tmp_path, policy):
    (tmp_path / "policy.yaml").write_text(policy)
    assert re.search("no list of gates|includes itself", refusal(project(tmp_path, gate="{include: policy.yaml}")))


ALIAS_BOMB = "x-0: &a0 [a, a]\n" + "".join(f"x-{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("top", "words"),
    [
        (ALIAS_BOMB, "200,000 values"),
        ("x-a: " + "[" * 99 + "]" * 99, "30 levels"),
        ("#" * 1_000_001, "1,000,000 bytes"),
    ],
    ids=["aliases", "nesting", "size"],
)
def test_limits(tmp_path, top, words):
    assert words in refusal(project(tmp_path, top=top))


def test_what_a_dict_cannot_hold():
    looped = {}
    looped["evaluations"] = looped
    assert "contain itself" in refusal(looped)
    assert "data={name: table}" in refusal({"datasets": {"a": pl.DataFrame({"y": [1]})}})


def test_files_that_are_no_config(tmp_path):
    pl.DataFrame({"y": [1]}).write_parquet(tmp_path / "data.parquet")
    assert "not text" in refusal(tmp_path / "data.parquet")
    assert "Cannot read" in refusal(tmp_path)


def refusal_of(**evaluation):
    return refusal({"datasets": {"d": "d.csv"}, "evaluations": {"e": evaluation}})


@pytest.mark.parametrize("slices", ["all", ["g"], {"g": "a"}])
def test_a_fits_value_cannot_be_gated_by_slice(slices):
    gates = [{"metric": "fit.aic", "max": 10, "slices": slices}]
    models = {"m": {"fit": "ols", "features": ["x"]}}
    assert "whole dataset only" in refusal_of(task="regression", target="y", models=models, slices=["g"], gates=gates)


def test_a_path_analysis_drops_no_rows():
    message = refusal_of(task="path", models={"m": {"paths": {"y": ["x"]}}}, max_missing={"target": "10%"})
    assert "`max_missing` is for regression" in message


def test_the_metrics_to_choose_from_begin_with_those_of_any_model():
    message = refusal_of(task="regression", target="y", models={"m": "p"}, metrics=["zzz"])
    assert "Choose from: " in message
    assert "fit." not in message
