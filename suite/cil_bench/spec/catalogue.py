"""Every head, part and recipe on offer: from installed packages, and from the files that a spec names."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from cil_bench.base.errors import InputError
from cil_bench.base.hashing import digest
from cil_bench.plugin import DatasetReader, HeadOptions, Options, PartOptions, Plugin
from cil_bench.spec.reading.checking import checked, plain_name
from cil_bench.spec.reading.document import load_document
from cil_bench.spec.schema import DATASETS, Memory, Recipe
from cil_bench.spec.trial import Trial
from cil_bench.spec.user_plugin import UserPlugin, import_plugin


@dataclass
class Catalogue:
    heads: dict[str, type[HeadOptions]] = field(default_factory=dict)
    parts: dict[str, type[PartOptions]] = field(default_factory=dict)
    recipes: dict[str, Path] = field(default_factory=dict)
    datasets: dict[str, DatasetReader] = field(default_factory=dict)
    other_names: dict[str, str] = field(default_factory=dict)
    user_plugins: list[UserPlugin] = field(default_factory=list)
    _owners: dict[str, UserPlugin | None] = field(default_factory=dict)

    @classmethod
    def installed(cls) -> "Catalogue":
        catalogue = cls()
        for plugin in _installed_plugins():
            catalogue.add(plugin)
        return catalogue

    def add(self, plugin: Plugin, owner: UserPlugin | None = None) -> None:
        for head in plugin.heads:
            self._register(self.heads, head, owner)
        for part in plugin.parts:
            self._register(self.parts, part, owner)
        for path in sorted(plugin.recipes.glob("*.yaml")) if plugin.recipes else ():
            if self.recipes.setdefault(path.stem.lower(), path) != path:
                raise InputError(f"there is already a recipe named '{path.stem}'. Rename {path}.")
        self.other_names |= {plain_name(name): recipe for name, recipe in plugin.other_names.items()}
        for name, reader in plugin.datasets.items():
            if (plain := name.lower().replace("-", "_")) in DATASETS or plain in self.datasets:
                raise InputError(f"there is already a data set named '{name}'. Rename it.")
            self.datasets[plain] = reader

    def add_file(self, path: Path) -> None:
        """Adds the `plugin` of a user's Python file or package. Editing its code makes its results stale."""
        self.user_plugins.append(own := import_plugin(path))
        self.add(own.plugin, own)

    def recipe(self, name: str) -> Recipe:
        return _read_recipe(self.recipes[name], self.recipes[name].stat().st_mtime_ns)

    def validates(self, part: PartOptions) -> bool:
        """Whether the part reads validation images. One in the user's own files need not declare it."""
        owner = self._owners[part.name]
        class_name = part.implementation.rpartition(":")[2]
        return part.validates or bool(owner and class_name in owner.classes_that_validate)

    def memory_of(self, trial: Trial) -> Memory | None:
        """The trial's budget of stored images, or else the one that its parts declare."""
        if trial.memory:
            return trial.memory
        declared = (self.parts[part.name](**part.options).memory_budget() for part in trial.parts)
        return next((Memory.of(budget) for budget in declared if budget), None)

    def version(self, options: Options) -> str:
        owner = self._owners[options.name]
        return str(options.version) + (f"+{owner.version}" if owner else "")

    def data_digest(self, names: Iterable[str]) -> str:
        """Of the files that these heads and parts are known to read. Empty if there are none."""
        data = [owner.data for name in sorted(names) if (owner := self._owners[name]) and owner.data]
        return digest(data) if data else ""

    def _register(self, table: dict[str, Any], options: type[Options], owner: UserPlugin | None) -> None:
        if not hasattr(options, "name") or not hasattr(options, "implementation"):
            raise InputError(f"{options.__name__} must set the class variables `name` and `implementation`.")
        if options.name in self._owners:
            raise InputError(f"there is already a head or part named '{options.name}'. Rename {options.__name__}'s.")
        table[options.name] = options
        self._owners[options.name] = owner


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
