"""Escapes users' text for LaTeX, Markdown and CSV, so that no format takes it for markup or a formula."""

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
    "‡": r"$^\ddagger$",
    "§": r"$^\S$",
}
# In its default font encoding, pdfLaTeX can set ASCII, its letters with the usual accents, and a few more.
_TYPESET = re.compile("[ -~ßæøœłÆØŒŁ]|[A-Za-z][\u0300-\u0303\u0308]|[aAuU]\u030a|[cCsS]\u0327|[cCeEnNrRsSzZ]\u030c")
_MARKDOWN_MARKUP = re.compile(
    r"[\\`*\[\]<>|&~$]"
    # These start a heading or a list.
    r"|^[#+-](?=.)"
    # An underscore inside a word is not emphasis, and method names are full of them.
    r"|(?<![^\W_])_|_(?![^\W_])"
)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def latex(text: str) -> str:
    """Escapes text for LaTeX. A character that would stop pdfLaTeX is written as its code point."""
    return "".join(map(_latex_character, unicodedata.normalize("NFC", text)))


def _latex_character(character: str) -> str:
    if character in _LATEX:
        return _LATEX[character]
    letter_and_accent = unicodedata.normalize("NFD", character)
    if ord(character) < 0x180 and _TYPESET.fullmatch(letter_and_accent):
        return character
    return f"(U+{ord(character):04X})"


def markdown(text: str) -> str:
    """Puts a backslash before each character that Markdown would take for markup."""
    return _MARKDOWN_MARKUP.sub(r"\\\g<0>", text)


def as_csv_text(text: str) -> str:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def to_csv(table: pd.DataFrame) -> str:
    """Returns the table as CSV in which no cell can run as a formula."""
    escaped_columns = {}
    for name in table.select_dtypes(exclude=["number", "bool"]):
        formulas = [value for value in table[name].unique() if str(value).startswith(_FORMULA_STARTS)]
        if formulas:
            escaped_columns[name] = table[name].replace({value: as_csv_text(str(value)) for value in formulas})
    return table.assign(**escaped_columns).to_csv(index=False, lineterminator="\n")
