"""YAML as people type it, read into plain data with the line of every key."""

import re
from typing import Any

import yaml

from cil_bench.errors import InputError

Key = tuple[str | int, ...]

MAX_CHARACTERS = 200_000
MAX_VALUES = 100_000
MAX_DEPTH = 30

# Names such as `no`, `001` and `1.10` must not turn into booleans and numbers.
_TEXT_KEYS = {"label", "name", "root", "extends", "weights", "method", "source", "note"}
_CORE = "tag:yaml.org,2002:"
_INTEGER = re.compile(r"[-+]?\d[\d_]*")
_FLOAT = re.compile(r"[-+]?(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d+)?")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NULLS = {"", "~", "null"}


def scalar(text: str, key: Key) -> Any:
    """The value of unquoted text. Unlike in YAML 1.1, `1e-3` is a number and `010` is ten."""
    if text.lower() in _NULLS:
        return None
    is_class_name = len(key) > 1 and key[-2] == "order"
    if is_class_name or (key and key[-1] in _TEXT_KEYS):
        return text
    if _INTEGER.fullmatch(text) and len(text) < 100:
        return int(text.replace("_", ""))
    if _FLOAT.fullmatch(text):
        return float(text.replace("_", ""))
    return _BOOLEANS.get(text.lower(), text)


def read_yaml(text: str, source: str, at: Key = ()) -> tuple[Any, dict[Key, int]]:
    """The value of `text`, which will stand at the key `at`, and the line of each key in it."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{source}: a spec can have at most {MAX_CHARACTERS:,} characters.")
    try:
        root = yaml.compose(text, yaml.SafeLoader)
        builder = _Builder(source)
        return (None if root is None else builder.value(root, at)), builder.lines
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{source}:{line}: not valid YAML: {error.problem}. {_syntax_advice(text, line)}") from None
    except yaml.YAMLError:
        raise InputError(f"{source}: holds characters that YAML forbids. Save it as UTF-8 text.") from None
    except RecursionError:
        raise InputError(f"{source}: values are nested more than {MAX_DEPTH} deep.") from None


def _syntax_advice(text: str, line: int) -> str:
    typed = "".join(text.splitlines()[line - 1 : line])
    if "\t" in typed:
        return "Use spaces, not tabs."
    if any("\N{NO-BREAK SPACE}" in earlier for earlier in text.splitlines()[:line]):
        return "There is a no-break space on or above this line. Retype it as a plain one."
    if "${" in typed:
        return 'Inside { } or [ ], put a value with ${…} in quotes: "${NAME}/folder".'
    return "Check the indentation, brackets and quotes here and on the line above."


class _Builder:
    def __init__(self, source: str) -> None:
        self.source = source
        self.lines: dict[Key, int] = {}
        self.values = 0

    def value(self, node: yaml.Node, key: Key) -> Any:
        self.values += 1
        if self.values > MAX_VALUES or len(key) > MAX_DEPTH:
            raise self._error(node, f"expands past the limit of {MAX_VALUES:,} values, {MAX_DEPTH} deep.")
        if not node.tag.startswith(_CORE) or "python" in node.tag:
            raise self._error(node, f"tags such as {node.tag} are not supported. Write a plain value.")
        self.lines.setdefault(key, node.start_mark.line + 1)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, key)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, (*key, index)) for index, item in enumerate(node.value)]
        assert isinstance(node, yaml.ScalarNode)
        return node.value if node.style else scalar(node.value, key)

    def _mapping(self, node: yaml.MappingNode, key: Key) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for name, child in node.value:
            if not isinstance(name, yaml.ScalarNode):
                raise self._error(name, "a key must be a name.")
            if name.value == "<<":
                for base in child.value if isinstance(child, yaml.SequenceNode) else [child]:
                    if not isinstance(base, yaml.MappingNode):
                        raise self._error(name, "<< merges mappings only.")
                    merged = self.value(base, key) | merged
            elif name.value in own:
                first = self.lines[(*key, name.value)]
                raise self._error(name, f"'{name.value}' is already set on line {first}. Keep one of the two.")
            else:
                self.lines[(*key, name.value)] = name.start_mark.line + 1
                own[name.value] = self.value(child, (*key, name.value))
        return merged | own

    def _error(self, node: yaml.Node, problem: str) -> InputError:
        return InputError(f"{self.source}:{node.start_mark.line + 1}: {problem}")
