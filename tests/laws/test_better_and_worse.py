"""A gate's verdict follows the model's quality, for every metric with a good direction, new ones too."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy import special

from tests.helpers import evaluate
from tests.metrics.test_laws import REGISTRY, SETTINGS, as_dataset, ids_of

ROWS, CLASSES = 600, 5
TASKS = [task for task, settings in SETTINGS.items() if "models" in settings]
OF_CLASSES = ["binary", "multiclass", "multilabel"]  # a class is a list of one tag
DESIGNS = {"rows": {}, "weights": {"weight": "w"}, "clusters": {"cluster": "user"}}


def designs_of(task):
    return ["rows"] if {"time", "cluster"} & SETTINGS[task].keys() else DESIGNS


def directed_metrics(task):
    ids = [REGISTRY.resolve(text, task) for text in ids_of(task, None)]
    return [
        each for each in ids if each.metric.better or each.metric.points_by_argument or each.metric.ideal is not None
    ]


def modes_of(metric):
    return ["point", "strict", "lenient"] if metric.interval and not metric.biased else ["point"]


def judge(task, y, outputs, design, gates):
    """`outputs` has each model's column; the first is the baseline."""
    random = np.random.default_rng(0)
    rows = pl.DataFrame({"y": y, **outputs}).with_columns(
        time=np.arange(len(y)),
        group=np.arange(len(y)) % 2,
        user=np.arange(len(y)) // (10 if len(y) >= ROWS else 2),
        amount=random.gamma(2, 5, len(y)),
        w=random.uniform(1, 3, len(y)),
    )
    forms = {
        "binary": lambda name: {"score": name},
        "ranking": lambda name: {"score": name},
        "scores": lambda name: name + " {score}",
        "multiclass": lambda name: {"probabilities": name, "classes": list(range(CLASSES))},
        "multilabel": lambda name: {"probabilities": name, "threshold": 0.3},
    }
    form = forms.get(
        task, lambda name: {"quantiles": {0.1: f"{name} low", 0.5: name, 0.9: f"{name} high"}, "n_features": 2}
    )
    if task not in forms:  # a model's interval is as wide as its error
        for end, side in ("low", -0.5), ("high", 0.5):
            rows = rows.with_columns(**{f"{name} {end}": each + side * abs(each - y) for name, each in outputs.items()})
    if task == "scores":  # of the errors
        for name, each in outputs.items():
            error = abs(each - y)
            scores = {
                "p": error,
                "graded": np.where(rows["time"] % 3, np.nan, error * rows["w"] / 2),
                "passed": error < 1,
            }
            rows = rows.with_columns(**{f"{name} {score}": values for score, values in scores.items()})
    settings = SETTINGS[task] | DESIGNS[design] | {"models": {name: form(name) for name in outputs}}
    return evaluate(
        as_dataset(rows, task),
        task=task,
        baseline=next(iter(outputs)),
        metrics=["corrected_mean(of=p, by=graded)" if task == "scores" else "rows"],  # which lets `graded` be blank
        slices=["group"],
        gates=gates,
        **settings,
    )


def fails_clearly(verdict):
    """At the very edge of a breach, any change to the rows moves a standard error enough to tip it either way."""
    if verdict.status != "failed" or verdict.mode != "lenient" or verdict.margin is None:
        return verdict.status == "failed"
    arm = verdict.high - verdict.value if verdict.kind == "min" else verdict.value - verdict.low
    return -verdict.margin > 2 * arm


def worsened(task, random):
    """The target; then a good model, a bad one, and models that are no better than the bad one on any row."""
    one_row, one_user, every_row = np.arange(ROWS) == 7, np.arange(ROWS) < 10, np.ones(ROWS)
    a_few_rows, half = (random.random(ROWS) < share for share in (0.01, 0.5))
    if task == "ranking":  # each class is an item
        y, outputs = worsened("multiclass", random)
        return np.eye(CLASSES)[y], outputs
    if task in OF_CLASSES:
        classes = 2 if task == "binary" else CLASSES
        y = random.integers(classes, size=ROWS)
        truth, noise = np.eye(classes)[y], random.normal(size=(ROWS, classes))
        losses = {"bad": 0 * half, "a few rows": 700 * a_few_rows, "one user": 700 * one_user, "all": 700 * every_row}
        leads = {"good": 2.5} | {name: 1.5 - loss[:, None] for name, loss in losses.items()}
        outputs = {name: special.softmax(lead * truth + noise, axis=1) for name, lead in leads.items()}
        return y, {name: each[:, 1] if task == "binary" else each for name, each in outputs.items()}
    y = random.poisson(20, ROWS) + 1.0
    bad = y + 3 * abs(random.normal(size=ROWS))
    return y, {
        "good": y + random.normal(size=ROWS),
        "bad": bad,
        "one row": bad + 1000 * one_row,
        "a few rows, of all sizes": bad + a_few_rows * 10 ** random.uniform(3, 60, ROWS),
        "one user": bad + 1e12 * one_user,
        "half, past the largest square": bad + 1e200 * half,
    }


