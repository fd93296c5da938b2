"""Hashes of ids that are the same in every format and on every machine. Polars' own change between its versions."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

import numpy as np
import polars as pl

from evalflow.core.batches import as_array
from evalflow.data.text_words import BLOCK_BYTES, WORD_BYTES, TextWords, past_the_end
from evalflow.engine.terms import Array

_SPACES = np.frombuffer(b" " * WORD_BYTES, np.uint64)[0]


def mix(bits: Array) -> Array:
    """Scrambles 64-bit words in place: the output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits += np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits ^= bits >> shift
        bits *= np.uint64(factor)
    bits ^= bits >> 31
    return bits


def stable_hash(columns: Iterable[pl.Expr]) -> pl.Expr:
    """64 bits for each row, which depend on its values in these columns alone."""
    return pl.map_batches(list(columns), hash_rows, return_dtype=pl.UInt64, is_elementwise=True)


def hash_rows(columns: Sequence[pl.Series], known: Mapping[str, TextWords] | None = None) -> pl.Series:
    """The caller may have the words of some columns at hand."""
    state: Array = np.zeros(len(columns[0]), dtype=np.uint64)
    for column in columns:
        state += _as_words(column, (known or {}).get(column.name))
        mix(state)
    return pl.Series(state)


def quick_hash(columns: Iterable[pl.Series]) -> Array:
    """Polars' own, so only for comparing rows within one run."""
    hashes: Array = reduce(np.add, (as_array(column.hash(seed)) for seed, column in enumerate(columns)))
    return hashes


def _as_words(column: pl.Series, known: TextWords | None) -> Array:
    """A whole number stands for itself, also where a file holds it as text or as 7.0. Other text is hashed."""
    if not column.dtype.is_numeric():
        column = column.cast(pl.String)
        known = known or TextWords(column)
        if (known.first_block[0].astype(np.uint8) > ord("9")).all():  # no cell starts with a digit or a sign
            return _hash_text(known)
    whole = column.cast(pl.Int64, strict=False)
    if column.dtype.is_numeric() and not column.dtype.is_integer():
        whole = whole.set((whole != column).fill_null(False), None)
    words = whole.fill_null(0).to_numpy().view(np.uint64)
    if not whole.has_nulls():
        return words
    return np.where(whole.is_null().to_numpy(), _hash_text(known or TextWords(column.cast(pl.String))), words)


def _hash_text(text: TextWords) -> Array:
    """Mixes the length with each word in turn. The last word is filled up with spaces."""
    hashes = text.lengths.astype(np.uint64)
    for offset in range(0, text.longest, BLOCK_BYTES):
        rows = np.flatnonzero(text.lengths > offset) if offset else slice(None)
        state = hashes[rows]
        left = text.lengths[rows].astype(np.int64) - offset
        for word in text.block(offset, rows) if offset else text.first_block:
            if left.min() >= WORD_BYTES:
                state += word
                mix(state)
            else:
                state = np.where(left > 0, mix(state + (word | (past_the_end(left) & _SPACES))), state)
            left -= WORD_BYTES
        hashes[rows] = state
    return hashes


def to_uniform(bits: Array) -> Array:
    """A number from 0 to 1, from 64 random bits. A float holds the top 53."""
    return np.asarray((bits >> 11) * 2.0**-53)
