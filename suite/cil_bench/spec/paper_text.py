"""The kinds of text that a spec puts into tables."""

import re
import unicodedata
from typing import Annotated

from pydantic import AfterValidator

MAX_NAME = 100
_MAX_LATEX = 300


def _has_control_character(text: str) -> bool:
    return any(unicodedata.category(letter) == "Cc" for letter in text)


def _one_line(text: str) -> str:
    if not text.strip() or len(text) > MAX_NAME or _has_control_character(text):
        raise ValueError(f"must be one line of 1 to {MAX_NAME} characters.")
    return text


def _fits_a_latex_cell(text: str) -> str:
    """Refuses the slips that would break the whole table, with an error from LaTeX that points elsewhere."""
    if _has_control_character(text):
        raise ValueError(r"must be one line in single quotes. In double quotes, YAML reads the \a of \alpha as a code.")
    if not text.strip() or len(text) > _MAX_LATEX:
        raise ValueError(f"must have 1 to {_MAX_LATEX} characters.")
    # A character after a backslash has no special meaning.
    bare = re.sub(r"\\[^\\]", "", text)
    if special := re.search(r"[&%#\\]", bare):
        fix = "Write each one once, in single quotes." if special[0] == "\\" else f"Write \\{special[0]}."
        raise ValueError(f"has a {special[0]} that would break the table. {fix}")
    if bare.count("{") != bare.count("}") or bare.count("$") % 2:
        raise ValueError("has a brace or a $ without its partner.")
    return text


def _citation_key(text: str) -> str:
    if not re.fullmatch(r"[\w:./+-]+", text):
        raise ValueError("must be one BibTeX key, such as li2017learning.")
    return text


Name = Annotated[str, AfterValidator(_one_line)]
Latex = Annotated[str, AfterValidator(_fits_a_latex_cell)]
"""It goes into table.tex as it is. All other text is escaped."""
CitationKey = Annotated[str, AfterValidator(_citation_key)]
