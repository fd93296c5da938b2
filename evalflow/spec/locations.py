"""URLs and connection strings: which part may be shown, and which credentials the rest holds.

No parser is asked where a password starts and ends. People type any character into one, and then parsers disagree.
"""

import re
from urllib.parse import unquote_plus

MASK = "***"
# A template that only names its value, and so holds no secret itself.
REFERENCE = r"\{\{[\w\s.|]*\}\}"
_SECRET_NAME = re.compile(
    r"passw|passphrase|secret|token(?!s|iz)|credential|webhook|signature|(api|access|account|private)_?key"
    r"|(^|[_-])(key|pass|pwd?|sig|sas|dsn|auth)$",
    re.IGNORECASE,
)
_WORDS = rf"(?:[\w+.-]|{REFERENCE})"
_SCHEME = re.compile(rf"\s*(?:{_WORDS}{{2,}}|{REFERENCE}):/+")  # one letter is a Windows drive
_OPTIONS = re.compile(r"[?;](?=[\w -]+=)")
_LOGIN = re.compile(r"[^/]*@(?!.*@)|[^/:]*:.*@|[^/]*@", re.DOTALL)
_AZURE_CONTAINER = re.compile(r"(abfss?|wasbs?|az)://[\w$-]+@")
_DATABASE_FILE = re.compile(r"(sqlite(\+\w+)?|duckdb):///[^?]*")
# A variable counts as the port only before a name: `me:{{ word }}` may be a login that lost its host.
_HOST_AND_NAME = re.compile(rf"({_WORDS}*|\[[\d:a-f]+\])(:(\d+|{REFERENCE}(?=/)))?(/{_WORDS}*)*")
_SETTING = re.compile(r"""([\w-]+) *= *(?:\{((?:[^}]|\}\})*)\}|'((?:[^'\\]|\\.)*)'|"([^"]*)"|([^&;\s]*))""")


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def mask_url(text: str) -> str:
    """A URL with its login and its options masked. Any other text stays as it is."""
    scheme = _AZURE_CONTAINER.match(text) or _SCHEME.match(text)
    if not scheme:
        return text
    rest = text[scheme.end() :]
    login = _LOGIN.match(rest)
    return scheme[0] + _masked(rest, login.end() if login else 0)


def mask_database(text: str) -> str:
    """The scheme, and what is beyond doubt a host, a port and a name. All else is masked."""
    if file := _DATABASE_FILE.match(text):
        return text if file[0] == text else f"{file[0]}?{MASK}"
    scheme = _SCHEME.match(text) or re.match(REFERENCE, text)
    if not scheme:
        return MASK
    rest = text[scheme.end() :]
    masked = _masked(rest, rest.rfind("@") + 1)
    address = masked.removeprefix(f"{MASK}@").removesuffix(f"?{MASK}")
    return scheme[0] + (masked if _HOST_AND_NAME.fullmatch(address) else MASK)


def _masked(after_scheme: str, login_end: int) -> str:
    login = after_scheme[:login_end]
    if _OPTIONS.search(login) or re.search(r"\s\w+=", login):
        return MASK  # the @ may be inside an option's value, and then what follows it is no host
    address, *options = _OPTIONS.split(after_scheme[login_end:], maxsplit=1)
    return (f"{MASK}@" if login else "") + address + (f"?{MASK}" if options else "")


def credentials_in(location: str) -> list[str]:
    """What a library might repeat in a message: the password, and the settings that are named as secrets."""
    scheme = _AZURE_CONTAINER.match(location) or _SCHEME.match(location)
    login = location[scheme.end() if scheme else 0 :].rpartition("@")[0]
    user, colon, password = login.partition(":")
    found = [password] if colon else []
    if not colon and re.match(r"https?:", location) and "/" not in user:
        found.append(user)  # a token in place of a name
    if re.search("[@/?#]", password):  # a client cuts it there, and takes the pieces for a host, a port and a name
        pieces = re.split("[@:/?#]", password)
        found += [*pieces, *map(str.lower, pieces)]
    for text in location, unquote_plus(location):
        # From every position, since one setting may hold others, as odbc_connect does.
        settings = [_SETTING.match(text, name.start()) for name in re.finditer(r"(?<![\w-])[\w-]+ *=", text)]
        found += ["".join(each.groups("")[1:]) for each in settings if each and is_secret_name(each[1])]
    return [each for each in found if each and "{{" not in each]
