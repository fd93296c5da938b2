"""The output folder: results.json and the three reports."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from evalflow.core.report_files import FILES, withdraw
from evalflow.errors import EvalflowError
from evalflow.reports import check_templates, render_all, write_reports
from evalflow.reports.result import Result


@dataclass
class FilesOutput:
    is_essential: ClassVar[bool] = True

    folder: Path | None  # without one, nothing is written
    templates: Path | None = None
    written: dict[str, str] = field(default_factory=dict)  # the texts, by file name

    def check(self) -> None:
        if self.templates:
            check_templates(self.templates)

    def deliver(self, result: Result) -> None:
        if self.folder:
            self.written = write_reports(result, self.folder, templates=self.templates)

    def texts_of(self, result: Result) -> dict[str, str]:
        """Of the result that was delivered last. They are rendered even if there is no folder."""
        return self.written or render_all(result, self.templates)

    def void_earlier_verdict(self, unfinished: Result) -> None:
        """A run that is killed cannot say so, so this is said beforehand. Readers find a whole file at every moment."""
        if self.folder and any(os.path.lexists(self.folder / name) for name in FILES):
            try:
                write_reports(unfinished, self.folder)
            except EvalflowError:
                self.withdraw()

    def withdraw(self) -> None:
        self.written = {}
        if self.folder:
            withdraw(self.folder)
