"""Finds what a plan uses, and the references for it."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from cil_bench.plan.settings import Plan, Setting
from cil_bench.report.references import References
from cil_bench.spec.built_in_backbones import BUILT_IN_BACKBONES, MLP
from cil_bench.spec.methods.method import Method
from cil_bench.spec.schema import Backbone, Dataset
from cil_bench.spec.search.space import Choice


def bibliography(plan: Plan) -> str:
    """Returns BibTeX for the plan's methods, data sets and backbones.

    Each entry stands once, under a comment that says what it is for. What has no entry is named at the end.
    """
    # The suite's own references are beside this file, and a plug-in's are beside its recipes.
    found = _Bibliography(References(plan.catalogue, more_folders=[Path(__file__).parent]))
    methods: list[tuple[list[str], Method]] = []
    for setting in plan.settings:
        methods += _methods(setting)
    for recipe_names, method in methods:
        found.add_method(recipe_names, method)
    for setting in plan.settings:
        for dataset in _datasets(setting):
            found.add_dataset(dataset)
    for _, method in methods:
        found.add_backbone(method.backbone)
    return found.text()


def _methods(setting: Setting) -> Iterator[tuple[list[str], Method]]:
    """Yields each method after its recipes' names, and yields it again for each backbone that its search tries."""
    for index, method in enumerate(setting.methods):
        recipe_names = setting.resolver.recipe_names(index)
        yield recipe_names, method
        for key, domain in setting.spaces.get(index, {}).items():
            if key.startswith("backbone.") and isinstance(domain, Choice):
                for value in domain.values:
                    yield recipe_names, setting.resolver.resolve(index, {key: value})


def _datasets(setting: Setting) -> Iterator[Dataset]:
    """Yields the data sets on which the setting trains and tunes. A joined data set stands for its members."""
    datasets = [setting.streams[0].dataset]
    if setting.tuning:
        datasets.append(setting.tuning.stream.dataset)
    for dataset in datasets:
        if dataset.of:
            yield from (Dataset(**member) for member in dataset.of)
        else:
            yield dataset


class _Bibliography:
    """Collects entries with what each is cited for, and notes on what has no entry."""

    def __init__(self, references: References) -> None:
        self._references = references
        self._uses_by_entry: dict[str, list[str]] = defaultdict(list)
        self._notes: list[str] = []

    def text(self) -> str:
        """Returns the content of a .bib file."""
        paragraphs = []
        for entry, uses in self._uses_by_entry.items():
            heading = _comment("For " + "; ".join(dict.fromkeys(uses)))
            paragraphs.append(f"{heading}\n{entry}")
        if self._notes:
            paragraphs.append("\n".join(_comment(note) for note in dict.fromkeys(self._notes)))
        return "\n\n".join(paragraphs) + "\n"

    def add_method(self, recipe_names: list[str], method: Method) -> None:
        """Cites the paper of each of the method's recipes, and that of its head."""
        for name, recipe in zip(recipe_names, method.recipes, strict=True):
            use = name
            if method.ours:
                use += ", a variation that is not the paper's"
            elif recipe.reconstruction:
                use += ", reconstructed"
            if_none = f"{name} is from no paper." if recipe.ours else f"{name} is a baseline, and names no paper."
            self._cite(self._references.of_recipe(name), use, if_none)
        self._cite(self._references.of(f"head:{method.head.name}"), f"the head {method.head.name}")

    def add_dataset(self, dataset: Dataset) -> None:
        title = Path(dataset.root).name if dataset.name in ("folder", "list") and dataset.root else dataset.name
        if_none = f"The data set {title} is your own copy: cite its source."
        self._cite(self._references.of(f"dataset:{dataset.name}"), f"the data set {title}", if_none)

    def add_backbone(self, backbone: Backbone) -> None:
        """Cites the architecture, its pretrained weights, and timm if the code is timm's."""
        name = backbone.name.partition(".")[0]
        if name == MLP and not backbone.weights:
            return
        if_none = f"No reference is known for the backbone {name}: see its model card in timm."
        self._cite(self._references.of(f"backbone:{name}"), f"the backbone {name}", if_none)
        if backbone.weights:
            self._notes.append(f"The weights {Path(backbone.weights).name} are your own file: cite their source.")
        elif backbone.pretrained:
            weights = _with_tag(backbone.name)
            if_none = f"No reference is known for the weights {weights}: see their model card in timm."
            self._cite(self._references.of(f"weights:{weights}"), f"the weights {weights}", if_none)
        if name not in BUILT_IN_BACKBONES:
            self._cite(self._references.of("library:timm"), f"the code of {name}")

    def _cite(self, entries: list[str], use: str, if_none: str | None = None) -> None:
        """Cites each of `entries` for `use`. If there are none, it adds the note `if_none`."""
        for entry in entries:
            self._uses_by_entry[entry].append(use)
        if if_none and not entries:
            self._notes.append(if_none)


def _with_tag(name: str) -> str:
    """Returns a timm name with its weights' tag, as in `resnet18.a1_in1k`. Only a name without one needs timm."""
    if "." in name:
        return name
    from cil_bench.networks.timm_backbone import full_name

    return full_name(name)


def _comment(text: str) -> str:
    """Returns `text` as a comment of one line. It spells out @, which starts an entry even in a comment."""
    return "% " + " ".join(text.replace("@", "(at)").split())