# A task that shares its formulas with regression is tried on plain rows alone, to keep the laws quick.
@pytest.mark.parametrize(
    ("task", "design"), [*product(TASKS, ["rows"]), *product(["regression", "binary"], ["weights", "clusters"])]
)
def test_a_worse_model_never_turns_a_failure_into_a_pass_or_a_skip(task, design):
    y, outputs = worsened(task, np.random.default_rng(1))
    ids = directed_metrics(task)
    gates = [
        {"name": f"{mode} {each}", "metric": str(each), "mode": mode, "max_degradation": "1%", "slices": "all"}
        for each in ids
        for mode in modes_of(each.metric)
    ]
    result = judge(task, y, outputs, design, gates)
    of_good = {each.metric: each.value for each in result.metrics if each.model == "good" and not each.slice}
    better = {name: info.better for name, info in result.metric_info.items()}
    floors = [
        {
            "metric": str(each),
            "mode": "lenient",
            {"higher": "min", "lower": "max"}[better[str(each)]]: of_good[str(each)],
        }
        for each in ids
        if str(each) in of_good and better[str(each)] and "lenient" in modes_of(each.metric)
    ]
    verdicts = [*result.gates, *judge(task, y, outputs, design, floors).gates]

    def check_of(verdict):
        return verdict.name, verdict.metric, str(verdict.slice)

    failures = {check_of(each): each for each in verdicts if each.model == "bad" and fails_clearly(each)}
    assert len(failures) > len(gates)
    escaped = [
        f"{each.model}, {each.mode}, {each.slice}: {each.message}"
        for each in verdicts
        if each.status != "failed" and (failure := failures.get(check_of(each)))
        # What is worse on every row can be better by some metric, such as one of the errors' shape or order.
        if each.margin is None or failure.margin is None or each.margin <= failure.margin
    ]
    assert not escaped, "\n".join(escaped)


TAILS = {
    "normal": lambda random, rows: abs(random.normal(size=rows)),
    "lognormal": lambda random, rows: random.lognormal(0, 3, rows),
    "cauchy": lambda random, rows: abs(random.standard_cauchy(rows)),
    "pareto without a mean": lambda random, rows: random.pareto(0.3, rows) + 0.01,
    "one giant": lambda random, rows: abs(random.normal(size=rows)) + 1e9 * (np.arange(rows) == 3),
    "constant": lambda random, rows: np.full(rows, 4.0),
}
# These are of the errors' shape, spread or order, of which a model that is nearer on every row need have no less.
NOT_OF_NEARNESS = ("explained_variance", "dispersion", "calibration_", "acf", "white_noise_share", "bias", "observed_")
NOT_OF_NEARNESS += ("answer_rate", "pass_at", "corrected_mean")  # a correction may outweigh the mean


def strict_refusals(task, y, outputs, design, exempt=NOT_OF_NEARNESS):
    ids = [each for each in directed_metrics(task) if "strict" in modes_of(each.metric)]
    gates = [
        {"metric": str(each), "max_degradation": 0, "mode": "strict"}
        for each in ids
        if not each.metric.name.startswith(exempt)
    ]
    assert gates
    return [each.message for each in judge(task, y, outputs, design, gates).gates if each.status != "passed"]


@pytest.mark.parametrize("rows", [100, 3000])
@pytest.mark.parametrize("tail", TAILS)
@pytest.mark.parametrize("task", [task for task in TASKS if task not in (*OF_CLASSES, "ranking")])
def test_a_tenth_of_the_error_on_every_row_passes_a_strict_gate(task, tail, rows):
    random = np.random.default_rng(2)
    y, error = random.poisson(20, rows) + 1.0, TAILS[tail](random, rows)
    exempt = (*NOT_OF_NEARNESS, "gini")  # a constant error keeps the order
    for design in designs_of(task):
        assert not strict_refusals(task, y, {"old": y + error, "new": y + error / 10}, design, exempt), design


@pytest.mark.parametrize("tail", ["normal", "cauchy"])
@pytest.mark.parametrize("task", [*OF_CLASSES, "ranking"])
def test_a_likelier_true_class_on_every_row_passes_a_strict_gate(task, tail):
    random, classes = np.random.default_rng(3), 2 if task == "binary" else CLASSES
    y = random.integers(classes, size=ROWS)
    noise = np.minimum(TAILS[tail](random, ROWS * classes), 15).reshape(ROWS, classes) * (1 if tail == "cauchy" else 2)
    old, new = (special.softmax(lead * np.eye(classes)[y] + noise, axis=1) for lead in (0.2, 6))
    outputs = {"old": old[:, 1], "new": new[:, 1]} if task == "binary" else {"old": old, "new": new}
    y = np.eye(classes)[y] if task == "ranking" else y
    for design in DESIGNS:
        assert not strict_refusals(task, y, outputs, design), design
