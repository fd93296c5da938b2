"""Sends the verdict and the failed gates through Apprise. Nothing that happens here changes a verdict."""

import logging
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

from evalflow.errors import ConfigError, EvalflowError, import_extra
from evalflow.reports.failures import failures_as_text
from evalflow.reports.result import Result
from evalflow.reports.text import visible
from evalflow.reports.verdict import summarise
from evalflow.result.records import RunRecord
from evalflow.spec.sections import Notice

_MOST_FAILURES = 10  # a notice is read on a phone; the report has the rest
_MENTION = re.compile(r"(?<!\w)@(?=\w)|<(?=[!@#])")
_log = logging.getLogger("evalflow")


@dataclass
class NoticesOutput:
    is_essential: ClassVar[bool] = False

    notices: list[Notice]
    run_before: Callable[[], RunRecord | None]  # for `when: changed`

    def check(self) -> None:
        for index, notice in enumerate(self.notices):
            try:
                with _apprise_silenced():
                    _service(notice)
            except ConfigError as error:
                raise ConfigError(f"{_name(index, notice)} cannot be delivered. {error}") from None

    def deliver(self, result: Result) -> None:
        for index, notice in enumerate(self.notices):
            if self._is_due(notice, result) and (cause := _send(notice, result)):
                _log.warning("%s could not be delivered. %s", _name(index, notice), cause)

    def _is_due(self, notice: Notice, record: RunRecord) -> bool:
        if notice.when == "changed" and (before := self.run_before()) is not None:
            return _what_failed(record) != _what_failed(before)
        return notice.when == "always" or record.status in ("failed", "error")


def _what_failed(record: RunRecord) -> tuple[str, set[tuple[str, str, str | None]]]:
    """The status and the failing gates. Slices are left out: those of a slicing by time differ every day."""
    failing = {(gate.evaluation, gate.name, gate.model) for gate in summarise(record).blocking}
    return record.status, failing


def _name(index: int, notice: Notice) -> str:
    """The rest of the URL is a credential."""
    scheme = re.match(r"\w+://", notice.url)
    return f"The notice to notify[{index}]" + (f" ({scheme[0]})" if scheme else "")


@contextmanager
def _apprise_silenced() -> Iterator[None]:
    """Its messages quote the URL."""
    logger = logging.getLogger("apprise")
    propagated = logger.propagate
    logger.propagate = False
    try:
        yield
    finally:
        logger.propagate = propagated


def _service(notice: Notice) -> Any:
    # Apprise's own imports warn, which must not stop a notice where warnings are errors.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        service = import_extra("apprise", extra="notify", purpose="Sending notices").Apprise()
        if not service.add(notice.url):
            raise ConfigError("Apprise does not accept its URL. For a plain webhook, write json:// or jsons://.")
    return service


def _send(notice: Notice, record: RunRecord) -> str | None:
    """Why the notice did not arrive, if it did not."""
    summary = summarise(record)
    try:
        with _apprise_silenced():
            sent = _service(notice).notify(
                title=_inert(visible(f"{record.status.upper()}: {summary.title}")),
                body=_inert("\n".join(_lines(record))),
                notify_type={"passed": "success", "ungated": "info"}.get(record.status, "failure"),
                body_format="text",
            )
    except EvalflowError as error:
        return str(error)
    except Exception as error:  # the text may hold the URL
        return f"Apprise raised {type(error).__name__}. Check the URL."
    return None if sent else "The service refused it or did not answer. Try the URL with `apprise -vv -b test URL`."


def _lines(record: RunRecord) -> Iterator[str]:
    yield failures_as_text(record, most=_MOST_FAILURES)
    facts = {"run date": record.provenance.run_date, **record.provenance.vars}
    yield visible(", ".join(f"{name}: {value}" for name, value in facts.items()))


def _inert(text: str) -> str:
    """A zero-width space keeps a slice named `@channel` from calling a whole team."""
    return _MENTION.sub("\\g<0>\u200b", text)
