"""A config's text as results keep it: as it was written and still valid YAML, with its secrets masked."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import yaml

from evalflow.config.reader import YAML_LOADER
from evalflow.spec.locations import MASK, is_secret_name
from evalflow.spec.secrets import Secrets

INCLUDED = "\n---\n# Included: "  # between a config and each file that it includes
_COMMENT = re.compile(r"(?<!\S)#.*")
# Comments have no place in the config's shape. These are the signs of a key that was commented out, or of a note.
_SIGN_OF_A_SECRET = re.compile(
    r"\w:/|\S@|passw|passphrase|secret|\btoken\b|credential|\blogin\b|\b(pwd?|pass)\b"
    r"|(key|token|sas|sig|dsn|auth|webhook|url|database|storage_options|notify|vars)\W?\s*[:=]",
    re.IGNORECASE,
)
_SECRET_KEYS = ("database", "storage_options", "notify", "url", "vars")
_COLLECTION_STARTS = (
    yaml.BlockMappingStartToken,
    yaml.BlockSequenceStartToken,
    yaml.BlockEntryToken,
    yaml.FlowMappingStartToken,
    yaml.FlowSequenceStartToken,
)


class _Scalar(NamedTuple):
    value: str
    start: int
    end: int
    is_key: bool
    key: str | None  # the key that stands right before this value


def redact(text: str, secrets: Secrets) -> str:
    text = text.removeprefix("\ufeff")  # libyaml does not count it in its positions
    if "&" in text:
        text = _rename_secret_anchors(text, secrets)
    pieces = []
    position = 0
    follows_secret = False
    for scalar in _scalars(text):
        masked = secrets.mask_key(scalar.value) if scalar.is_key else secrets.mask_value(scalar.key, scalar.value)
        is_secret = masked != scalar.value or (scalar.is_key and _announces_secret(scalar.value))
        between = text[position : scalar.start]
        written = text[scalar.start : scalar.end]
        pieces.append(_redact_comments(between, secrets, is_near_secret=follows_secret or is_secret))
        pieces.append(written if masked == scalar.value else _quoted(masked, written))
        position = scalar.end
        follows_secret = is_secret
    pieces.append(_redact_comments(text[position:], secrets, is_near_secret=follows_secret))
    return "".join(pieces)


def _rename_secret_anchors(text: str, secrets: Secrets) -> str:
    """YAML takes the start of an unquoted password such as `&word` for the name of an anchor."""
    tokens = list(yaml.scan(text, YAML_LOADER))
    new_names: dict[str, str] = {}
    for index, anchor in enumerate(tokens):
        if isinstance(anchor, yaml.AnchorToken) and _may_start_a_secret(tokens, index, secrets):
            new_names.setdefault(anchor.value, f"masked-{len(new_names) + 1}")
    for token in reversed(tokens):  # from the end, so that earlier positions stay true
        if isinstance(token, yaml.AnchorToken | yaml.AliasToken) and token.value in new_names:
            assert token.start_mark and token.end_mark
            after_sign = token.start_mark.index + 1
            text = text[:after_sign] + new_names[token.value] + text[token.end_mark.index :]
    return text


def _may_start_a_secret(tokens: list[yaml.Token], anchor: int, secrets: Secrets) -> bool:
    """Whether the anchor at this index marks a secret or nothing at all, or follows a key such as `password`."""
    marked = tokens[anchor + 1]
    if not isinstance(marked, yaml.ScalarToken):
        return not isinstance(marked, _COLLECTION_STARTS)
    key = tokens[anchor - 2] if isinstance(tokens[anchor - 1], yaml.ValueToken) else None
    has_secret_key = isinstance(key, yaml.ScalarToken) and _announces_secret(key.value)
    return has_secret_key or secrets.mask_value(None, marked.value) != marked.value


def _scalars(text: str) -> Iterator[_Scalar]:
    key = None
    for before, token in pairwise(yaml.scan(text, YAML_LOADER)):
        if isinstance(token, yaml.ScalarToken) and token.start_mark and token.end_mark:
            is_key = isinstance(before, yaml.KeyToken)
            own_key = key if isinstance(before, yaml.ValueToken) else None
            yield _Scalar(token.value, token.start_mark.index, token.end_mark.index, is_key, own_key)
            key = token.value if is_key else None


def _announces_secret(key: str) -> bool:
    return key in _SECRET_KEYS or (key != "key" and is_secret_name(key))


def _quoted(value: str, written: str) -> str:
    line_breaks = written[len(written.rstrip("\n")) :]  # those that end a block belong to its token
    return json.dumps(value, ensure_ascii=False) + line_breaks


def _redact_comments(between_values: str, secrets: Secrets, *, is_near_secret: bool) -> str:
    """Neighbouring comments go together, since a password may stand a line below the word that announces it."""
    comments = "\n".join(_COMMENT.findall(between_values))
    if comments and (is_near_secret or _SIGN_OF_A_SECRET.search(comments) or secrets.hide(comments) != comments):
        return _COMMENT.sub(f"# {MASK}", between_values)
    return between_values


def as_yaml(config: Mapping[str, object]) -> str:
    """The text of a config that was given in Python."""
    simple = json.loads(json.dumps(config, default=_simplified, skipkeys=True))
    return yaml.safe_dump(simple, sort_keys=False, allow_unicode=True, default_flow_style=None, width=10_000)


def _simplified(value: object) -> object:
    """A container is opened, whatever its class: printed whole, it would take its secrets along."""
    if isinstance(value, Mapping):
        return dict(value)
    is_one_thing = isinstance(value, bytes) or hasattr(value, "get_params") or getattr(value, "shape", None) == ()
    return list(value) if isinstance(value, Collection) and not is_one_thing else str(value)
