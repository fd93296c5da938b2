"""Fills `{{ ... }}` in config values, in Jinja's sandbox. Imported only for a config that holds a template."""

import os
from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

from jinja2 import StrictUndefined, TemplateSyntaxError, UndefinedError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from evalflow.errors import ConfigError, suggest
from evalflow.spec import sql
from evalflow.spec.secret_places import names_in
from evalflow.spec.secrets import Secrets
from evalflow.spec.tree import KeyPath

_BRACES = "Write {{ name }}, and pass a password that holds braces as {{ env.NAME }}"


class _Unset(UndefinedError):
    """A template needs a value that is not there. The message is our own, and safe to show, which Jinja's are not."""


class _Environment:
    """`env` in a template. It cannot be listed, and each value that is read becomes a secret."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets

    def __getitem__(self, name: str) -> str | StrictUndefined:
        if name not in os.environ:
            return StrictUndefined(hint=f"The environment variable {name} is not set. Set it", exc=_Unset)
        self._secrets.note_environment(name, os.environ[name])
        return os.environ[name]

    def __str__(self) -> str:
        raise _Unset("`env` needs a name. Write env.NAME")


class Templates:
    def __init__(self, variables: Mapping[str, str], run_date: date, secrets: Secrets, used: set[str]) -> None:
        """The names that templates mention are added to `used`."""
        self._variables = variables
        self._secrets = secrets
        self._used = used
        self._sandbox = ImmutableSandboxedEnvironment(undefined=StrictUndefined, keep_trailing_newline=True)
        self._built_in = {
            "run_date": run_date,
            "yesterday": run_date - timedelta(days=1),
            "days": lambda count: timedelta(days=int(count)),
            "weeks": lambda count: timedelta(weeks=int(count)),
            "timedelta": timedelta,
            "env": _Environment(secrets),
        }

    def fill(self, text: str, path: KeyPath) -> str:
        return self._render(self._sandbox, text, self._secrets.quotable_part(path, text))

    def fill_sql(self, text: str, path: KeyPath, parameters: dict[str, str] | None = None) -> str:
        """Values become literals, or placeholders whose values are added to `parameters`."""
        values = sql.Values()
        sandbox = self._sandbox.overlay(finalize=values.mark)
        return values.place(self._render(sandbox, text, self._secrets.quotable_part(path, text)), parameters)

    def _render(self, sandbox: ImmutableSandboxedEnvironment, text: str, quotable: str) -> str:
        """What looks like a template may be part of a password, so errors repeat only words that are in `quotable`."""
        known: dict[str, Any] = {**self._built_in, **self._variables}
        is_secret = quotable != text
        try:
            parsed = sandbox.parse(text)
            names = meta.find_undeclared_variables(parsed)
            self._used |= names
            nameable = names_in(quotable) if is_secret else names
            unset = {name: _unset(name, known, is_secret=name not in nameable) for name in names - known.keys()}
            return sandbox.from_string(parsed).render(known | unset)
        except _Unset as error:
            raise ConfigError(f"{error}.") from None
        except Exception as error:  # a template is a small program, and can fail as any program can
            raise ConfigError(f"The template is not valid. {_BRACES}." if is_secret else _explain(error)) from None


def _explain(error: Exception) -> str:
    if isinstance(error, TemplateSyntaxError):
        cause = str(error.message).rstrip(".")
        return f"The template is not valid: {cause}. Write {{{{ name }}}}."
    if isinstance(error, UndefinedError):
        return f"{error}."
    return f"The template cannot be filled in: {error}."


def _unset(name: str, known: Mapping[str, Any], *, is_secret: bool) -> StrictUndefined:
    if is_secret:
        hint = f"A variable in this secret is not set. {suggest(name, known)} Add it to `vars`. {_BRACES}"
    else:
        hint = f"The variable {name!r} is not set. {suggest(name, known)} Add it to `vars`, or pass --var {name}=VALUE"
    return StrictUndefined(hint=hint, exc=_Unset)
