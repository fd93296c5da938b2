"""Jinja, set up so that whatever a template prints is escaped for its format, and users' templates come first."""

import os
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from jinja2.bccache import Bucket
from markupsafe import Markup, escape

from evalflow.core import wording
from evalflow.core.resources import bundled
from evalflow.core.version import VERSION
from evalflow.errors import ConfigError, counted
from evalflow.reports import checks, examples, found, svg, tables, text, verdict
from evalflow.reports.leaderboard import leaderboard

_REPLACEABLE = ("report.html", "report.md")
_LONGEST_MARKDOWN = 600
_FILTERS: dict[str, Callable[..., Any]] = {
    "number": wording.number,
    "signed": wording.signed,
    "percent": wording.percent,
    "slice_name": wording.slice_name,
    "counted": counted,
    "clip": text.clip,
    "shortened": text.shortened,
    # For headings only. Elsewhere a name stays in one piece, so that a search of the file finds it.
    "breakable": lambda value: Markup("<wbr>").join(text.breakable(text.visible(value))),
    "lines": lambda value: escape(text.visible_lines(value)),
    "fenced": lambda value: Markup(text.fenced(value)),
    "place": checks.place,
    "reading": checks.reading,
    "gist": checks.gist,
    "tally": checks.tally,
    "css_string": lambda value: Markup(text.css_string(value)),
    "other_findings": verdict.other_findings,
    "side_by_side": tables.side_by_side,
    "leaderboard": leaderboard,
    "flip_sentences": examples.flip_sentences,
    "example_tables": examples.example_tables,
    "found_table": found.found_table,
    "found_lines": found.found_lines,
    "grid": tables.from_table,
    "draw": svg.draw,
    "gauge": svg.gauge,
    "width": svg.width,
}


def render(name: str, templates: Path | None = None, /, **context: Any) -> str:
    """Fill a template: the one in the folder `templates` if it is there, and otherwise the bundled one."""
    with _blaming(templates):
        return _environment(templates, name.endswith(".md")).get_template(name).render(context)


def check_templates(templates: Path) -> None:
    """Refuse a folder that would change nothing or that does not compile, before any work is done."""
    present = [name for name in _REPLACEABLE if (templates / name).is_file()]
    if not present:
        raise ConfigError(
            f"report.templates: {templates} holds no report.html or report.md. Add one, or mend the path."
        )
    with _blaming(templates):
        for name in present:
            _environment(templates, name.endswith(".md")).get_template(name)


@cache
def _environment(templates: Path | None, markdown: bool) -> jinja2.Environment:
    ours = jinja2.FileSystemLoader(bundled("templates"))
    theirs = [jinja2.FileSystemLoader(templates, encoding="utf-8-sig")] if templates else []
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PrefixLoader({"evalflow": ours}), *theirs, ours]),
        autoescape=not markdown,
        finalize=_for_markdown if markdown else _for_markup,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        bytecode_cache=_bytecode_cache(markdown),
    )
    environment.filters.update(_FILTERS)
    environment.tests["unbroken"] = text.has_a_long_word
    return environment


def _for_markup(value: object) -> object:
    return text.visible(value) if type(value) is str else value


def _for_markdown(value: object) -> object:
    return value if isinstance(value, Markup) else text.escape_markdown(text.clip(str(value), _LONGEST_MARKDOWN))


class _OptionalCache(jinja2.FileSystemBytecodeCache):
    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


def _bytecode_cache(markdown: bool) -> jinja2.BytecodeCache | None:
    """Compiling takes several times as long as rendering. A user without a cache folder does without."""
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "evalflow")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except (OSError, RuntimeError):
        return None
    return _OptionalCache(str(folder), pattern=f"{VERSION}-{jinja2.__version__}-{markdown:d}-%s.cache")


@contextmanager
def _blaming(templates: Path | None) -> Iterator[None]:
    """Turn a failure in a user's template into an error with its file and line."""
    try:
        yield
    except Exception as error:
        if templates is None:
            raise
        frames = [
            each for each in traceback.extract_tb(error.__traceback__) if templates in Path(each.filename).parents
        ]
        place = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else str(templates)
        if isinstance(error, RecursionError):
            problem = 'it extends itself. Write {% extends "evalflow/report.html" %} or "evalflow/report.md"'
        elif isinstance(error, jinja2.TemplateNotFound):
            problem = f"there is no template {error.name!r}"
        else:
            problem = str(error).rstrip(".")
        raise ConfigError(f"{place}: the template failed: {problem}. Mend it, or remove report.templates.") from error
