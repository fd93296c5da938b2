"""What the commands print: errors, tables and progress."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

import click

from evalflow.cli import logs

# A run that is over sooner shows no progress, and does not pay for importing Rich.
_PROGRESS_AFTER_SECONDS = 1.0


def say(text: str, *, err: bool = False) -> None:
    """Print text that may hold users' words."""
    echo("\n".join(map(_printable, text.split("\n"))), err=err)


def _printable(line: str) -> str:
    return line if line.isprintable() else ascii(line)[1:-1]


def echo(text: str, *, err: bool = False) -> None:
    """Print text that is safe to show, and may have colours, on a terminal of any encoding."""
    text = logs.inert(text)
    encoding = getattr(sys.stderr if err else sys.stdout, "encoding", None) or "utf-8"
    colour = False if os.environ.get("NO_COLOR") else None
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding), err=err, color=colour)


def say_json(value: object) -> None:
    click.echo(logs.inert_json(json.dumps(value, indent=2)))


def show_warning(message: Warning | str, category: type[Warning], *_where: object, **_more: object) -> None:
    """In place of Python's own, since a library's warning may quote the data."""
    complain(str(message), kind=category.__name__)


def complain(message: str, *, kind: str = "Error") -> None:
    with suppress(OSError):
        say(f"{kind}: {message}", err=True)


def say_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    say("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))


@contextmanager
def progress(*, quiet: bool) -> Iterator[Callable[[str, float | None], None]]:
    """A function that shows the current step and the share of it that is done, on a terminal only."""
    is_shown = not quiet and sys.stderr is not None and sys.stderr.isatty()
    started = time.monotonic()
    bars: list[Callable[[str, float | None], None]] = []
    with ExitStack() as stack:

        def show(step: str, share_done: float | None) -> None:
            if is_shown and time.monotonic() - started > _PROGRESS_AFTER_SECONDS:
                if not bars:
                    bars.append(stack.enter_context(_bar()))
                bars[0](step, share_done)

        yield show


@contextmanager
def _bar() -> Iterator[Callable[[str, float | None], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=1.001)  # never complete, so that the clock runs on through the next step
        yield lambda step, share_done: bar.update(task, description=_printable(step), completed=share_done or 0)
