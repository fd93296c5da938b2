"""Calls the task's diagnostics, which give its charts and findings."""

import importlib
import importlib.util
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Term
from evalflow.evaluation.subject import Subject
from evalflow.evaluation.views import Views
from evalflow.result.figures import Figure
from evalflow.result.records import Finding


@dataclass
class Diagnosis:
    figures: list[Figure] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


@dataclass(frozen=True)
class Examined:
    """The whole dataset, by model. Like a formula, diagnostics first see placeholders: ask for all, then `wait()`."""

    subject: Subject
    plain: dict[str | None, Summary]  # without buckets, for large tallies
    shared: dict[str | None, Summary]  # as metrics see it, so that what they have computed costs nothing more
    count: Callable[[Term], Array]  # the rows that meet a condition, whatever their weights


def diagnose(subject: Subject, views: Views) -> Diagnosis:
    module = f"evalflow.diagnostics.{subject.spec.task}"
    if not subject.roles or not importlib.util.find_spec(module):
        return Diagnosis()
    plain, shared = (
        {model: views.summaries(model, subject.slicings[0], resampled=resampled)[0] for model in subject.roles}
        for resampled in (False, True)
    )
    examined = Examined(subject, plain, shared, partial(views.count, subject.slicings[0]))
    diagnosis: Diagnosis = importlib.import_module(module).diagnose(examined)
    return diagnosis
