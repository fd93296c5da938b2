"""Users' text stays text: these functions stand between it and every output."""

import re

# Controls, direction overrides, and what XML cannot hold.
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# GitHub and GitLab make mentions, links and emoji of these whatever escapes them, except inside a code span.
_LINKED = r"(?:@[\w./-]*|[#!]\d+|://[\w./-]*|www\.[\w./-]*|:[a-z]\w*:)+"
_MARKUP = r"[\\`*\[\]<>|~#$&{}]|(?<![^\W_])_|_(?![^\W_])"
_MARKDOWN = re.compile(f"({_LINKED})|{_MARKUP}")
_LIST_MARK = re.compile(r"^( *)(\d+(?=[.)] )|(?=[-+] |--))")
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;", "`": "&#96;", "\\": "&#92;"}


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


def escape_markdown(text: str) -> str:
    def neutral(match: re.Match[str]) -> str:
        return f"`{match[1]}`" if match[1] else _ENTITIES.get(match[0], "\\" + match[0])

    return _LIST_MARK.sub(r"\1\2\\", _MARKDOWN.sub(neutral, visible(text)))


def fenced(text: str) -> str:
    """A Markdown code block that the text cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{visible_lines(text)}\n{fence}"
