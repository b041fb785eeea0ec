"""Every head, part and recipe on offer: from installed packages, and from the files that a spec names."""

import hashlib
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module, invalidate_caches
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from cil_bench.errors import InputError
from cil_bench.identity import digest
from cil_bench.plugin import HeadOptions, Options, PartOptions, Plugin
from cil_bench.spec.checking import checked
from cil_bench.spec.document import load_document
from cil_bench.spec.schema import Recipe


@dataclass
class Catalogue:
    heads: dict[str, type[HeadOptions]] = field(default_factory=dict)
    parts: dict[str, type[PartOptions]] = field(default_factory=dict)
    recipes: dict[str, Path] = field(default_factory=dict)
    _code_digests: dict[str, str] = field(default_factory=dict)

    @classmethod
    def installed(cls) -> "Catalogue":
        catalogue = cls()
        for plugin in _installed_plugins():
            catalogue.add(plugin)
        return catalogue

    def add(self, plugin: Plugin, code_digest: str = "") -> None:
        for head in plugin.heads:
            self._register(self.heads, head, code_digest)
        for part in plugin.parts:
            self._register(self.parts, part, code_digest)
        for path in sorted(plugin.recipes.glob("*.yaml")) if plugin.recipes else ():
            if self.recipes.setdefault(path.stem.lower(), path) != path:
                raise InputError(f"there is already a recipe named '{path.stem}'. Rename {path}.")

    def add_file(self, path: Path) -> None:
        """Adds the `plugin` of a user's Python file or package. Editing its code makes its results stale."""
        if not (path / "__init__.py" if path.is_dir() else path).is_file():
            raise InputError(f"there is no Python file or package at {path}.")
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        invalidate_caches()
        try:
            module = import_module(path.stem)
        except Exception as error:
            raise InputError(f"importing {path} failed: {type(error).__name__}: {error}") from None
        if not Path(module.__file__ or "").resolve().is_relative_to(path):
            raise InputError(f"another module is already named '{path.stem}'. Rename {path}.")
        if not isinstance(plugin := getattr(module, "plugin", None), Plugin):
            raise InputError(f"{path} must define `plugin = cil_bench.plugin.Plugin(...)`.")
        self.add(plugin, digest([hashlib.sha256(file.read_bytes()).hexdigest() for file in python_files(path)]))

    def recipe(self, name: str) -> Recipe:
        return _read_recipe(self.recipes[name])

    def version(self, options: Options) -> str:
        return "+".join(filter(None, [str(options.version), self._code_digests[options.name]]))

    def _register(self, table: dict[str, Any], options: type[Options], code_digest: str) -> None:
        if not hasattr(options, "name") or not hasattr(options, "implementation"):
            raise InputError(f"{options.__name__} must set the class variables `name` and `implementation`.")
        if options.name in self._code_digests:
            raise InputError(f"there is already a head or part named '{options.name}'. Rename {options.__name__}'s.")
        table[options.name] = options
        self._code_digests[options.name] = code_digest


def python_files(path: Path) -> Sequence[Path]:
    return sorted(path.rglob("*.py")) if path.is_dir() else [path]


@cache
def _installed_plugins() -> list[Plugin]:
    return [entry.load() for entry in entry_points(group="cil_bench.plugins")]


@cache
def _read_recipe(path: Path) -> Recipe:
    document = load_document(path).expanded()
    return checked(Recipe, [((), document.values)], document)
