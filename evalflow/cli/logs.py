"""CI systems obey certain words in a job's output. In users' text, one character of each is spelled out."""

import re

# Each match ends with the character to spell out.
_COMMAND = re.compile(
    r"""(?<=\#)\#(?=vso|\w*\[)                                             # Azure, TeamCity and GitHub, anywhere
      | ^(?:[^\S\n]|\x1b\[[\d;]*m)*::                                      # GitHub, first in a line after any colours
      | (?<=:):(?=(?:error|warning|notice|debug|(?:end)?group|(?:set|add|stop|save)-[\w-]+)(?:::|[ ]))   # Airflow
    """,
    re.VERBOSE | re.MULTILINE | re.IGNORECASE,
)


def inert(text: str) -> str:
    r"""`##[error]` becomes `#\x23[error]`."""
    return _COMMAND.sub(lambda match: f"{match[0][:-1]}\\x{ord(match[0][-1]):x}", text)


def inert_json(text: str) -> str:
    """With JSON's own escapes, so that it reads back as it was."""
    return _COMMAND.sub(lambda match: f"{match[0][:-1]}\\u{ord(match[0][-1]):04x}", text)
