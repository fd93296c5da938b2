"""Keeps credentials out of results, reports, errors and the history."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from evalflow.errors import EvalflowError
from evalflow.spec.locations import MASK, credentials_in, is_secret_name, mask_url
from evalflow.spec.secret_places import (
    Masking,
    is_under_unknown_key,
    mask_whole,
    masking_at,
    maskings_of_variables,
    values_in,
)
from evalflow.spec.sections import DatasetSpec, Notice
from evalflow.spec.tree import KeyPath, at

# A second net, for a credential in running text, such as a query or a library's message.
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^\s\"']+)@")
_OTHER_PASSWORD = re.compile(r"(?:https?://(?=[^/\s:@]+@)|\spassword=)([^\s\"'@;&]+)")
_URL_SETTING = re.compile(r"[?&;]([\w-]+)=([^&;\s\"']+)")
# A shorter value is hidden only where it stands alone: `eu` must not be cut out of `queue`.
_DISTINCTIVE_LENGTH = 8
# A shorter value from the environment (`eu`, `1`) is no secret, unless its name or its place says so.
_SECRET_LENGTH = 4


class Secrets:
    """The values that a config's run must not show.

    Credentials are hidden everywhere. Any other value from the environment may be one too, so it is hidden in errors
    and descriptions of sources, and shown only where the config itself puts it into a name or a title.
    """

    def __init__(self) -> None:
        # Each maps a text to what is shown in its place.
        self._values: dict[tuple[str | None, str], str] = {}  # whole values of the config, by key and under None
        self._credentials: dict[str, str] = {}
        self._environment: dict[str, str] = {}
        self._variables: dict[str, Masking] = {}
        self._keys: set[str] = set()  # that are no keys, but the ends of secrets

    def add(self, credential: str) -> None:
        self._credentials |= dict.fromkeys(_spellings(credential), MASK)

    def add_location(self, text: str) -> None:
        """Learn the credentials in a URL or a connection string."""
        for credential in credentials_in(text):
            self.add(credential)

    def note_config(self, written: Mapping[str, Any]) -> None:
        """Learn from a config as it is written, before any of it is filled in or left out."""
        self._variables = maskings_of_variables(written)
        self.note_part(written)

    def note_part(self, written: Any, path: KeyPath = ()) -> None:
        last_secret: KeyPath = ()
        for place, value in values_in(written, path):
            if value is not None:
                self.note(place, value)
                last_secret = place if self.masking_at(place) is not mask_url else ()
            elif last_secret and place[:-1] == last_secret[:-1] and isinstance(place[-1], str):
                self._note_key_without_value(str(place[-1]))
            elif self.masking_at(place) is mask_whole:  # YAML took the secret for an anchor, which has no value
                last_secret = place

    def _note_key_without_value(self, key: str) -> None:
        """In {...}, what follows an unquoted comma becomes a key. After a secret, it is the rest of that secret."""
        if key not in (*DatasetSpec.model_fields, *Notice.model_fields, *self._variables):
            self.add(key)
            self._keys.add(key)

    def note(self, path: KeyPath, value: str) -> None:
        """Learn the credentials in the value that a config holds at this path."""
        for password in _passwords_in(value):
            self.add(password)
        if (masked := self.masking_at(path)(value)) != value:
            self._values[None, value] = masked
            self._values[str(path[-1]), value] = masked
            self._credentials |= dict.fromkeys(_spellings(value), masked)
            self.add_location(value)

    def note_environment(self, name: str, value: str) -> None:
        self.note(("vars", name), value)
        if len(value) >= _SECRET_LENGTH:
            self._environment |= dict.fromkeys(_spellings(value), f"${name}")

    def masking_at(self, path: KeyPath) -> Masking:
        if at(path, "vars.*") and path[1] in self._variables:
            return self._variables[str(path[1])]
        return masking_at(path)

    def quotable_part(self, path: KeyPath, template: str) -> str:
        """A value that is not yet filled in, without the parts that an error must not repeat."""
        masking = self.masking_at(path)
        if masking is mask_whole or is_under_unknown_key(path):
            return MASK
        return _OTHER_PASSWORD.sub(MASK, _URL_PASSWORD.sub(MASK, masking(template)))

    def is_mentioned(self, variable: str) -> bool:
        return variable in self._variables

    def hide(self, text: str) -> str:
        return _replace(text, dict.fromkeys(_passwords_in(text), MASK) | self._credentials | self._environment)

    def hide_credentials(self, text: str) -> str:
        return _replace(text, dict.fromkeys(_passwords_in(text), MASK) | self._credentials)

    def mask_key(self, key: str) -> str:
        return MASK if key in self._keys else key

    def mask_value(self, key: str | None, value: str) -> str:
        """One whole value of the config. Without a key it is in a list or has an anchor, and may be used anywhere.

        A short password is not cut out of other values: that would give it away.
        """
        distinctive = {text: mask for text, mask in self._credentials.items() if len(text) >= _DISTINCTIVE_LENGTH}
        return self._values.get((key, value)) or _replace(
            value, dict.fromkeys(_passwords_in(value), MASK) | distinctive
        )

    def scrub(self, error: BaseException) -> None:
        """Hide the secrets in an error of ours, and cut off the errors behind it unless they hold none."""
        if isinstance(error, EvalflowError):
            error.args = (self.hide(str(error)),)
        texts = [text for each in _chain(error.__cause__) for text in (str(each), repr(each))]
        if any(self.hide(text) != text for text in texts):
            error.__cause__ = None
        error.__context__ = error.__cause__  # `from None` only keeps a context from being printed


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen: set[int] = set()
    waiting = [error]
    while waiting:
        if (each := waiting.pop()) is not None and id(each) not in seen:
            seen.add(id(each))
            waiting += [each.__cause__, each.__context__]
            yield each


def _passwords_in(text: str) -> list[str]:
    settings = [value for name, value in _URL_SETTING.findall(text) if is_secret_name(name)]
    return [
        each for each in (*_URL_PASSWORD.findall(text), *_OTHER_PASSWORD.findall(text), *settings) if "{{" not in each
    ]


def _spellings(value: str) -> set[str]:
    """The forms in which a value turns up in messages: as it is, in a URL, in SQL and in Python's quotes."""
    value = value.strip()
    in_urls = [quote(value, errors="replace"), quote(value, "", errors="replace"), quote_plus(value, errors="replace")]
    in_quotes = [value.replace("'", "''"), repr(value)[1:-1], repr(value + '"')[1:-2]]
    return {value, unquote(value), *in_urls, *in_quotes} - {""}


def _replace(text: str, masks: dict[str, str]) -> str:
    patterns = [
        re.escape(value) if len(value) >= _DISTINCTIVE_LENGTH else rf"(?<![^\W_]){re.escape(value)}(?![^\W_])"
        for value in sorted(masks, key=len, reverse=True)
        if value in text
    ]
    return re.sub("|".join(patterns), lambda match: masks[match[0]], text) if patterns else text
