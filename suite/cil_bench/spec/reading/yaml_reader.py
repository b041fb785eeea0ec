"""YAML as people type it, read into plain data with the line of every key, and written so that it reads back."""

import re
from typing import Any

import yaml

from cil_bench.base.errors import InputError

Key = tuple[str | int, ...]

MAX_CHARACTERS = 200_000
MAX_VALUES = 100_000
MAX_DEPTH = 30

# Names such as `no`, `001` and `1.10` must not turn into booleans and numbers.
_TEXT_KEYS = {"label", "name", "root", "extends", "weights", "method", "source", "note", "tuned", "use", "storage"}
_LISTS_OF_TEXT = {"order", "frozen", "plugins", "use", "without"}
_CORE = "tag:yaml.org,2002:"
_INTEGER = re.compile(r"[-+]?\d[\d_]*")
_FLOAT = re.compile(r"[-+]?(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d+)?")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NULLS = {"", "~", "null"}


def scalar(text: str, key: Key) -> Any:
    """The value of unquoted text. Unlike in YAML 1.1, `1e-3` is a number and `010` is ten."""
    # Null restores a key's default. An entry of a list has none, so a class may be called `null`.
    if text.lower() in _NULLS and not (text and _is_listed_text(_destination(key))):
        return None
    if takes_text(key):
        return text
    if _INTEGER.fullmatch(text) and len(text) < 100:
        return int(text.replace("_", ""))
    if _FLOAT.fullmatch(text):
        return float(text.replace("_", ""))
    return _BOOLEANS.get(text.lower(), text)


def takes_text(key: Key) -> bool:
    """Whether the value written at `key` is text, whatever it looks like."""
    destination = _destination(key)
    return _is_listed_text(destination) or (bool(destination) and destination[-1] in _TEXT_KEYS)


def _is_listed_text(key: Key) -> bool:
    return len(key) > 1 and key[-2] in _LISTS_OF_TEXT and isinstance(key[-1], int)


def _destination(key: Key) -> Key:
    """The key that a value is meant for, if it stands in a matrix, a search space or a published figure's `where`."""
    match key:
        case ("matrix", str(axis), int(), *inside) | ("published", "figures", int(), "where", str(axis), *inside):
            return _destination((*_steps(axis), *inside))
        case ("methods", int(), "search", *in_space):
            return _searched_option(in_space)
        case ("search", str(option), *inside) if "." in option:
            # A recipe's space. The keys of a spec's `search` have no dots.
            return _searched_option([option, *inside])
    return key


def _searched_option(in_space: list[str | int]) -> Key:
    """Takes out the place among the option's choices: (backbone.frozen, choice, 2, 0) is (backbone, frozen, 0)."""
    for depth, step in enumerate(in_space):
        if isinstance(step, int):
            names = [name for name in in_space[:depth] if name not in ("choice", "grid")]
            return (*_steps(".".join(map(str, names))), *in_space[depth + 1 :])
    return ()


def _steps(dotted: str) -> Key:
    return tuple(int(step) if step.isdecimal() else step for step in dotted.strip().split("."))


def yaml_text(values: Any, **layout: Any) -> str:
    """YAML that `read_yaml` reads as `values`. `layout` goes to PyYAML."""
    return yaml.dump(values, Dumper=_Dumper, sort_keys=False, allow_unicode=True, **layout)


class _Dumper(yaml.SafeDumper):
    def quote_lookalikes(self, text: str) -> yaml.ScalarNode:
        """PyYAML leaves text such as `1e3` and `08` bare, because it is no number in YAML 1.1."""
        return self.represent_scalar(f"{_CORE}str", text, style=None if scalar(text, ()) == text else "'")


_Dumper.add_representer(str, _Dumper.quote_lookalikes)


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
