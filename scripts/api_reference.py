"""Writes docs/api.md from the public names' signatures and docstrings, so that it can be read in a checkout."""

import ast
import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from typing import Any

import cil_bench
import cil_bench.api
import cil_bench.plugin

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
HEAD = """\
# API reference

<!-- Written by scripts/manual from the docstrings. -->

```python
import cil_bench

found = cil_bench.run("quickstart", "runs/quickstart")
print(found.leaderboard[["method", "final_acc"]])
```

A program that uses the names on this page keeps working in later releases, and everything else is internal.
`cil_bench` runs studies, `cil_bench.plugin` declares plug-ins without torch, and `cil_bench.api` is for the code that
trains. `help()` also shows their types.
"""
_SECTION = re.compile(r"^(Args|Attributes|Raises|Returns|Yields):\n((?:    .*\n?)+)", re.MULTILINE)


def _as_list(section: re.Match[str]) -> str:
    """Turns a docstring's indented section, such as `Args:`, into a Markdown list."""
    entries = [" ".join(entry.split()) for entry in re.split(r"\n(?=    \S)", section[2])]
    items = (re.sub(r"^(\w+):", r"`\1`:", entry) for entry in entries)
    return f"{section[1]}:\n\n" + "".join(f"- {item}\n" for item in items)


def _text(value: Any) -> str:
    return _SECTION.sub(_as_list, inspect.getdoc(value) or "").strip()


def _called(name: str, function: Any) -> str:
    signature = inspect.signature(function)
    plain = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name not in ("self", "cls")
    ]
    return f"{name}{inspect.Signature(plain)}"


def _members(kind: type) -> Iterator[str]:
    """Yields a paragraph for each public method and property that the project defines on a class or its bases."""
    own = [base for base in kind.__mro__ if base.__module__.startswith("cil_bench")]
    for name in dict.fromkeys(name for base in own for name in vars(base)):
        member = getattr(kind, name, None)
        if name.startswith(("_", "model_")):
            continue
        if isinstance(member, property | cached_property):
            yield f"**`{kind.__name__}.{name}`** {_text(member)}"
        elif inspect.isroutine(member):
            yield f"**`{kind.__name__}.{_called(name, member)}`** {_text(member)}"


def _text_after_assignment(module: ModuleType, name: str) -> str:
    """Returns a constant's docstring, which Python keeps only in the source."""
    for statement, following in pairwise(ast.parse(inspect.getsource(module)).body):
        if ast.unparse(statement).startswith((f"{name} =", f"{name}:")):
            return inspect.cleandoc(ast.literal_eval(ast.unparse(following)))
    raise LookupError(f"{module.__name__} does not assign {name}.")


def _entry(module: ModuleType, name: str) -> Iterator[str]:
    value = getattr(module, name)
    yield f"### `{name}`"
    if inspect.isfunction(value):
        yield f"`{_called(name, value)}`"
        yield _text(value)
    elif inspect.isclass(value):
        yield _text(value)
        yield from _members(value)
    else:
        yield f"`{value!r}`"
        yield _text_after_assignment(module, name)


def page() -> str:
    paragraphs = [HEAD]
    for module in (cil_bench, cil_bench.plugin, cil_bench.api):
        paragraphs.append(f"## `{module.__name__}`")
        for name in module.__all__:
            paragraphs += _entry(module, name)
    return "\n\n".join(paragraph.strip() for paragraph in paragraphs) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
