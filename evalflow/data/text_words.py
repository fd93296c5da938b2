"""Text as 64-bit words, which NumPy hashes, moves and compares many times faster than strings."""

from functools import cached_property

import numpy as np
import polars as pl

from evalflow.engine.terms import Array

WORD_BYTES = 8
BLOCK_BYTES = 64  # so many bytes of each cell are taken at once
# For each length, a block in which that many bytes are all ones.
_MASKS = (np.tri(BLOCK_BYTES + 1, BLOCK_BYTES, -1, dtype=np.uint8) * np.uint8(0xFF)).view(np.uint64)


class TextWords:
    """A column of text, in which a null counts as empty."""

    def __init__(self, text: pl.Series) -> None:
        text = text.fill_null("") if text.has_nulls() else text
        self.lengths: Array = text.str.len_bytes().to_numpy()
        self.longest = int(self.lengths.max(initial=0))
        self._text = text

    @cached_property
    def first_block(self) -> Array:
        width = self.longest
        if 0 < width <= BLOCK_BYTES and width % WORD_BYTES == 0 and self.lengths.min() == width:
            words = self._text.cast(pl.Binary).bin.reinterpret(dtype=pl.Array(pl.UInt64, width // WORD_BYTES))
            return np.ascontiguousarray(words.to_numpy().T)
        return self.block(0, slice(None))

    def block(self, offset: int, rows: Array | slice) -> Array:
        """By word and row, the block that starts at this offset. Past a cell's end, the bytes are 0."""
        content, starts = self._end_to_end
        lengths = np.minimum(self.lengths[rows] - offset, BLOCK_BYTES)
        width = max(-(-min(self.longest - offset, BLOCK_BYTES) // WORD_BYTES), 1)
        # A window opens at every byte, so that one gather takes the block of each cell.
        windows = np.ndarray(len(content) - BLOCK_BYTES + 1, f"V{width * WORD_BYTES}", content, strides=(1,))
        words = windows[starts[rows] + offset].view(np.uint64).reshape(-1, width)
        words &= _MASKS[:, :width].take(lengths, axis=0)
        return np.ascontiguousarray(words.T)

    @cached_property
    def _end_to_end(self) -> tuple[bytes, Array]:
        """The bytes of all cells with room for one more block, and where each cell starts."""
        content = self._text.str.join("").cast(pl.Binary).item() + bytes(BLOCK_BYTES)
        return content, np.cumsum(self.lengths, dtype=np.int64) - self.lengths


def past_the_end(bytes_left: Array) -> Array:
    """Words with ones in the bytes that come after so many."""
    return ~_MASKS[:, 0].take(bytes_left, mode="clip")
