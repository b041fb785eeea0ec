"""Gives a class's name one spelling, wherever it was written, and refuses names that only look different."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from fractions import Fraction

from cil_bench.base.errors import InputError, listed

# Beside Unicode's format and control characters, these draw nothing: a joiner, fillers and variation selectors.
_UNSEEN = re.compile("[\u034f\u115f\u1160\u2800\u3164\uffa0\ufe00-\ufe0f]")
# Cyrillic and Greek letters, quotation marks and dashes, under the ASCII character that they look like.
_TWINS = {
    "a": "\u0430\u0410\u0391",
    "b": "\u0412\u0392",
    "c": "\u0441\u0421",
    "e": "\u0435\u0415\u0395",
    "h": "\u041d\u0397",
    "i": "\u0456\u0406\u0399",
    "j": "\u0458\u0408",
    "k": "\u041a\u039a",
    "m": "\u041c\u039c",
    "n": "\u039d",
    "o": "\u043e\u041e\u03bf\u039f",
    "p": "\u0440\u0420\u03a1",
    "s": "\u0455\u0405",
    "t": "\u0422\u03a4",
    "x": "\u0445\u0425\u03a7",
    "y": "\u0443\u03a5",
    "z": "\u0396",
    "'": "\u2018\u2019\u02bc\u00b4`",
    '"': "\u201c\u201d",
    "-": "\u2010\u2011\u2012\u2013\u2014\u2212",
}
_AS_ASCII = {ord(twin): plain for plain, twins in _TWINS.items() for twin in twins}
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]\d{1,3})?")
_MAX_NUMBER_LENGTH = 19
_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d_])[-_ ]+(?=[^\W_])|(?<=\d)[-_ ]+(?=[^\W\d_])")
# With this many pairs such as a and A, the classes are the letters of an alphabet, as in EMNIST.
_ALPHABET_PAIRS = 10


def composed(name: str) -> str:
    """Joins each accent to its letter. macOS may store them apart, where a keyboard gives them as one."""
    return unicodedata.normalize("NFC", name)


def as_printed(name: str) -> str:
    """Removes from a name what no reader can see: invisible characters, and the kind and number of its spaces."""
    spaced = re.sub(r"\s", " ", _UNSEEN.sub("", name))
    seen = "".join(character for character in spaced if unicodedata.category(character) not in ("Cf", "Cc"))
    return composed(" ".join(seen.split()))


def likenesses(name: str) -> tuple[str, str]:
    """Returns two simplified forms of a name. Two names that agree in either form may well be one class.

    Only the second form replaces Cyrillic and Greek letters by the Latin ones that they look like.
    """
    printed = as_printed(name)
    return _loosely(printed), _loosely(printed.translate(_AS_ASCII))


def class_names(labels: Iterable[str], place: object) -> dict[str, str]:
    """Gives each label its class's name. Labels that print alike are one class, and others too alike are refused."""
    names: dict[str, str] = {}
    for printed, spellings in _grouped(set(labels), as_printed).items():
        # A class with a single spelling keeps it, since its name seeds its splits.
        name = printed if printed in spellings else spellings[0]
        names |= dict.fromkeys(spellings, name)
    _refuse_look_alikes(set(names.values()), place)
    return names


def as_number(name: str) -> Fraction | None:
    """Returns the value of a name such as 1, 01, 1.0 or 1.0E+00, or None if the name is no number."""
    is_number = len(name) <= _MAX_NUMBER_LENGTH and _NUMBER.fullmatch(name)
    return Fraction(name.replace(",", ".")) if is_number else None


def spelled_out(name: str) -> str:
    """Quotes a name for a message, with escapes beside it if it is not ASCII, so that spellings can be told apart."""
    return repr(name) if repr(name) == ascii(name) else f"{name!r} ({name!a})"


def _refuse_look_alikes(names: set[str], place: object) -> None:
    """Raises InputError if any names share a likeness. `place` says in the message where they were found."""
    groups = [*_grouped(names, lambda name: likenesses(name)[0]).values()]
    groups += _grouped(names, lambda name: likenesses(name)[1]).values()
    clashes = sorted({tuple(group) for group in groups if len(group) > 1})
    letters = [group for group in clashes if all(len(name) == 1 for name in group)]
    if len(letters) >= _ALPHABET_PAIRS:
        clashes = [group for group in clashes if group not in letters]
    if clashes:
        lines = listed("  " + " and ".join(map(spelled_out, group)) for group in clashes)
        fix = "Spell them alike if they are one class, and otherwise rename one"
        raise InputError(f"{place} has classes whose names look alike. {fix}:\n{lines}")


def _loosely(printed: str) -> str:
    """Removes from a name its case, the marks between its words, and the way that a number is written."""
    folded = unicodedata.normalize("NFKC", printed).casefold()
    number = as_number(folded)
    return _BETWEEN_WORDS.sub("", folded) if number is None else f"the number {number}"


def _grouped(names: set[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in sorted(names):
        groups[key(name)].append(name)
    return groups
