"""One spelling for a class's name, wherever it was written."""

import unicodedata


def composed(name: str) -> str:
    """macOS may store an accent apart from its letter, where a keyboard gives them as one."""
    return unicodedata.normalize("NFC", name)
