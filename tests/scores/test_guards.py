"""What must not pass, and what must be refused, in the task `scores`."""

import numpy as np
import polars as pl
import pytest

import evalflow
from benchmarks.uncertainty import scores as studies
from evalflow.errors import ConfigError, DataError
from tests.helpers import comparison, findings, record, verdicts
from tests.scores.support import ANSWERS, SCORES, run_scores, scores_config

PASS_AT = {"cluster": "question", "metrics": ["pass_at(of=correct, k=3)"]}
CORRECTED = "corrected_mean(of=judge, by=human)"
JUDGED = {"scores": {"judge": "higher", "human": "higher"}, "metrics": [CORRECTED]}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"scores": None}, "'scores' is missing"),
        ({"scores": ["correct"]}, "its good direction"),
        ({"scores": {"correct": "up"}}, "'higher' or 'lower'"),
        ({"target": "correct_v1"}, "not for scores"),
        ({"models": {"v1": "correct_v1"}}, "Write a pattern"),
        ({"models": {"v1": {"scores": {"correct": "correct_v1"}}}}, "column for grade, latency"),
        ({"models": {"v1": "{score}_v1", "v2": "{score}_v1"}}, "name the same column"),
        ({"metrics": ["mean(of=corect)"]}, "not listed under `scores`. Did you mean 'correct'"),
        ({"metrics": ["quantile(of=latency, q=95)"]}, "q=95 is not valid"),
        ({"metrics": ["pass_at(of=correct, k=2)"]}, "Add `cluster`"),
        ({"metrics": ["corrected_mean(of=grade, by=grade)"]}, "cannot correct itself"),
        ({"metrics": ["corrected_mean(of=grade, by=latency)"]}, "opposite directions"),
        ({"metrics": ["corrected_mean(of=correct, by=grade)", "quantile(of=grade, q=0.5)"]}, "may be blank"),
    ],
)
def test_configs_that_cannot_work_are_refused(keys, message):
    with pytest.raises(ConfigError, match=message):
        run_scores(**keys)


@pytest.mark.parametrize(
    ("rows", "keys", "message"),
    [
        (
            ANSWERS.slice(4),
            {},
            r"needs 3 samples of each 'question', and 1 of them has fewer: '0' has 2 .* lower k to 2",
        ),
        (ANSWERS, {"metrics": ["pass_at(of=grade, k=2)"]}, "'grade_v1' is neither 0 nor 1"),
        (ANSWERS, {"weight": "latency_v1"}, "differs between the samples of the 'question' '0'"),
    ],
)
def test_samples_that_pass_at_cannot_count_are_refused(rows, keys, message):
    with pytest.raises(DataError, match=message):
        run_scores(rows, **PASS_AT | keys)


def test_a_model_cannot_leave_its_hard_examples_blank():
    rows = ANSWERS.with_columns(pl.when(pl.col("correct_v2") | (pl.col("topic") == "a")).then("correct_v2"))
    gate = {"metric": "mean(of=correct)", "min": 0.6}
    with pytest.raises(DataError, match="'correct_v2' has no value"):
        run_scores(rows, gates=[gate])
    allowed = {"max_missing": {"prediction": "30%"}}
    with pytest.raises(DataError, match="In the gated slice topic=b"):
        run_scores(rows, gates=[gate | {"slices": ["topic"]}], **allowed)
    finding = findings(run_scores(rows, **allowed))["scores_blank"]
    assert (finding.model, finding.prominent) == ("v2", True)
    assert f"on {rows['correct_v2'].null_count()} rows" in finding.message


def test_the_first_part_of_an_id_is_the_cluster_unless_that_is_in_doubt():
    clustered = run_scores(id=["question", "sample"], cluster="question")
    assert run_scores(id=["question", "sample"]).metrics == clustered.metrics
    with pytest.raises(DataError, match=r"'sample' has 6 values, and 'question' has more. Name it under `cluster`"):
        run_scores(id=["sample", "question"])


def test_a_bound_in_percent_on_a_score_of_0_and_1_is_pointed_out():
    result = run_scores(gates=[{"metric": "mean(of=correct)", "max_degradation": 2}])
    assert "write 0.02" in findings(result)["bound_out_of_reach"].message


