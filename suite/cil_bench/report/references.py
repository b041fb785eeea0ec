"""Reads BibTeX entries from `references.bib` files, and makes them from a recipe's `citation`."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from cil_bench.base.errors import InputError
from cil_bench.spec.catalogue import Catalogue

FILE_NAME = "references.bib"
_KEY = re.compile(r"@\w+\s*[{(]\s*([^,\s{}\\%]+)\s*,")
_FOR_COMMENT = re.compile(r"^[ \t]*%+[ \t]*for:(.*)$", re.MULTILINE | re.IGNORECASE)
_NAME = r"[A-Z][^\s,]*(?: [A-Z][^\s,]*){0,2}"
# A list of names counts only before a title and a venue, or "Smith, Divide and Conquer, CVPR, 2020" would be one.
_AUTHORS = rf"(?:{_NAME}, )+(?:{_NAME} )?and {_NAME}(?=, [^,]+, [^,]+ \d{{4}})|[^,]+"
_USUAL_CITATION = re.compile(
    rf"(?P<author>{_AUTHORS}), (?P<title>[^,]+), (?:(?P<note>[^,]+) )?(?P<year>(?:19|20)\d\d)\.?"
)
_LATEX_ESCAPES = {character: f"\\{character}" for character in "&%$#_"} | {
    "\\": r"\textbackslash{}",
    "{": r"\textbraceleft{}",
    "}": r"\textbraceright{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
}


class References:
    """The entries of the .bib files beside a catalogue's recipes, and in `more_folders`.

    A comment above each entry, as in `% for: icarl, backbone:resnet*`, names its uses.
    """

    def __init__(self, catalogue: Catalogue, more_folders: Sequence[Path] = ()) -> None:
        self._catalogue = catalogue
        folders = dict.fromkeys([*more_folders, *(file.parent for file in catalogue.recipes.values())])
        files = [folder / FILE_NAME for folder in folders]
        self._patterns_by_entry: dict[str, list[str]] = defaultdict(list)
        for file in filter(Path.is_file, files):
            try:
                text = file.read_text(encoding="utf-8-sig")
            except UnicodeDecodeError:
                raise InputError(f"{file} is not UTF-8. Save it as that.") from None
            # After the preamble, a comment's patterns alternate with the entry below it.
            _preamble, *pieces = _FOR_COMMENT.split(text)
            for patterns, entry in zip(pieces[::2], pieces[1::2], strict=True):
                self._patterns_by_entry[entry.strip()] += patterns.replace(",", " ").lower().split()

    def of(self, name: str) -> list[str]:
        """Returns the entries that have a pattern that matches `name`."""
        entries = []
        for entry, patterns in self._patterns_by_entry.items():
            if any(fnmatchcase(name, pattern) for pattern in patterns):
                entries.append(entry)
        return entries

    def of_recipe(self, name: str) -> list[str]:
        """Returns the entries that name a recipe.

        One that extends another inherits its citation, and so gets its entries. Otherwise one is made of its citation.
        """
        entries = self.of(name)
        citation = self._catalogue.recipe(name).citation
        if entries or not citation.strip():
            return entries
        inherited = []
        for other in self._catalogue.recipes:
            entries = self.of(other)
            if entries and self._catalogue.recipe(other).citation == citation:
                inherited.append(entries)
        if inherited:
            # A recipe with further entries cites them for additions of its own.
            return min(inherited, key=len)
        return [entry_from_text(name, citation)]

    def keys_of_recipes(self, names: Sequence[str]) -> list[str]:
        """Returns the keys by which LaTeX cites these recipes' entries."""
        entries = [entry for name in names for entry in self.of_recipe(name)]
        return list(dict.fromkeys(key for entry in entries for key in _KEY.findall(entry)))


def entry_from_text(name: str, citation: str) -> str:
    """Returns a BibTeX entry for the citation of the recipe `name`.

    `Aljundi et al., Memory Aware Synapses, ECCV 2018` is taken apart into fields. A BibTeX entry is returned as it is,
    and any other text is kept whole, as a note.
    """
    if citation.lstrip().startswith("@"):
        return citation.strip()
    citation = " ".join(citation.split())
    if usual := _USUAL_CITATION.fullmatch(citation):
        fields = _escaped(usual.groupdict())
        fields["author"] = re.sub(r" et al\.?$", " and others", fields["author"])
        fields["author"] = re.sub(r", (?:and )?", " and ", fields["author"])
        # A second pair of braces keeps the title's capitals.
        fields["title"] = "{" + fields["title"] + "}"
    else:
        fields = _escaped({"key": name, "note": citation})
    ascii_name = re.sub(r"[^\w-]", "", unicodedata.normalize("NFKD", name), flags=re.ASCII)
    key = ascii_name + fields.get("year", "")
    if not key:
        key = "recipe"
    lines = [f"  {field} = {{{text}}}," for field, text in fields.items()]
    return "\n".join([f"@misc{{{key},", *lines, "}"])


def _escaped(fields: dict[str, str]) -> dict[str, str]:
    """Returns the fields that are not empty, with LaTeX's special characters escaped."""
    escapes = str.maketrans(_LATEX_ESCAPES)
    return {field: text.translate(escapes) for field, text in fields.items() if text}
