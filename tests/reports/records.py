"""Results built by hand, so that the reports can be tested on shapes and text that no small dataset gives."""

import random
from datetime import date, timedelta

from evalflow.reports.result import Result
from evalflow.result.figures import Arrow, Chart, Diagram, Forest, ForestRow, Heatmap, Rule, Table, Trace
from evalflow.result.records import (
    Comparison,
    DatasetInfo,
    Dropped,
    Evaluation,
    Finding,
    MetricInfo,
    MetricValue,
    Provenance,
    SlicingInfo,
    Verdict,
)

INFO = {
    "roc_auc": MetricInfo("The chance that a positive row outscores a negative one.", "higher"),
    "log_loss": MetricInfo("The mean negative log-likelihood.", "lower"),
}


def check(status="passed", value=0.9, bound=0.8, **fields):
    defaults = {"name": "floor", "model": "new", "metric": "roc_auc", "slice": {}, "message": "Why.", "kind": "min"}
    margin = None if value is None else value - bound
    return Verdict(**{**defaults, **fields}, status=status, value=value, bound=bound, margin=margin)


def result_of(*checks, **fields):
    status = "failed" if any(each.status == "failed" for each in checks) else "passed" if checks else "ungated"
    fields = {"name": "release", "task": "binary", "rows": 100, "models": ["old", "new"], **fields}
    return Result(name="churn", status=status, evaluations=[Evaluation(status=status, gates=list(checks), **fields)])


def release(stores=("north", "south", "east"), models=("old", "new"), *, floor=0.78, column="store", days=20):
    """Each model on each store and day. A store fails where its roc_auc is under the floor."""
    draw = random.Random(0).uniform
    periods = [{"day": str(date(2024, 1, 1) + timedelta(day))} for day in range(days)]
    metrics, comparisons, checks = [], [], []
    for where in [{}, *({column: store} for store in stores), *periods]:
        for metric in INFO:
            values = {model: draw(0.7, 0.9) for model in models}
            for model, value in values.items():
                metrics.append(MetricValue(model, metric, where, 500, value, value - 0.03, value + 0.03))
                if model == models[0]:
                    continue
                gain = value - values[models[0]]
                comparisons.append(Comparison(model, models[0], metric, where, gain, gain - 0.02, gain + 0.02, 0.03))
                if metric == "roc_auc" and "day" not in where:
                    status = "failed" if value < floor else "passed"
                    message = f"roc_auc of {model} is {value:.4f} on {where.get(column, 'all rows')}, against {floor}."
                    facts = {"model": model, "slice": where, "message": message, "rows": 500}
                    checks.append(check(status, value, floor, low=value - 0.03, high=value + 0.03, **facts))
    return result_of(
        *checks,
        models=list(models),
        baseline=models[0],
        confidence=0.95,
        seed=0,
        metric_info=INFO,
        metrics=metrics,
        comparisons=comparisons,
        slicings=[SlicingInfo([column]), SlicingInfo(["day"], over_time=True)],
    )


def every_figure(text):
    """One figure of each kind, with the text in each place that takes any."""
    names = {"title": text, "caption": text, "section": text}
    axes = {**names, "x_label": text, "y_label": text}
    traces = [
        Trace(name=text, mark=mark, x=[text, "b"], y=[1, 2], low=[0.5, 1], high=[2, 3], notes=[text, text])
        for mark in ("line", "points", "bars", "steps", "reference")
    ]
    return [
        Chart(**axes, x_scale="category", traces=traces, rules=[Rule(value=1.5, label=text)]),
        Table(**names, columns=[text, "n"], rows=[[text, 1]]),
        Heatmap(**axes, columns=[text, "b"], rows=[text, "b"], values=[[3, 1], [0, 2]], notes=[[text] * 2] * 2),
        Forest(**names, x_label=text, estimates=[ForestRow(label=text, value=1, low=0, high=2)]),
        Diagram(**names, variables=[text, "b"], arrows=[Arrow(source=text, target="b", value=0.5)], errors={"b": 0.7}),
    ]


def saying(text):
    """A failed result with the text in each place that users' text can reach."""
    result = release([text, "b"], ["old", text], floor=1, column=text, days=2)
    result.name = text
    result.provenance = Provenance(
        config_file=text,
        config=text,
        vars={text: text},
        datasets=[DatasetInfo(name=text, source=text, rows=1, fingerprint="sha256:00")],
    )
    evaluation = result.evaluations[0]
    evaluation.name = evaluation.dataset = evaluation.target = text
    evaluation.method = [text]
    evaluation.findings = [Finding("a", text, prominent=True), Finding("b", text)]
    evaluation.dropped = [Dropped({text: text}, 1, 1, 0)]
    evaluation.figures = every_figure(text)
    for each in evaluation.gates:
        each.name = text
    return result
