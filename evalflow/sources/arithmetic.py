"""Arithmetic that gives the same numbers however narrowly a source stores its columns.

Left to itself, Polars lets whole numbers wrap around, and divides by a constant by multiplying with its reciprocal,
so that 70 / 100 is above 0.7.
"""

import sys
from collections.abc import Callable

import polars as pl

from evalflow.core.columns import ROW


def _quotient(left: pl.Expr, right: pl.Expr) -> pl.Expr:
    """SQL rounds it toward zero, where Polars' own operator rounds down."""
    return left.abs() // right.abs() * left.sign() * right.sign()


def _remainder(left: pl.Expr, right: pl.Expr) -> pl.Expr:
    return left.abs() % right.abs() * left.sign()


OPERATORS: dict[str, Callable[[pl.Expr, pl.Expr], pl.Expr]] = {
    "+": pl.Expr.add,
    "-": pl.Expr.sub,
    "*": pl.Expr.mul,
    "/": pl.Expr.truediv,
    "//": _quotient,
    "%": _remainder,
}

# Every decimal of this many digits survives as a Float32 (C's FLT_DIG).
_FLOAT32_DIGITS = 6
# A Float64 of this size has no bit left for a fraction.
_NO_FRACTIONS_FROM = 2.0**52


def is_number(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)


def is_whole(dtype: pl.DataType) -> bool:
    return dtype.is_integer() or dtype in (pl.Boolean, pl.Null) or (isinstance(dtype, pl.Decimal) and not dtype.scale)


def widened(cells: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Whole numbers stay whole, so that long ids keep every digit. All others become Float64."""
    if is_whole(dtype):
        return cells.cast(pl.Int128 if dtype in (pl.UInt64, pl.Int128, pl.UInt128, pl.Decimal) else pl.Int64)
    wide = cells.cast(pl.Float64)
    if dtype == pl.Float32:
        # A Float32 that was saved as 0.7 counts as 0.7, as it would in a CSV, and not as 0.699999988.
        short = wide.round_sig_figs(_FLOAT32_DIGITS)
        wide = pl.when(short.cast(pl.Float32) == cells).then(short).otherwise(wide)
    return wide


def calculate(operator: str, left: pl.Expr, right: pl.Expr, *, are_whole: bool) -> pl.Expr:
    """Of two widened numbers."""
    operation = OPERATORS[operator]
    if are_whole and operator != "/":
        exact = operation(left.cast(pl.Int128), right.cast(pl.Int128))
        if operator != "*":
            return exact
        # The cast fails where even 128 bits would wrap around.
        product = left.cast(pl.Float64) * right.cast(pl.Float64)
        return pl.when(product.cast(pl.Int128).is_not_null()).then(exact)
    left = left.cast(pl.Float64)
    right = right.cast(pl.Float64)
    if operator in ("/", "//", "%"):
        # As in SQL, nothing is divided by 0. Adding a 0 for each row keeps Polars from seeing a constant.
        right = pl.when(right != 0).then(right) + pl.col(ROW) * 0
    return operation(left, right)


def rounded(number: pl.Expr, places: int) -> pl.Expr:
    """Halves go away from zero, as in SQL. 1.005 is a half at two places, though its float is a little less."""
    scale = pl.lit(10.0 ** min(places, sys.float_info.max_10_exp))
    size = number.abs()
    units_below = (size * scale).floor()
    half_way = calculate("/", units_below + 0.5, scale, are_whole=False)
    units = units_below + (size >= half_way).cast(pl.Float64)
    nearest = calculate("/", units, scale, are_whole=False)
    signed = pl.when((number < 0) & (units > 0)).then(-nearest).otherwise(nearest)
    return pl.when(units_below < _NO_FRACTIONS_FROM).then(signed).otherwise(number)