def judged(is_graded, judge=None):
    random = np.random.default_rng(2)
    judge = random.random(1000) if judge is None else judge
    human = np.where(is_graded(judge, random.random(1000)), judge, np.nan)
    columns = {
        f"{name}_{model}": each for name, each in {"judge": judge, "human": human}.items() for model in ("v1", "v2")
    }
    return pl.DataFrame(columns).with_columns(half=np.arange(1000) // 500)


@pytest.mark.parametrize(
    "is_graded",
    [
        pytest.param(lambda judge, luck: (judge < 0.3) & (luck < 0.4), id="what the judge failed"),
        pytest.param(lambda judge, luck: abs(judge - 0.5) < 0.05, id="what it was unsure of"),
        pytest.param(lambda judge, luck: judge > 0.08, id="all but the hardest"),
    ],
)
def test_grades_that_the_judge_chose_are_refused(is_graded):
    with pytest.raises(DataError, match="not a random part"):
        run_scores(judged(is_graded), **JUDGED)


def test_grades_of_one_slice_alone_are_flagged_and_the_other_has_no_value():
    rows = judged(lambda judge, luck: (luck < 0.3) & (np.arange(1000) < 500))
    gate = {"metric": CORRECTED, "min": 0.1, "slices": ["half"]}
    result = run_scores(rows, **JUDGED, gates=[gate])
    assert "half=0 has 100% of them, and 50% of all rows" in findings(result)["grades_not_random"].message
    assert verdicts(result) == {("0",): "passed", ("1",): "failed"}
    assert verdicts(run_scores(rows, **JUDGED, gates=[gate | {"mode": "lenient"}]))["1",] == "skipped"


@pytest.mark.parametrize("judge", [np.ones(1000), np.arange(1000) % 10 > 0], ids=["all right", "nine in ten"])
def test_a_judge_that_agrees_with_a_few_grades_proves_little(judge):
    rows = judged(lambda judge, luck: np.arange(1000) < 20, judge.astype(float))
    found = record(run_scores(rows, **JUDGED), CORRECTED, "v2")
    assert found.value == pytest.approx(judge.mean())
    assert found.low < found.value - 2.5 / 20


def test_a_percentile_that_the_rows_cannot_bound_has_no_upper_limit():
    name = "quantile(of=latency, q=0.99)"
    strict = {"metric": name, "max": 1e6, "mode": "strict"}
    result = run_scores(ANSWERS.head(100), gates=[strict])
    found = record(result, name, "v2")
    assert found.high is None and found.low < found.value
    assert "about 390 rows would prove it" in result.gates[0].message  # 368, and a margin
    assert (comparison(result, name).low, comparison(result, name).high) == (None, None)
    # Independent as these rows look, 60 clusters may all have missed a slow kind of question.
    strict = {"metric": "quantile(of=latency, q=0.95)", "max": 1e6, "mode": "strict"}
    assert [run_scores(gates=[strict], cluster=each).status for each in (None, "question")] == ["passed", "failed"]


def test_a_lenient_gate_that_could_never_fail_on_a_percentile_does_not_pass():
    slower = ANSWERS.head(50).with_columns(latency_v2=pl.col("latency_v1") * 100)
    gate = {"metric": "quantile(of=latency, q=0.99)", "max_degradation": "10%", "mode": "lenient"}
    assert run_scores(slower, gates=[gate]).status == "failed"


def test_an_earlier_run_is_compared_in_the_direction_of_the_score(tmp_path):
    def status(slowdown, cluster=None, **options):
        gate = {
            "metric": "quantile(of=latency, q=0.5)",
            "max_degradation": "5%",
            "against": "pinned",
            "mode": "lenient",
        }
        config = scores_config(gates=[gate], cluster=cluster) | {"history": str(tmp_path / "history.sqlite")}
        return evalflow.run(
            config, data={"rows": ANSWERS.with_columns(pl.col("latency_v2") * slowdown)}, **options
        ).status

    assert [status(1, new_baseline=True), status(0.5), status(2)] == ["passed", "passed", "failed"]
    assert status(1, cluster="question") == "failed"


def test_the_reference_holds_every_model():
    gates = [{"metric": "pass_at(of=correct, k=3)", "max_degradation": 0.05, "against": "reference"}]
    data = {"today": ANSWERS.with_columns(correct_v2="correct_v1"), "before": ANSWERS}
    assert run_scores(data=data, reference="before", cluster="question", gates=gates).status == "failed"
    models = {"v1": "{score}_v1", "v2": {"scores": "{score}_v2", "dataset": "before"}}
    with pytest.raises(ConfigError, match="same scores in the reference"):
        run_scores(data=data, reference="before", id=["question", "sample"], models=models)


def test_a_score_may_be_named_like_a_role():
    names = dict(zip(SCORES, ("target", "age", "lower"), strict=True))
    rows = ANSWERS.rename(lambda column: "_".join(names.get(part, part) for part in column.split("_")))
    result = run_scores(rows, scores={names[score]: way for score, way in SCORES.items()})
    assert [each.value for each in result.metrics] == [each.value for each in run_scores().metrics]


def test_simulated_intervals_hold_the_truth():
    """The standard error of each share is 1.4 points."""
    shares = [*studies.sampled_answers(200, 250).values(), studies.judged_answers("lenient judge", 200, 250)]
    assert np.min(shares) >= 0.91 and np.max(shares) <= 0.995


@pytest.mark.parametrize("world", ["lognormal", "clusters of 10, 3% slow"])
def test_a_percentile_on_its_bound_seldom_passes(world):
    assert np.max(list(studies.percentile_on_the_bound(studies.LATENCIES[world], 1000, 250).values())) <= 0.05


def test_shares_beside_percentages_are_refused():
    with pytest.raises(DataError, match="'correct' goes up to 1 for the model 'v1' and up to 100 for 'v2'"):
        run_scores(ANSWERS.with_columns(pl.col("correct_v2") * 100))
    both = run_scores(ANSWERS.with_columns(pl.col("correct_v1", "correct_v2") * 100))
    assert "units_differ" not in findings(both)


def test_seconds_beside_milliseconds_are_a_finding():
    assert findings(run_scores(ANSWERS.with_columns(pl.col("latency_v1") * 1000)))["units_differ"].prominent


def test_words_are_refused_with_the_way_to_make_a_score_of_them():
    graded = pl.when("correct_v2").then(pl.lit("C")).otherwise(pl.lit("I"))
    with pytest.raises(DataError, match="derive numbers under the dataset's `columns`"):
        run_scores(ANSWERS.with_columns(correct_v2=graded))


def test_a_latency_of_minus_one_is_a_finding():
    timed_out = pl.when(pl.col("question") < 5).then(-1).otherwise("latency_v2")
    assert findings(run_scores(ANSWERS.with_columns(latency_v2=timed_out)))["score_like_a_code"].model == "v2"
    assert "score_like_a_code" not in findings(run_scores())
