"""BibTeX entries: from files in which a comment says what each is cited for, and from a recipe's `citation`."""

import re
import unicodedata
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path

from cil_bench.base.errors import InputError

FILE_NAME = "references.bib"
_MARK = re.compile(r"^[ \t]*%+[ \t]*for:(.*)$", re.MULTILINE | re.IGNORECASE)
_USUAL_CITATION = re.compile(r"(?P<author>[^,]+), (?P<title>[^,]+), (?:(?P<note>[^,]+) )?(?P<year>(?:19|20)\d\d)\.?")
_LATEX = {character: f"\\{character}" for character in "&%$#_"} | {
    "\\": r"\textbackslash{}",
    "{": r"\textbraceleft{}",
    "}": r"\textbraceright{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
}


class References:
    def __init__(self, files: list[Path]) -> None:
        self._patterns: dict[str, list[str]] = defaultdict(list)
        for file in filter(Path.is_file, files):
            try:
                _, *pieces = _MARK.split(file.read_text(encoding="utf-8-sig"))
            except UnicodeDecodeError:
                raise InputError(f"{file} is not UTF-8. Save it as that.") from None
            for patterns, entry in zip(pieces[::2], pieces[1::2], strict=True):
                self._patterns[entry.strip()] += patterns.replace(",", " ").lower().split()

    def of(self, name: str) -> list[str]:
        return [entry for entry, patterns in self._patterns.items() if any(fnmatchcase(name, p) for p in patterns)]


def entry_from_text(name: str, citation: str) -> str:
    """`Aljundi et al., Memory Aware Synapses, ECCV 2018` is taken apart. Any other text is kept whole, as a note."""
    if citation.lstrip().startswith("@"):
        return citation.strip()
    citation = " ".join(citation.split())
    found = _USUAL_CITATION.fullmatch(citation)
    fields = found.groupdict() if found else {"key": name, "note": citation}
    fields = {field: "".join(_LATEX.get(letter, letter) for letter in text) for field, text in fields.items() if text}
    if found:
        fields |= {"author": re.sub(r" et al\.?$", " and others", fields["author"]), "title": f"{{{fields['title']}}}"}
    key = re.sub(r"[^\w-]", "", unicodedata.normalize("NFKD", name), flags=re.ASCII) + fields.get("year", "")
    return "\n".join(
        [f"@misc{{{key or 'recipe'},", *(f"  {field} = {{{text}}}," for field, text in fields.items()), "}"]
    )
