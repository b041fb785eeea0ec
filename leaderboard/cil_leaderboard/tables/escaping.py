"""Keeps users' text as text in each format."""

import re
import unicodedata

import pandas as pd

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "≤": r"$\leq$",
    "–": "--",
    "…": r"\dots{}",
    "†": r"$^\dagger$",
}
# What pdfLaTeX can set in its default font encoding: ASCII, its letters with the usual accents, and a few more.
_TYPESET = re.compile("[ -~ßæøœłÆØŒŁ]|[A-Za-z][\u0300-\u0303\u0308]|[aAuU]\u030a|[cCsS]\u0327|[cCeEnNrRsSzZ]\u030c")


def latex(text: str) -> str:
    """A character that would stop pdfLaTeX is written as its code point."""
    return "".join(map(_latex_character, unicodedata.normalize("NFC", text)))


def _latex_character(character: str) -> str:
    if character in _LATEX:
        return _LATEX[character]
    can_be_set = ord(character) < 0x180 and _TYPESET.fullmatch(unicodedata.normalize("NFD", character))
    return character if can_be_set else f"(U+{ord(character):04X})"


def markdown(text: str) -> str:
    # An underscore inside a word is not emphasis, and method names are full of them.
    return re.sub(r"[\\`*\[\]<>|&~$]|^[#+-](?=.)|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def as_csv_text(text: str) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return f"'{text}" if text.startswith(tuple("=+-@\t\r")) else text


def to_csv(table: pd.DataFrame) -> str:
    guarded = {
        name: table[name].replace(risky)
        for name in table.select_dtypes(exclude=["number", "bool"])
        if (risky := {text: safe for text in table[name].unique() if (safe := as_csv_text(str(text))) != str(text)})
    }
    return table.assign(**guarded).to_csv(index=False, lineterminator="\n")
