"""The history, which keeps every run and gives a result its trends."""

from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

from evalflow.errors import EvalflowError
from evalflow.history import History, RunFacts
from evalflow.reports.result import Result
from evalflow.result.records import RunRecord


@dataclass
class HistoryOutput:
    is_essential: ClassVar[bool] = True

    history: History
    facts: RunFacts
    number: int | None = None  # of this run, once it is kept

    def check(self) -> None:
        self.history.check()

    def deliver(self, result: Result) -> None:
        # A run whose reports could not be written is an error after all, and must not serve as a baseline.
        self.number = self.history.add(result, self.facts, replacing=self.number)
        self.history.add_trends(result, self.number)

    def run_before(self) -> RunRecord | None:
        with suppress(EvalflowError):  # a damaged earlier run must not stop this one's notice
            return self.history.record_before(self.number) if self.number else None
        return None
