"""Fills `{{ ... }}` in config values, in Jinja's sandbox. Imported only for a config that holds a template."""

import os
from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

from jinja2 import StrictUndefined, TemplateSyntaxError, UndefinedError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from evalflow.errors import ConfigError, suggest
from evalflow.spec import sql
from evalflow.spec.locations import mask_url
from evalflow.spec.secrets import Secrets
from evalflow.spec.tree import KeyPath


class _Environment:
    """`env` in a template. It cannot be listed, and each value that is read becomes a secret."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets

    def __getitem__(self, name: str) -> str | StrictUndefined:
        if name not in os.environ:
            return StrictUndefined(hint=f"The environment variable {name} is not set. Set it")
        self._secrets.note_environment(name, os.environ[name])
        return os.environ[name]

    def __str__(self) -> str:
        raise UndefinedError("`env` needs a name. Write env.NAME")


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
        masking = self._secrets.masking_at(path)
        return self._render(self._sandbox, text, is_secret=masking is not mask_url or masking(text) != text)

    def fill_sql(self, text: str, parameters: dict[str, str] | None = None) -> str:
        """Values become literals, or placeholders whose values are added to `parameters`."""
        values = sql.Values()
        return values.place(self._render(self._sandbox.overlay(finalize=values.mark), text), parameters)

    def _render(self, sandbox: ImmutableSandboxedEnvironment, text: str, *, is_secret: bool = False) -> str:
        known: dict[str, Any] = {**self._built_in, **self._variables}
        try:
            parsed = sandbox.parse(text)
            names = meta.find_undeclared_variables(parsed)
            self._used |= names
            unset = {name: _unset(name, known) for name in names - known.keys()}
            return sandbox.from_string(parsed).render(known | unset)
        except TemplateSyntaxError as error:
            if is_secret:  # Jinja's message quotes the words at which it stopped
                raise ConfigError(
                    "The template is not valid. Write {{ name }}, and pass a password that holds braces as "
                    "{{ env.NAME }}."
                ) from None
            cause = str(error.message).rstrip(".")
            raise ConfigError(f"The template is not valid: {cause}. Write {{{{ name }}}}.") from None
        except UndefinedError as error:
            raise ConfigError(f"{error}.") from None
        except Exception as error:  # a template is a small program, and can fail as any program can
            raise ConfigError(f"The template cannot be filled in: {error}.") from None


def _unset(name: str, known: Mapping[str, Any]) -> StrictUndefined:
    return StrictUndefined(
        hint=f"The variable {name!r} is not set. {suggest(name, known)} Add it to `vars`, or pass --var {name}=VALUE"
    )
