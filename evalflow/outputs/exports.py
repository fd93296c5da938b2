"""Hands the result to the config's exporters. Nothing that happens here changes a verdict."""

import logging
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import ClassVar

from evalflow.errors import ConfigError, EvalflowError
from evalflow.exporters.exporter import Exporter
from evalflow.reports.result import Result
from evalflow.spec.secrets import Secrets

_log = logging.getLogger("evalflow")


@dataclass
class ExportsOutput:
    is_essential: ClassVar[bool] = False

    exporters: Sequence[Exporter]
    reports_of: Callable[[Result], Mapping[str, str]]
    secrets: Secrets

    def check(self) -> None:
        for exporter in self.exporters:
            if cause := self._failure_of(exporter.check):
                raise ConfigError(f"The export to {exporter.name} cannot work. {cause}")

    def deliver(self, result: Result) -> None:
        for exporter in self.exporters:
            if cause := self._failure_of(self._export, exporter, result):
                _log.warning("The export to %s failed, which changes no verdict. %s", exporter.name, cause)

    def _export(self, exporter: Exporter, result: Result) -> None:
        exporter.export(deepcopy(result), dict(self.reports_of(result)))  # copies, as a plugin might change them

    def _failure_of(self, call: Callable[..., None], *arguments: object) -> str | None:
        try:
            call(*arguments)
        except (Exception, SystemExit) as error:
            cause = str(error) if isinstance(error, EvalflowError) else f"{type(error).__name__}: {error}"
            return self.secrets.hide(cause)
        return None
