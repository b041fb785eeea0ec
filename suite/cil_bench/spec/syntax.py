"""Reads Python source as a syntax tree, and hashes what it does rather than how it is written."""

import ast
import hashlib
from functools import lru_cache

from cil_bench.base.hashing import digest

# These fields tell how something was spelt, or repeat what its place in the tree already says.
_FIELDS_WITHOUT_EFFECT = {"kind", "type_comment", "type_ignores", "ctx"}


@lru_cache(256)
def syntax_nodes(source: bytes) -> list[ast.AST]:
    """Returns every node of the source's tree, or none if it does not parse. Importing it will then name the fault."""
    try:
        return list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return []


def called_name(call: ast.Call) -> str:
    """Returns `load` for both `load(...)` and `np.load(...)`."""
    if isinstance(call.func, ast.Attribute):
        return call.func.attr
    return call.func.id if isinstance(call.func, ast.Name) else ""


def text_of(node: ast.AST) -> str | None:
    """Returns the value of a string literal, and `None` for any other node."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    return None


@lru_cache(256)
def syntax_hash(source: bytes) -> str:
    """Returns a hash that ignores comments, docstrings and layout, and is the same in every version of Python."""
    # Docstrings are data to code that reads them.
    keeps_docstrings = b"__doc__" in source or b"getdoc" in source
    try:
        return digest(_plain_data(ast.parse(source), keeps_docstrings))
    except (SyntaxError, ValueError, RecursionError):
        return hashlib.sha256(source).hexdigest()


def _plain_data(value: object, keeps_docstrings: bool) -> object:
    """Turns a tree into lists and dicts. `ast.dump` would not do, as its text changes with Python's version."""
    if isinstance(value, list):
        return [_plain_data(item, keeps_docstrings) for item in value if _has_effect(item, keeps_docstrings)]
    if not isinstance(value, ast.AST):
        return ascii(value)
    fields = dict(ast.iter_fields(value))
    if isinstance(value, ast.JoinedStr):
        # Some versions of Python put empty strings among the pieces of an f-string.
        fields["values"] = [piece for piece in value.values if text_of(piece) != ""]
    if isinstance(value, ast.Call) and called_name(value) == "Plugin":
        # The files that these list are hashed themselves, so listing one that already counts trains nothing again.
        fields["keywords"] = [keyword for keyword in value.keywords if keyword.arg not in ("inputs", "ignored")]
    plain_fields = {}
    for name, field in fields.items():
        plain = _plain_data(field, keeps_docstrings)
        # A field that a later Python adds is empty in code that does not use the new syntax.
        is_empty = field is None or plain == []
        if not is_empty and name not in _FIELDS_WITHOUT_EFFECT:
            plain_fields[name] = plain
    return [type(value).__name__, plain_fields]


def _has_effect(node: object, keeps_docstrings: bool) -> bool:
    if isinstance(node, ast.Expr) and text_of(node.value) is not None:
        return keeps_docstrings
    # A docstring may take the place of a `pass`.
    return not isinstance(node, ast.Pass)
