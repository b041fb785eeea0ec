"""Turns class names into sentences, and caches what a CLIP's text tower makes of them."""

import re
from collections.abc import Mapping, Sequence
from importlib.util import find_spec

from cil_bench.base.checksums import matches_checksum, write_checksum
from cil_bench.base.errors import InputError
from cil_bench.base.files import cache_folder, replacing
from cil_bench.base.hashing import digest
from cil_bench.base.wording import first_few
from cil_bench.plugin import TextHeadOptions

_WORDNET_ID = re.compile(r"n\d{8}")
# CUB-200 numbers its folders, as in 001.Black_footed_Albatross.
_LEADING_NUMBER = re.compile(r"^\d+[._](?=\D)")
_MOST_NAMES_SHOWN = 5


def cached_texts(backbone: str, head: TextHeadOptions, classes: Sequence[str], is_joined: bool) -> str:
    """Returns the cache entry with the embeddings of these classes' sentences. It is made if it is missing."""
    spoken = spoken_names(sorted(classes), head.names, is_joined)
    sentences = {name: [each.replace("{}", words) for each in head.templates] for name, words in spoken.items()}
    entry = f"weights/texts/{digest(backbone, sentences)}.pt"
    if not matches_checksum(cache_folder() / entry):
        if not find_spec("open_clip"):
            fix = 'In the checkout, run `pip install ".[clip]"`, or anywhere `pip install open_clip_torch`.'
            raise InputError(f"the {head.name} head needs open_clip for its text tower, and that is missing. {fix}")
        from cil_bench.networks.text_tower import save_texts

        with replacing(cache_folder() / entry) as scratch:
            save_texts(backbone, sentences, scratch)
        write_checksum(cache_folder() / entry)
    return entry


def spoken_names(classes: Sequence[str], given: Mapping[str, str], is_joined: bool = False) -> dict[str, str]:
    """Returns what the sentences call each class. It refuses names that the text tower could make nothing of."""
    # Joined data sets name their classes as in cifar10/cat.
    spoken = {name: given.get(name) or _words(name.partition("/")[2] if is_joined else name) for name in classes}

    codes = [name for name in classes if name not in given and _is_code(spoken[name])]
    if codes:
        problem = f"a text tower needs words, and these classes have codes: {first_few(codes, _MOST_NAMES_SHOWN)}."
        raise InputError(f"{problem} {_how_to_name(codes[0])}")
    # CLIP's tokenizer ignores case.
    first_with: dict[str, str] = {}
    for name, words in spoken.items():
        first = first_with.setdefault(words.lower(), name)
        if first != name:
            problem = f"the classes {first} and {name} are both called '{words}', so no text tells them apart."
            raise InputError(f"{problem} {_how_to_name(name)}")
    return spoken


def _words(name: str) -> str:
    if _WORDNET_ID.fullmatch(name):
        from cil_bench.networks.timm_backbone import imagenet_names

        return imagenet_names().get(name, name)
    return _LEADING_NUMBER.sub("", name).replace("_", " ")


def _is_code(words: str) -> bool:
    """Tells whether a name is a number, alone or after a prefix such as in n01443537, c07 or class 12."""
    return bool(re.fullmatch(r"(?i)(\w|class|label|id)?[\W\d]*\d[\W\d]*", words))


def _how_to_name(name: str) -> str:
    return f'Give words under the head\'s `names`, as in `options: {{text: {{names: {{"{name}": goldfish}}}}}}`.'
