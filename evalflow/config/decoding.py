"""Turns a config or a data file, as people save them, into text."""


def decode(content: bytes) -> str:
    """UTF-8, UTF-16 with a BOM, or Windows-1252. Raises UnicodeError rather than lose a character."""
    if content.isascii():  # spares the import, which is a seventh of a small run
        return content.decode()
    from bs4 import UnicodeDammit

    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    if decoded.unicode_markup is None or decoded.contains_replacement_characters:
        raise UnicodeError
    return decoded.unicode_markup
