"""Keeps credentials out of results, reports, errors and the history."""

import re
from urllib.parse import quote, unquote

from evalflow.config.tree import PARAMS, KeyPath, Node, at, within

MASK = "***"
_SECRET_NAME = re.compile(
    r"passw|secret|token(?!s|iz)|credential|webhook|signature|(api|access|account|private)_?key"
    r"|(^|[_-])(key|pass|pwd|sig|dsn|auth)$",
    re.IGNORECASE,
)
_HARMLESS_STORAGE_OPTION = re.compile(
    r"region|endpoint|bucket|allow_|anon|skip_|timeout|virtual|retries", re.IGNORECASE
)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^\s\"']+)@")
_OTHER_PASSWORD = re.compile(r"(?:https?://(?=[^/\s:@]+@)|\spassword=)([^\s\"'@;&]+)")
_URL_SETTING = re.compile(r"[?&;]([\w-]+)=([^&;\s\"']+)")
# A shorter value is hidden only where it stands alone: `eu` must not be cut out of `queue`.
_DISTINCTIVE_LENGTH = 8
# A shorter value from the environment (`eu`, `1`) is no secret, unless its name says so.
_SECRET_LENGTH = 4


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

    def add(self, credential: str) -> None:
        self._credentials |= dict.fromkeys(_spellings(credential), MASK)

    def add_from_urls(self, text: str) -> None:
        for password in _passwords_in(text):
            self.add(password)

    def note(self, path: KeyPath, value: str) -> None:
        """Learn the credentials in the value that a config holds at this path."""
        self.add_from_urls(value)
        if _holds_credential(path) and not re.fullmatch(r"\{\{[^{}]*\}\}", value):
            self.add(value)

    def note_tree(self, node: Node, path: KeyPath = ()) -> None:
        for key, child in node.entries():
            self.note_tree(child, (*path, key))
        if not node.entries() and isinstance(value := node.to_python(), str):
            self.note(path, value)

    def note_environment(self, name: str, value: str) -> None:
        self.note(("vars", name), value)
        if len(value) >= _SECRET_LENGTH:
            self._environment |= dict.fromkeys(_spellings(value), f"${name}")

    def hide(self, text: str) -> str:
        return _replace(text, dict.fromkeys(_passwords_in(text), MASK) | self._credentials | self._environment)

    def hide_credentials(self, text: str) -> str:
        return _replace(text, dict.fromkeys(_passwords_in(text), MASK) | self._credentials)


def _holds_credential(path: KeyPath) -> bool:
    key = str(path[-1]) if path else ""
    if within(path, "notify"):
        return key != "when"
    if at(path, "datasets.*.storage_options.*"):
        return not _HARMLESS_STORAGE_OPTION.search(key)
    if any(str(part).startswith("x-") for part in path):
        return key == "url" or (key != "key" and is_secret_name(key))
    return within(path, "vars", "datasets.*.parameters", PARAMS) and is_secret_name(key)


def _passwords_in(text: str) -> list[str]:
    settings = [value for name, value in _URL_SETTING.findall(text) if is_secret_name(name)]
    return [
        each for each in (*_URL_PASSWORD.findall(text), *_OTHER_PASSWORD.findall(text), *settings) if "{{" not in each
    ]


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
