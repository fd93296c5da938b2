"""Hashes of ids that are the same in every format and on every machine. Polars' own change between its versions."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from evalflow.engine.terms import Array

_WORD_BYTES = 8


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
    return pl.map_batches(list(columns), _hash_rows, return_dtype=pl.UInt64, is_elementwise=True)


def _hash_rows(columns: Sequence[pl.Series]) -> pl.Series:
    state: Array = np.zeros(len(columns[0]), dtype=np.uint64)
    for column in columns:
        state = mix(_as_words(column) + state)
    return pl.Series(state)


def _as_words(column: pl.Series) -> Array:
    """A whole number stands for itself, also where a file holds it as text or as 7.0. Other text is hashed."""
    if not column.dtype.is_numeric():
        column = column.cast(pl.String)
    whole = column.cast(pl.Int64, strict=False)
    if column.dtype.is_numeric() and not column.dtype.is_integer():
        whole = whole.set((whole != column).fill_null(False), None)
    words = whole.fill_null(0).to_numpy(writable=True).view(np.uint64)
    if whole.has_nulls():
        is_text = whole.is_null()
        words[is_text.to_numpy()] = _hash_text(column.filter(is_text).cast(pl.String).fill_null(""))
    return words


def _hash_text(text: pl.Series) -> Array:
    lengths = text.str.len_bytes().to_numpy()
    hashes = lengths.astype(np.uint64)
    padded = (text + " " * _WORD_BYTES).cast(pl.Binary)
    unfinished = np.arange(len(text))
    for start in range(0, lengths.max(), _WORD_BYTES):
        if not (goes_on := lengths[unfinished] > start).all():
            unfinished = unfinished[goes_on]
            padded = padded.filter(goes_on)
        word = padded.bin.slice(start, _WORD_BYTES).bin.reinterpret(dtype=pl.UInt64).to_numpy()
        hashes[unfinished] = mix(hashes[unfinished] + word)
    return hashes


def to_uniform(bits: Array) -> Array:
    """A number from 0 to 1, from 64 random bits. A float holds the top 53."""
    return np.asarray((bits >> 11) * 2.0**-53)
