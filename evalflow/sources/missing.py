"""How a missing value is spelled, unless the dataset's `missing` says otherwise."""

import polars as pl

NOT_A_NUMBER = frozenset({"NaN", "nan"})
# As R, pandas, Excel and databases write it. Among labels, only these very spellings count.
SPELLINGS = NOT_A_NUMBER | {"NA", "N/A", "#N/A", "<NA>", "NULL", "null", "None", "\\N"}
# Among numbers and dates a word can mean nothing else, so its letter case does not matter. SAS and Stata write a dot.
_IN_LOWER_CASE = sorted({"", ".", *map(str.lower, SPELLINGS)})


def spells_missing(cell: str) -> bool:
    return cell.lower() in _IN_LOWER_CASE


def is_missing(text: pl.Expr) -> pl.Expr:
    return text.is_null() | text.str.strip_chars().str.to_lowercase().is_in(_IN_LOWER_CASE)
