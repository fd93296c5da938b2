"""Empties the cells that the dataset's `missing` names."""

import math

import polars as pl

from evalflow.sources.column import Column, holds_text
from evalflow.sources.numbers import is_code


def without_missing(column: Column) -> pl.Expr:
    """A number under `missing` stands for that number however it is stored: -999 is also -999.0."""
    spellings = [spelling.strip() for spelling in column.spec.missing or ()]
    numbers = pl.Series(spellings).cast(pl.Float64, strict=False).drop_nulls().to_list()
    if holds_text(column.dtype) or column.dtype == pl.Date:
        text = column.text.str.strip_chars()
        is_missing = text.is_in(spellings)
        if any(map(math.isfinite, numbers)):
            number = text.str.replace(r",(0{1,2})$", ".$1").cast(pl.Float64, strict=False)
            is_missing |= number.is_in(numbers).fill_null(False) & ~is_code(text)
    elif column.dtype.is_numeric() and numbers:
        precision = pl.Float32 if column.dtype == pl.Float32 else pl.Float64
        is_missing = column.cells.cast(precision).is_in(pl.Series(numbers, dtype=precision).implode())
    else:
        return column.cells
    return pl.when(~is_missing).then(column.cells)
