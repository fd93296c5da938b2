"""Paths as they are written in a config."""

import glob
import os
import re
from pathlib import Path

from evalflow.errors import ConfigError

_SQLITE_FILE = re.compile(r"(sqlite(?:\+\w+)?:///(?:file:)?+)(?!:memory:)([^?]+)(.*)")


def is_url(path: str) -> bool:
    return re.match(r"[A-Za-z][\w+.-]+://", path) is not None


def locate(text: str, folder: Path) -> str:
    """A URL as it is, or else the path as seen from the folder."""
    if is_url(text):
        return text
    if re.search(r"[\x00-\x1f\x85]", text):
        raise ConfigError(
            f"The path {text!r} holds a control character. Between double quotes a backslash is an escape: "
            "use single quotes, or / in place of \\."
        )
    if "\\" in text and not os.path.lexists(folder / text):
        text = text.replace("\\", "/")
    return str(folder / os.path.expanduser(text))  # noqa: PTH111 (Path's own raises on a name such as ~$book.xlsx)


def locate_data(text: str, folder: Path) -> str:
    """As `locate`. Brackets in the folder's own name do not become part of a pattern."""
    path = locate(text, folder)
    is_pattern = re.search(r"[*?\[]", text) and not os.path.lexists(path)
    return locate(text, Path(glob.escape(str(folder)))) if is_pattern else path


def locate_database(uri: str, folder: Path) -> str:
    """A SQLite file is relative to the config, as every other file is."""
    match = _SQLITE_FILE.fullmatch(uri)
    return match[1] + locate(match[2], folder) + match[3] if match else uri
