"""Turns a config or a data file, as people save them, into text."""

import codecs
import re

# UTF-32's mark begins with UTF-16's, so it comes first.
_ENCODING_OF_MARK = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
# Windows-1252 gives a letter to nearly every byte, so it would also read damaged UTF-8 (MÃ¼nchen) and other alphabets
# (Ëèçà). Western text has neither UTF-8's accents and punctuation, nor four varied letters in a row beyond ASCII.
_NOT_WESTERN = re.compile(rb"[\xc2\xc3][\x80-\xbf]|\xe2\x80[\x80-\xbf]|([\x80-\xff])(?!\1{3})[^\0-\x7f\x85\xa0]{3}")


def decode(content: bytes) -> str:
    """By its byte-order mark, or else as UTF-8 or Windows-1252. Raises UnicodeError rather than change a character."""
    for mark, encoding in _ENCODING_OF_MARK.items():
        if content.startswith(mark):
            return content.decode(encoding)
    try:
        return content.decode()
    except UnicodeError:
        if _NOT_WESTERN.search(content):
            raise
        return content.decode("windows-1252")
