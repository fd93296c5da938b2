"""Keeps credentials out of results, reports, errors and the history."""

import re
from urllib.parse import quote, unquote

MASK = "***"
_SECRET_NAME = re.compile(
    r"passw|secret|token|credential|webhook|signature|(api|access|account|private)_?key"
    r"|(^|[_-])(key|pass|pwd|sig|dsn|auth)$",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^\s\"']+)@")
_URL_SETTING = re.compile(r"[?&;]([\w-]+)=([^&;\s\"']+)")
# A shorter value is hidden only where it stands alone: `eu` must not be cut out of `queue`.
_DISTINCTIVE_LENGTH = 8


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


class Secrets:
    """The values that a config's run must not show.

    Credentials are hidden everywhere. Any other value from the environment may be one too, so it is hidden in errors
    and descriptions of sources, and shown only where the config itself puts it into a name or a title.
    """

    def __init__(self) -> None:
        self._credentials: dict[str, str] = {}
        self._environment: dict[str, str] = {}

    def add(self, value: str) -> None:
        for spelling in _spellings(value):
            self._credentials[spelling] = MASK

    def add_from_urls(self, text: str) -> None:
        for password in _passwords_in(text):
            self.add(password)

    def add_from_environment(self, name: str, value: str) -> None:
        self.add_from_urls(value)
        if is_secret_name(name):
            self.add(value)
        self._environment |= dict.fromkeys(_spellings(value), f"${name}")

    def hide(self, text: str) -> str:
        return _replace(text, dict.fromkeys(_passwords_in(text), MASK) | self._credentials | self._environment)

    def hide_credentials(self, text: str) -> str:
        return _replace(text, dict.fromkeys(_passwords_in(text), MASK) | self._credentials)


def _passwords_in(text: str) -> list[str]:
    settings = [value for name, value in _URL_SETTING.findall(text) if is_secret_name(name)]
    return [each for each in (*_URL_PASSWORD.findall(text), *settings) if "{{" not in each]


def _spellings(value: str) -> set[str]:
    """The forms in which a value turns up in messages: as it is, in a URL, in SQL and in Python's quotes."""
    value = value.strip()
    escaped = quote(value, errors="replace"), quote(value, safe="", errors="replace"), value.replace("'", "''")
    return {value, unquote(value), repr(value)[1:-1], *escaped} - {""}


def _replace(text: str, masks: dict[str, str]) -> str:
    patterns = [
        re.escape(value) if len(value) >= _DISTINCTIVE_LENGTH else rf"(?<![^\W_]){re.escape(value)}(?![^\W_])"
        for value in sorted(masks, key=len, reverse=True)
        if value in text
    ]
    return re.sub("|".join(patterns), lambda match: masks[match[0]], text) if patterns else text
