"""Every head, part and recipe on offer: from installed packages, and from the files that a spec names."""

import hashlib
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module, invalidate_caches
from importlib.metadata import entry_points
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

from cil_bench.errors import InputError
from cil_bench.identity import digest
from cil_bench.plugin import DatasetReader, HeadOptions, Options, PartOptions, Plugin
from cil_bench.spec.checking import checked
from cil_bench.spec.document import load_document
from cil_bench.spec.schema import DATASETS, Recipe


@dataclass
class Catalogue:
    heads: dict[str, type[HeadOptions]] = field(default_factory=dict)
    parts: dict[str, type[PartOptions]] = field(default_factory=dict)
    recipes: dict[str, Path] = field(default_factory=dict)
    datasets: dict[str, DatasetReader] = field(default_factory=dict)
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
        for name, reader in plugin.datasets.items():
            if (plain := name.lower().replace("-", "_")) in DATASETS or plain in self.datasets:
                raise InputError(f"there is already a data set named '{name}'. Rename it.")
            self.datasets[plain] = reader

    def add_file(self, path: Path) -> None:
        """Adds the `plugin` of a user's Python file or package. Editing its code makes its results stale."""
        if not (path / "__init__.py" if path.is_dir() else path).is_file():
            raise InputError(f"there is no Python file or package at {path}.")
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        code_digest = digest([hashlib.sha256(file.read_bytes()).hexdigest() for file in python_files(path)])
        _forget_if_changed(path, code_digest)
        invalidate_caches()
        try:
            module = import_module(path.stem)
        except Exception as error:
            raise InputError(f"importing {path} failed: {type(error).__name__}: {error}") from None
        if not Path(module.__file__ or "").resolve().is_relative_to(path):
            raise InputError(f"another module is already named '{path.stem}'. Rename {path}.")
        if not isinstance(plugin := getattr(module, "plugin", None), Plugin):
            raise InputError(f"{path} must define `plugin = cil_bench.plugin.Plugin(...)`.")
        self.add(plugin, code_digest)

    def recipe(self, name: str) -> Recipe:
        return _read_recipe(self.recipes[name], self.recipes[name].stat().st_mtime_ns)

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


_imported: dict[Path, str] = {}


def _forget_if_changed(path: Path, code_digest: str) -> None:
    """A notebook outlives edits. Its results must not be filed under code that did not run."""
    if _imported.setdefault(path, code_digest) != code_digest:
        _imported[path] = code_digest
        for name in [name for name in sys.modules if name.partition(".")[0] == path.stem]:
            del sys.modules[name]
        for file in python_files(path):
            # Python would trust it if the edit kept the file's size and came within a second.
            Path(cache_from_source(str(file))).unlink(missing_ok=True)


@cache
def _installed_plugins() -> list[Plugin]:
    plugins = []
    for entry in entry_points(group="cil_bench.plugins"):
        try:
            plugins.append(entry.load())
        except Exception as error:
            problem = f"the installed plug-in {entry.value} fails to load: {type(error).__name__}: {error}"
            raise InputError(f"{problem}. Mend it, or uninstall it.") from None
        if not isinstance(plugins[-1], Plugin):
            raise InputError(f"the entry point {entry.value} must name a cil_bench.plugin.Plugin.")
    return plugins


@cache
def _read_recipe(path: Path, _modified: int) -> Recipe:
    document = load_document(path).expanded()
    return checked(Recipe, [((), document.values)], document)
