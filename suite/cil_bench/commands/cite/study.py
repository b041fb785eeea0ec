"""Finds what a plan uses, and the references for it."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from cil_bench.commands.cite.entries import FILE_NAME, References, entry_from_text
from cil_bench.plan.settings import Plan, Setting
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.method import Method
from cil_bench.spec.schema import CIFAR_RESNETS, Backbone, Dataset
from cil_bench.spec.space import Choice


def bibliography(plan: Plan) -> str:
    """Each entry once, under a comment that says what it is for. What has no entry is named at the end."""
    folders = dict.fromkeys([Path(__file__).parent, *(file.parent for file in plan.catalogue.recipes.values())])
    found = _Bibliography(References([folder / FILE_NAME for folder in folders]), plan.catalogue)
    methods = [pair for setting in plan.settings for pair in _methods(setting)]
    for recipes, method in methods:
        found.add_method(recipes, method)
    for setting in plan.settings:
        for stream in [setting.streams[0], *([setting.tuning.stream] if setting.tuning else [])]:
            for dataset in [Dataset(**member) for member in stream.dataset.of] or [stream.dataset]:
                found.add_dataset(dataset)
    for _, method in methods:
        found.add_backbone(method.backbone)
    return str(found)


def _methods(setting: Setting) -> Iterator[tuple[list[str], Method]]:
    """With their recipes' names. A search may try other backbones."""
    for index, method in enumerate(setting.methods):
        recipes = setting.resolver._recipe_names(index)
        yield recipes, method
        for key, domain in setting.spaces.get(index, {}).items():
            for value in domain.values if key.startswith("backbone.") and isinstance(domain, Choice) else ():
                yield recipes, setting.resolver.resolve(index, {key: value})


class _Bibliography:
    def __init__(self, references: References, catalogue: Catalogue) -> None:
        self._references = references
        self._catalogue = catalogue
        self._uses: dict[str, dict[str, None]] = defaultdict(dict)
        self._notes: dict[str, None] = {}

    def __str__(self) -> str:
        entries = [f"{_comment('For ' + '; '.join(uses))}\n{entry}\n" for entry, uses in self._uses.items()]
        return "\n".join([*entries, "".join(f"{_comment(note)}\n" for note in self._notes)]).rstrip("\n") + "\n"

    def add_method(self, recipes: list[str], method: Method) -> None:
        for name, recipe in zip(recipes, method.recipes, strict=True):
            mark = ", a variation that is not the paper's" if method.ours else ", reconstructed" * recipe.reconstruction
            lack = f"{name} is from no paper." if recipe.ours else f"{name} is a baseline, and names no paper."
            self._cite(self._references.of(name) or self._of_citation(name, recipe.citation), name + mark, lack)
        self._cite(self._references.of(f"head:{method.head.name}"), f"the head {method.head.name}")

    def add_dataset(self, dataset: Dataset) -> None:
        title = Path(dataset.root).name if dataset.name in ("folder", "list") and dataset.root else dataset.name
        lack = f"The data set {title} is your own copy: cite its source."
        self._cite(self._references.of(f"dataset:{dataset.name}"), f"the data set {title}", lack)

    def add_backbone(self, backbone: Backbone) -> None:
        name = backbone.name.partition(".")[0]
        lack = f"No reference is known for the backbone {name}: see its model card in timm."
        self._cite(self._references.of(f"backbone:{name}"), f"the backbone {name}", lack)
        if backbone.weights:
            self._cite([], "", f"The weights {Path(backbone.weights).name} are your own file: cite their source.")
        elif backbone.pretrained:
            weights = _with_tag(backbone.name)
            lack = f"No reference is known for the weights {weights}: see their model card in timm."
            self._cite(self._references.of(f"weights:{weights}"), f"the weights {weights}", lack)
        if name not in CIFAR_RESNETS:
            self._cite(self._references.of("library:timm"), f"the code of {name}")

    def _of_citation(self, name: str, citation: str) -> list[str]:
        """A recipe that extends another has its citation, and so gets its entry."""
        if not citation.strip():
            return []
        others = (other for other in self._catalogue.recipes if self._references.of(other))
        same = [self._references.of(other) for other in others if self._catalogue.recipe(other).citation == citation]
        return min(same, key=len) if same else [entry_from_text(name, citation)]

    def _cite(self, entries: list[str], use: str, lack: str | None = None) -> None:
        for entry in entries:
            self._uses[entry][use] = None
        if lack and not entries:
            self._notes[lack] = None


def _with_tag(name: str) -> str:
    if "." in name:
        return name
    from cil_bench.networks.timm_backbone import full_name

    return full_name(name)


def _comment(text: str) -> str:
    """To BibTeX an @ starts an entry, even here."""
    return "% " + " ".join(text.replace("@", "(at)").split())
