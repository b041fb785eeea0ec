"""Finds the user's own modules that a plug-in imports, also inside functions, without importing them."""

import ast
import sysconfig
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

_PACKAGES = ("cil_bench", "cil_methods", "cil_leaderboard")


def is_users(file: Path) -> bool:
    """False for a file of Python, of an installed library or of this project."""
    is_installed = {"site-packages", "dist-packages"} & {*file.parts}
    return not is_installed and not any(file.is_relative_to(folder) for folder in _not_users())


def own_files(plugin: Path) -> dict[str, Path]:
    """By their paths within a folder from which they could be imported."""
    files = sorted(plugin.rglob("*.py")) if plugin.is_dir() else [plugin]
    return {file.relative_to(plugin.parent).as_posix(): file for file in files}


def code_files(plugin: Path, modules: Iterable[str] = ()) -> dict[str, Path]:
    """`own_files`, and then what they and `modules` lead to."""
    own = own_files(plugin)
    found = dict(own)
    waiting = [*modules, *(module for name in own for module in _imports(name, own[name]))]
    while waiting:
        for name, file in _sources(waiting.pop()):
            if name not in found:
                found[name] = file
                waiting += _imports(name, file)
    return own | dict(sorted(found.items()))


def classes_reading(attribute: str, file: Path) -> Iterator[str]:
    """The names of the file's classes whose code reads an attribute of this name."""
    for node in _syntax_nodes(file):
        if isinstance(node, ast.ClassDef):
            attributes = {inner.attr for inner in ast.walk(node) if isinstance(inner, ast.Attribute)}
            if attribute in attributes:
                yield node.name


def _syntax_nodes(file: Path) -> Iterable[ast.AST]:
    try:
        return ast.walk(ast.parse(file.read_bytes()))
    except (SyntaxError, ValueError):
        # Importing the file will name the fault.
        return ()


def _imports(name: str, file: Path) -> Iterator[str]:
    package = name.rpartition("/")[0].replace("/", ".")
    for node in _syntax_nodes(file):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= (package.count(".") + 1) * bool(package):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def _sources(module: str) -> Iterator[tuple[str, Path]]:
    """The files that importing it would run, while they are the user's. Its last name need not be a module's."""
    names = module.split(".")
    try:
        spec: ModuleSpec | None = find_spec(names[0])
    except (ImportError, ValueError):
        return
    for depth in range(1, len(names) + 1):
        if spec is None or (spec.has_location and not is_users(file := Path(spec.origin or "").resolve())):
            return
        inside = list(spec.submodule_search_locations or ())
        if spec.has_location and file.suffix == ".py":
            yield "/".join(names[:depth]) + ("/__init__.py" if inside else ".py"), file
        spec = PathFinder.find_spec(names[depth], inside) if depth < len(names) and inside else None


@cache
def _not_users() -> list[Path]:
    ours = [Path(spec.origin).parent for name in _PACKAGES if (spec := find_spec(name)) and spec.origin]
    system = map(Path, [sysconfig.get_path("stdlib"), "/dev", "/etc", "/proc", "/sys"])
    return [folder.resolve() for folder in [*ours, *system]]
