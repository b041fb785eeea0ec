"""Lists every head, part, recipe, data set and metric that installed packages and the user's own files offer."""

from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from itertools import product
from pathlib import Path
from typing import Any

from cil_bench.base.errors import InputError
from cil_bench.plugin import DatasetReader, HeadOptions, Metric, Options, PartOptions, Plugin
from cil_bench.spec.metrics import MetricDescription, check_metric_name
from cil_bench.spec.reading.checking import checked, plain_name
from cil_bench.spec.reading.document import load_document
from cil_bench.spec.schema import DATASETS, Memory, Recipe
from cil_bench.spec.trial import Trial
from cil_bench.spec.user_plugin import UserPlugin, import_plugin


@dataclass
class Catalogue:
    """Holds what a spec can name, by those names.

    Attributes:
        heads: The classes that declare heads.
        parts: The classes that declare parts.
        recipes: The recipes' YAML files.
        datasets: The readers of the data sets that plug-ins bring.
        metrics: The metrics that plug-ins bring.
        metric_descriptions: What reports know of each of those, with its version.
        other_names: The recipes' names, by what papers call them.
        user_plugins: The plug-ins that came from the user's own files.
    """

    heads: dict[str, type[HeadOptions]] = field(default_factory=dict)
    parts: dict[str, type[PartOptions]] = field(default_factory=dict)
    recipes: dict[str, Path] = field(default_factory=dict)
    datasets: dict[str, DatasetReader] = field(default_factory=dict)
    metrics: dict[str, Metric] = field(default_factory=dict)
    metric_descriptions: dict[str, MetricDescription] = field(default_factory=dict)
    other_names: dict[str, str] = field(default_factory=dict)
    user_plugins: list[UserPlugin] = field(default_factory=list)
    # The owner of a head or part is the user's plug-in that declares it, or `None` if an installed package does.
    _owners: dict[str, UserPlugin | None] = field(default_factory=dict)

    @classmethod
    def installed(cls) -> "Catalogue":
        """Returns a new catalogue of what the installed packages offer."""
        catalogue = cls()
        for plugin in _installed_plugins():
            catalogue.add(plugin)
        return catalogue

    def add(self, plugin: Plugin, owner: UserPlugin | None = None) -> None:
        """Adds all that the plug-in offers, and refuses a name that is already taken."""
        for head in plugin.heads:
            self._register(self.heads, head, owner)
        for part in plugin.parts:
            self._register(self.parts, part, owner)
        if plugin.recipes:
            self._add_recipes(plugin.recipes)
        for other_name, recipe in plugin.other_names.items():
            self.other_names[plain_name(other_name)] = recipe
        for name, reader in plugin.datasets.items():
            key = name.lower().replace("-", "_")
            if key in DATASETS or key in self.datasets:
                raise InputError(f"there is already a data set named '{name}'. Rename it.")
            self.datasets[key] = reader
        for metric in plugin.metrics:
            self._add_metric(metric, owner)

    def add_file(self, path: Path) -> UserPlugin:
        """Imports a user's Python file or package, and adds its `plugin`."""
        user_plugin = import_plugin(path)
        self.user_plugins.append(user_plugin)
        self._refuse_metrics_beside_methods()
        self.add(user_plugin.plugin, user_plugin)
        return user_plugin

    def recipe(self, name: str) -> Recipe:
        path = self.recipes[name]
        return _read_recipe(path, path.stat().st_mtime_ns)

    def validates(self, part: PartOptions) -> bool:
        """Returns whether the part reads validation images. One in the user's own files need not declare it."""
        if part.validates:
            return True
        owner = self._owners[part.name]
        class_name = part.implementation.rpartition(":")[2]
        return owner is not None and class_name in owner.classes_that_validate

    def memory_of(self, trial: Trial) -> Memory | None:
        """Returns the trial's budget of stored images, or else the one that its parts declare."""
        if trial.memory:
            return trial.memory
        for part in trial.parts:
            options = self.parts[part.name](**part.options)
            if budget := options.memory_budget():
                return Memory.of(budget)
        return None

    def version(self, options: Options) -> str:
        """Returns a head's or part's own number, followed by the version of its files if they are the user's."""
        owner = self._owners[options.name]
        return f"{options.version}+{owner.version}" if owner else str(options.version)

    def user_plugins_of(self, trial: Trial) -> list[UserPlugin]:
        """Returns the user's plug-ins from which the trial has its head or a part."""
        owners = [self._owners[component.name] for component in (trial.head, *trial.parts)]
        return [plugin for plugin in self.user_plugins if plugin in owners]

    def modules_of(self, trial: Trial) -> set[str]:
        """Returns the top-level modules and packages that have the code of the trial's head and parts."""
        modules = {module for plugin in self.user_plugins for module in plugin.modules}
        offered = self.heads | self.parts
        for component in (trial.head, *trial.parts):
            if kind := offered.get(component.name):
                module = kind.implementation.rpartition(":")[0] or kind.__module__
                modules.add(module.partition(".")[0])
        return modules

    def _add_metric(self, metric: Metric, owner: UserPlugin | None) -> None:
        check_metric_name(metric.name)
        if metric.name in self.metrics:
            raise InputError(f"there is already a metric named '{metric.name}'. Rename it.")
        version = f"{metric.version}+{owner.version}" if owner else str(metric.version)
        self.metrics[metric.name] = metric
        self.metric_descriptions[metric.name] = MetricDescription.of(metric, version)

    def _refuse_metrics_beside_methods(self) -> None:
        """Keeps the code that sees test labels apart from the code that trains, so that they share no variables."""
        with_metrics = [each for each in self.user_plugins if each.plugin.metrics]
        with_methods = [each for each in self.user_plugins if each.plugin.heads or each.plugin.parts]
        for measuring, training in product(with_metrics, with_methods):
            if measuring.contains(training) or training.contains(measuring):
                problem = f"the metric '{measuring.plugin.metrics[0].name}' sees test labels, so it must be in a file"
                apart = f"of its own, which neither imports {training.path.name} nor is imported by it."
                raise InputError(f"{problem} {apart} List both under `plugins`. Editing it then retrains nothing.")

    def _register(self, table: dict[str, Any], options: type[Options], owner: UserPlugin | None) -> None:
        if not hasattr(options, "name") or not hasattr(options, "implementation"):
            raise InputError(f"{options.__name__} must set the class variables `name` and `implementation`.")
        if options.name in self._owners:
            raise InputError(f"there is already a head or part named '{options.name}'. Rename {options.__name__}'s.")
        table[options.name] = options
        self._owners[options.name] = owner

    def _add_recipes(self, folder: Path) -> None:
        for path in sorted(folder.glob("*.yaml")):
            name = path.stem.lower()
            # Two plug-ins may offer the same folder.
            if name in self.recipes and self.recipes[name] != path:
                raise InputError(f"there is already a recipe named '{path.stem}'. Rename {path}.")
            self.recipes[name] = path


@cache
def _installed_plugins() -> list[Plugin]:
    plugins = []
    for entry in entry_points(group="cil_bench.plugins"):
        try:
            plugin = entry.load()
        except Exception as error:
            problem = f"the installed plug-in {entry.value} fails to load: {type(error).__name__}: {error}"
            raise InputError(f"{problem}. Mend it, or uninstall it.") from None
        if not isinstance(plugin, Plugin):
            raise InputError(f"the entry point {entry.value} must name a cil_bench.plugin.Plugin.")
        plugins.append(plugin)
    return plugins


@cache
def _read_recipe(path: Path, modified_at: int) -> Recipe:
    """`modified_at` is only part of the cache's key, so that an edited file is read again."""
    document = load_document(path).expanded()
    if document.origin(("title",)).depth > 1:
        # A recipe that extends another is not that method, and so does not inherit its name.
        document.values.pop("title", None)
    return checked(Recipe, [((), document.values)], document)
