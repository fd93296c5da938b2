"""What SQL's functions and casts take as their arguments."""

import re

from evalflow.sources.sql_tree import SqlNode
from evalflow.sources.sql_types import Reading

_REAL_FUNCTIONS = "cbrt exp ln log10 log1p log2 pow power sqrt acos acosd asin asind"
REAL_FUNCTIONS = _REAL_FUNCTIONS.split()
_NUMBER_FUNCTIONS = (
    "abs avg ceil ceiling floor median round sign stddev stddev_samp stdev sum trunc var var_samp variance"
)
_TEXT_FUNCTIONS = (
    "bit_length char_length character_length concat concat_ws date datetime ends_with initcap length lower ltrim "
    "normalize octet_length regexp_like replace reverse rtrim starts_with string_to_array strpos strptime time "
    "timestamp trim upper"
)
_TIME_FUNCTIONS = "date_part date_trunc extract strftime year quarter month week day hour minute second"
ARGUMENTS: dict[str, Reading] = {
    **dict.fromkeys([*REAL_FUNCTIONS, *_NUMBER_FUNCTIONS.split()], "number"),
    **dict.fromkeys(_TEXT_FUNCTIONS.split(), "text"),
    **dict.fromkeys(_TIME_FUNCTIONS.split(), "clock"),
}
# These take a text, and then places in it.
CUTTING_FUNCTIONS = ("left", "right", "lpad", "rpad", "repeat", "split_part", "substr", "substring")
# These give one of their arguments: which ones it may be.
CHOICES = {
    **dict.fromkeys(("coalesce", "ifnull", "nullif", "greatest", "least"), slice(None)),
    **dict.fromkeys(("min", "max", "first", "last", "first_value", "last_value", "nth_value"), slice(1)),
    **dict.fromkeys(("lag", "lead"), slice(None, None, 2)),
    "if": slice(1, None),
}
QUANTIFIERS = ("any", "all", "some")  # these look like functions, but have no value of their own
NOW = ("now", "current_timestamp")

_CAST_TARGETS: dict[Reading, str] = {
    "text": r"TEXT|STRING|VARCHAR|CHAR",
    "number": r"U?(TINY|SMALL|MEDIUM|BIG|HUGE)?INT(?!ERVAL)|FLOAT|DOUBLE|REAL|DEC|NUMERIC",
    "clock": r"DATE|TIMESTAMP",
}


def cast_reading(cast: SqlNode) -> Reading | None:
    """The reading that a cast's type calls for, if any."""
    return next((reading for reading, types in _CAST_TARGETS.items() if re.match(types, cast.word)), None)


def is_cast_to_timestamp(node: SqlNode) -> bool:
    return node.form in ("cast", "try_cast") and node.word.startswith(("TIMESTAMP", "DATETIME"))


def decimal_places(type_name: str) -> int | None:
    """The 2 of DECIMAL(10, 2)."""
    found = re.fullmatch(r"(?:DEC|DECIMAL|NUMERIC)\(\d+(?:,(\d+))?\)", type_name.replace(" ", ""))
    return int(found[1] or 0) if found else None
