"""Ids in a form that is quick to move and to compare, and that loses nothing: only equal ids have equal forms."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from evalflow.core.fibonacci_hashing import FIBONACCI_FACTOR
from evalflow.data.hashing import mix
from evalflow.data.text_words import BLOCK_BYTES, TextWords
from evalflow.engine.terms import Array

_PACKED = "packed:"
_BLANK = "blank"
_SLOTS_PER_ROW = 2  # at least; with fewer, more rows find their slot taken, and with more the table leaves the cache


def packable(ids: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """As text, or as a number of at most 64 bits."""
    if dtype.is_temporal():
        return ids.to_physical()
    is_narrow = dtype.is_float() or (dtype.is_integer() and dtype not in (pl.Int128, pl.UInt128))
    return ids if is_narrow else ids.cast(pl.String)


def pack(ids: Sequence[pl.Series], words: Mapping[str, TextWords]) -> pl.DataFrame:
    """`words` are those of the columns of text. A column that would hold only 0 or null may be left out."""
    packed: dict[str, pl.Series | Array] = {}
    for index, column in enumerate(ids):
        parts = _of_text(column, words[column.name]) if column.dtype == pl.String else _of_numbers(column)
        if column.has_nulls():
            parts[_BLANK] = column.is_null().cast(pl.UInt8)
        packed |= {f"{_PACKED}{index}:{name}": part for name, part in parts.items()}
    return pl.DataFrame(packed)


def _of_text(text: pl.Series, words: TextWords) -> dict[str, pl.Series | Array]:
    parts: dict[str, pl.Series | Array] = {f"word {index}": word for index, word in enumerate(words.first_block)}
    # Words do not tell a text that is longer than they are, or that has a byte like their padding.
    if np.count_nonzero(words.first_block.view(np.uint8)) < words.lengths.sum():
        is_told = (text.str.len_bytes() <= BLOCK_BYTES) & ~text.str.contains("\0", literal=True)
        parts["whole"] = text.set(is_told.fill_null(True), None)
    return parts


def _of_numbers(numbers: pl.Series) -> dict[str, pl.Series | Array]:
    values = _filled(numbers).to_numpy()
    if numbers.dtype.is_float():
        # Equal floats then have equal bits: adding 0 turns −0 into 0, and every NaN becomes the same one.
        values = np.where(np.isnan(values), np.nan, values.astype(np.float64) + 0.0).view(np.uint64)
    return {"number": values}


def _filled(numbers: pl.Series) -> pl.Series:
    return numbers.fill_null(0) if numbers.has_nulls() else numbers


def has_blanks(packed: pl.DataFrame) -> bool:
    return any(name.endswith(_BLANK) for name in packed.columns if name.startswith(_PACKED))


def last_alike(packed: Sequence[pl.DataFrame]) -> Array:
    """For each row of the frames, end to end, the position of the last row that has its id.

    Every row claims a slot of a hash table. Those whose id is that of the slot's winner are settled, and the others
    try again with another hash. So a hash only says whom to compare with.
    """
    only_ids = [each.drop(name for name in each.columns if not name.startswith(_PACKED)) for each in packed]
    stacked = pl.concat(only_ids, how="diagonal")
    numbers = [_filled(column).to_numpy() for column in stacked if column.dtype != pl.String]
    texts = [column.rechunk() for column in stacked if column.dtype == pl.String]
    hashes = _hashes([*numbers, *(text.hash().to_numpy() for text in texts)], len(stacked))

    def differ(rows: Array | slice, others: Array) -> Array:
        found = np.zeros(len(others), bool)
        for column in numbers:
            found |= column[rows] != column.take(others)
        for text in texts:
            found |= text[rows].ne_missing(text.gather(others)).to_numpy()
        return np.flatnonzero(found)

    chosen = _winners(hashes, np.arange(len(stacked)))
    waiting = differ(slice(None), chosen)
    while len(waiting):
        hashes[waiting] = of_waiting = mix(hashes[waiting])
        chosen[waiting] = winners = _winners(of_waiting, waiting)
        waiting = waiting[differ(waiting, winners)]
    return chosen


def _hashes(columns: Sequence[Array], rows: int) -> Array:
    """Their top bits are the good ones."""
    hashes = np.zeros(rows, np.uint64)
    for column in columns:
        hashes ^= hashes >> 29
        np.add(hashes, column, out=hashes, dtype=np.uint64, casting="unsafe")
        hashes *= np.uint64(FIBONACCI_FACTOR)
    return hashes


def _winners(hashes: Array, rows: Array) -> Array:
    """For each of the rows, the last one in its slot: of several values for one place, NumPy assigns the last."""
    bits = max(len(rows) * _SLOTS_PER_ROW, 1).bit_length()
    slots = (hashes >> (64 - bits)).view(np.int64)
    table = np.empty(1 << bits, np.uint32)
    table[slots] = rows.astype(np.uint32)
    return table.take(slots).astype(np.int64)
