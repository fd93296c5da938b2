"""Sorts rows by descending score, in memory. A score is sorted as its *key*: an integer that loses none of its bits."""

from collections.abc import Sequence

import numpy as np

from evalflow.engine.terms import Array

_KEY_BITS = 64
_ALL_BUT_THE_SIGN = np.iinfo(np.int64).max
# Floats sort a quarter faster than integers where the processor lacks AVX-512. The bits of a positive float are in the
# order of its value, and any integer of 62 bits above the smallest normal float's is a finite one.
_PACKED_BITS = 62
_SMALLEST_NORMAL = 1 << 52


def to_keys(scores: Array) -> Array:
    """Integers that ascend as the scores descend."""
    negated = np.subtract(0.0, scores, dtype=np.float64)  # 0.0 − x is never −0.0, so both zeros get one key
    return reverse_negatives(negated.view(np.int64))


def to_scores(keys: Array) -> Array:
    scores: Array = 0.0 - reverse_negatives(keys).view(np.float64)
    return scores


def reverse_negatives(bits: Array) -> Array:
    """Read as integers, positive floats are in order and negative ones in reverse. Flipping their bits mends that."""
    flipped: Array = bits >> (_KEY_BITS - 1)  # all ones for a negative, else all zeros
    flipped &= _ALL_BUT_THE_SIGN
    flipped ^= bits
    return flipped


def sort_by_key(columns: Sequence[Array]) -> list[Array]:
    """Sort columns by the first. Equal keys keep their order.

    Each key is packed with its row's number into one integer, since a plain sort is twice as fast as argsort.
    """
    keys = columns[0]
    if len(keys) < 2:
        return list(columns)
    if len(columns) == 1:
        return [np.sort(keys)]
    lowest = keys.min()
    key_bits = (int(keys.max()) - int(lowest)).bit_length()
    row_bits = (len(keys) - 1).bit_length()
    lost_bits = max(key_bits + row_bits - _PACKED_BITS, 0)  # the key's last bits make room for the row's number

    packed = (keys - lowest).view(np.uint64)
    packed >>= lost_bits
    packed <<= row_bits
    packed += np.arange(_SMALLEST_NORMAL, _SMALLEST_NORMAL + len(keys)).view(np.uint64)
    packed.view(np.float64).sort()
    packed &= (1 << row_bits) - 1
    order = packed.view(np.int64)

    keys = keys.take(order, mode="wrap")  # the quickest mode; no place is out of range
    if lost_bits and (keys[1:] < keys[:-1]).any():  # some keys differ in the lost bits alone
        mended = np.argsort(keys, kind="stable")  # quick, as they are nearly in order
        keys = keys.take(mended)
        order = order.take(mended)
    return [keys, *(column.take(order, mode="wrap") for column in columns[1:])]


def are_distinct(values: Array) -> bool:
    ordered = np.sort(values)
    return bool((ordered[1:] != ordered[:-1]).all())


def starts_of_groups(*keys: Array) -> Array:
    """The first position, and those at which any key changes."""
    is_start = np.zeros(len(keys[0]), dtype=bool)
    is_start[:1] = True
    for key in keys:
        is_start[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(is_start)
