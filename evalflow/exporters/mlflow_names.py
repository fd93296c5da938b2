"""A result as MLflow's flat metrics and tags. Its names may hold only letters, digits, spaces and `_ - . : /`."""

import hashlib
import re
from collections.abc import Iterator

from evalflow.result.records import Comparison, Evaluation, MetricValue, RunRecord

_MOST_SLICE_RECORDS = 2_000  # of one evaluation; with more, MLflow's pages crawl
_LONGEST_NAME = 230  # MLflow allows 250, and a suffix follows
_LONGEST_TAG = 5_000
_PLAIN = re.compile(r"[\w-]+([ .][\w-]+)*")
_SIGNS = {">=": "from ", "<": "below ", "..": " to "}  # as in the names of bins


def metrics_of(result: RunRecord) -> dict[str, float]:
    """`evaluation/model/metric`, then the slice and `difference` where they apply. Limits add `/low` and `/high`."""
    found: dict[str, float] = {}
    for evaluation in result.evaluations:
        for record in _exported(evaluation):
            name = _name(evaluation, record)
            numbers = {name: record.value, f"{name}/low": record.low, f"{name}/high": record.high}
            found |= {name: number for name, number in numbers.items() if number is not None}
    return found


def tags_of(result: RunRecord) -> dict[str, str]:
    origin = result.provenance
    tags = {
        "verdict": result.status,
        "run_date": origin.run_date,
        "git_commit": origin.git_commit,
        "error": result.error,
    }
    for evaluation in result.evaluations:
        failed = (each for each in evaluation.gates if each.status == "failed")
        gates = dict.fromkeys(each.name for each in failed if not evaluation.is_passed_over(each.model))
        prefix = _part(evaluation.name)
        tags[f"{prefix}.verdict"] = evaluation.status
        tags[f"{prefix}.failed_gates"] = "; ".join(gates)
        tags[f"{prefix}.selected"] = evaluation.selected
    for model in origin.models:
        prefix = f"{_part(model.evaluation)}.{_part(model.name)}"
        tags[f"{prefix}.version"] = model.version
        tags[f"{prefix}.fingerprint"] = model.fingerprint
    tags |= {f"dataset.{_part(each.name)}": each.fingerprint for each in origin.datasets}
    tags |= {f"var.{_part(name)}": value for name, value in origin.vars.items()}
    return {_short(f"evalflow.{name}"): value[:_LONGEST_TAG] for name, value in tags.items() if value}


def _exported(evaluation: Evaluation) -> Iterator[MetricValue | Comparison]:
    records: list[MetricValue | Comparison] = [*evaluation.metrics, *evaluation.comparisons]
    # The slices that stand beside a summary are mostly extremes, and others in each run.
    with_slices = not evaluation.summaries and sum(bool(each.slice) for each in records) <= _MOST_SLICE_RECORDS
    return (each for each in records if with_slices or not each.slice)


def _name(evaluation: Evaluation, record: MetricValue | Comparison) -> str:
    metric, _, arguments = record.metric.removesuffix(")").partition("(")
    parts = [evaluation.name, record.model, metric]
    names = [_part(each) for each in parts if each is not None]
    if arguments:
        names[-1] += ":" + ":".join(_part(each) for each in re.split("=|, ", arguments))
    for column, value in record.slice.items():
        names.append(f"{_part(column)}:{'' if value is None else _part(value)}")
    if isinstance(record, Comparison):
        names.append("difference")
    return _short("/".join(names))


def _part(text: str) -> str:
    """Where characters must go, a digest of the original keeps two names apart, and each the same in every run."""
    if _PLAIN.fullmatch(text):
        return text
    readable = text
    for sign, words in _SIGNS.items():
        readable = readable.replace(sign, words)
    return "_".join([*re.findall(r"[\w-]+(?:\.\w+)?", readable), _digest(text)])


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 10]}_{_digest(name)}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:8]
