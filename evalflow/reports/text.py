"""Users' text stays text: these functions stand between it and every output."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise, takewhile

# Controls, direction overrides, and what XML cannot hold.
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# GitHub and GitLab make mentions, links and emoji of these whatever escapes them, except inside a code span.
_LINKED = r"(?:@[\w./-]*|[#!]\d+|://[\w./-]*|www\.[\w./-]*|:[a-z]\w*:)+"
_MARKUP = r"[\\`*\[\]<>|~#$&{}]|(?<![^\W_])_|_(?![^\W_])"
_MARKDOWN = re.compile(f"({_LINKED})|{_MARKUP}")
_WORD = 8  # characters
# A decimal point is no joint. A stretch without any is cut where it would overflow a phone's column.
_UP_TO_A_JOINT = re.compile(r".{1,20}?(?:[_/=(\[]|\.(?!\d)(?=\w)|$)|.{20}")
_LIST_MARK = re.compile(r"^( *)(\d+(?=[.)] )|(?=[-+] |--))")
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;", "`": "&#96;", "\\": "&#92;"}
# Characters of a word that is never wrapped.
_LONGEST_IN_A_HEADING = 16
_LONGEST_IN_A_CELL = 22


def visible(text: str) -> str:
    r"""Spell out the characters that would act instead of showing: an escape becomes `\x1b`."""
    return text if text.isprintable() else _INVISIBLE.sub(lambda match: ascii(match[0])[1:-1], text)


def visible_lines(text: str) -> str:
    """As `visible`, for text whose line breaks and tabs are meant."""
    return "\n".join(visible(line.expandtabs(4)) for line in re.split(r"\r?\n", text.rstrip()))


def clip(text: str, most: int) -> str:
    """Shorten in the middle, since names that are alike tend to differ at an end."""
    if len(text) <= most:
        return text
    tail = (most - 1) // 2
    return f"{text[: most - 1 - tail]}…{text[len(text) - tail :]}"


def shortened(names: Iterable[str], most: int) -> dict[str, str]:
    """A short form of each name, no two alike. Long names first lose the ends that they all share."""
    short = {name: name for name in names}
    long = [name for name in short if len(name) > most]
    start = _shared_words(long)
    end = _shared_words([name[start:][::-1] for name in long])
    for name in long:
        rest = ("…" if start else "") + name[start : len(name) - end] + ("…" if end else "")
        short[name] = clip(rest, most)
    counts = Counter(short.values())
    for place, name in enumerate(long, 1):
        if counts[short[name]] > 1:
            short[name] = f"{clip(short[name], most - 4)} #{place}"
    return short


def _shared_words(names: list[str]) -> int:
    """The length of the beginning that all have, less a word's worth, which is kept for sense."""
    if len(names) < 2:
        return 0
    shared = sum(1 for _ in takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False)))
    words = [match.end() for match in re.finditer(r"[\W_]", names[0][:shared])]
    kept_from = words[-1] if words and shared - words[-1] <= _WORD else shared - _WORD
    return kept_from if kept_from > _WORD // 2 else 0


def has_a_long_word(text: str) -> bool:
    return any(len(word) > _LONGEST_IN_A_CELL for word in text.split())


def breakable(text: str) -> list[str]:
    """The pieces between which a heading's long words may be wrapped: at their joints, if any."""
    cuts = []
    for word in re.finditer(rf"\S{{{_LONGEST_IN_A_HEADING + 1},}}", text):
        cuts += [word.start() + piece.end() for piece in _UP_TO_A_JOINT.finditer(word[0])][:-1]
    return [text[start:end] for start, end in pairwise([0, *cuts, len(text)])]


def escape_markdown(text: str) -> str:
    def neutral(match: re.Match[str]) -> str:
        return f"`{match[1]}`" if match[1] else _ENTITIES.get(match[0], "\\" + match[0])

    return _LIST_MARK.sub(r"\1\2\\", _MARKDOWN.sub(neutral, visible(text)))


def css_string(text: str) -> str:
    """In quotes, with everything but letters, digits and spaces as an escape."""
    return '"' + re.sub(r"[^A-Za-z0-9 ]", lambda match: f"\\{ord(match[0]):06x} ", visible(text)) + '"'


def fenced(text: str) -> str:
    """A Markdown code block that the text cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{visible_lines(text)}\n{fence}"
