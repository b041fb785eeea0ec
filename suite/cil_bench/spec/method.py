"""Resolves an entry of `methods` into a head, parts and settings."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cil_bench.plugin import PROTOTYPES, HeadOptions, MemoryBudget, PartOptions, StartsOver
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.checking import Layer, checked, known
from cil_bench.spec.document import Document, merge
from cil_bench.spec.pairing import pairing_problems, unmet_needs
from cil_bench.spec.schema import CIFAR_RESNETS, Adaptation, Backbone, MethodEntry, Recipe, Spec
from cil_bench.spec.training import Train
from cil_bench.spec.values import Values
from cil_bench.spec.yaml_reader import Key


@dataclass(frozen=True)
class Method:
    label: str
    head: HeadOptions
    parts: dict[str, PartOptions]
    train: Train
    backbone: Backbone
    recipes: list[Recipe]
    ours: bool
    """Proposed by this project, and by no paper."""

    @property
    def memory_budget(self) -> MemoryBudget | None:
        return next(filter(None, (part.memory_budget() for part in self.parts.values())), None)

    @property
    def starts_over(self) -> StartsOver | None:
        return next((part.starts_over for part in self.parts.values() if part.starts_over), None)

    @property
    def trains(self) -> bool:
        return not any(part.prevents_training(self.backbone.pretrained) for part in self.parts.values())

    @property
    def crops_at_random(self) -> bool:
        return self.trains and self.train.augment.resized_crop is not None

    @property
    def leaves_pool_unstated(self) -> bool:
        return "pool" not in self.backbone.model_fields_set

    def lacks(self, layers: Sequence[str]) -> tuple[str, str] | None:
        """A head's or part's name, and a pattern of its that none of a backbone's `layers` match."""
        wanted = ((options.name, name) for options in (self.head, *self.parts.values()) for name in options.layers())
        return next(((owner, pattern) for owner, pattern in wanted if not fnmatch.filter(layers, pattern)), None)

    @property
    def track(self) -> str:
        return "bound" if self.starts_over == "all" else "exemplars" if self.memory_budget else "exemplar_free"


@dataclass(frozen=True)
class MethodResolver:
    """Settings apply in rising order: the head's, the recipes', the spec's, the entry's."""

    spec: Spec
    document: Document
    catalogue: Catalogue
    data_defaults: Values

    def resolve(self, index: int, params: Values | None = None) -> Method:
        """The method at `index`, with the dotted `params` of a search on top."""
        at: Key = ("methods", index)
        entry = self.spec.methods[index]
        recipes = [self.catalogue.recipe(name) for name in self._recipe_names(index)]
        searched = nested(params or {})
        head = self._head(entry, recipes, at, searched)
        parts = self._parts(entry, recipes, [], head, at, searched)
        adaptations = []
        if PROTOTYPES in head.provides and unmet_needs(head, parts):
            adaptations = [recipe.on_prototypes for recipe in recipes if recipe.on_prototypes]
            parts = self._parts(entry, recipes, adaptations, head, at, searched)
        backbone = self._backbone(self._section("backbone", entry, at, searched))
        if PROTOTYPES in head.provides:
            backbone = backbone.model_copy(update={"pool": "mean"})
        if problem := next(pairing_problems(head, parts, backbone.pretrained, self.catalogue), None):
            raise self.document.error(at, problem)
        train: list[Layer] = [(at, self.data_defaults), (at, head.train), *((at, recipe.train) for recipe in recipes)]
        return Method(
            label=self.label(index),
            head=head,
            parts=parts,
            train=checked(Train, [*train, *self._section("train", entry, at, searched)], self.document),
            backbone=backbone,
            recipes=recipes,
            ours=bool(adaptations) or any(recipe.ours for recipe in recipes),
        )

    def label(self, index: int) -> str:
        return self.spec.methods[index].label or "+".join(self._recipe_names(index))

    def _recipe_names(self, index: int) -> list[str]:
        use, at = self.spec.methods[index].use, ("methods", index, "use")
        return [
            known(name, self.catalogue.recipes, "method", at, self.document)
            for name in ([use] if isinstance(use, str) else use)
        ]

    def check_shared_options(self) -> None:
        """Also those that no method uses, whose typos would otherwise surface only when one is added."""
        for name, options in (self.catalogue.heads | self.catalogue.parts).items():
            unknown = {key for _, values in self._shared_options(name) for key in values} - options.model_fields.keys()
            if unknown:
                checked(options, self._shared_options(name), self.document)

    def _section(self, name: str, entry: MethodEntry, at: Key, searched: Values) -> list[Layer]:
        layers: list[Layer] = [((name,), getattr(self.spec, name)), ((*at, name), getattr(entry, name))]
        layers.append(((*at, "search", name), searched.get(name, {})))
        return [layer for layer in layers if layer[1]] or layers[:1]

    def _backbone(self, layers: list[Layer]) -> Backbone:
        backbone, at = checked(Backbone, layers, self.document), layers[-1][0]
        if not backbone.weights:
            if backbone.name in CIFAR_RESNETS and backbone.pretrained:
                fix = "Set pretrained: false, or name a timm model or a `weights` file."
                raise self.document.error(at, f"{backbone.name} has no pretrained weights. {fix}")
            return backbone
        key = (*next(at for at, values in reversed(layers) if "weights" in values), "weights")
        if not backbone.pretrained:
            # So that one method can train from scratch beside others that use the spec's file.
            return backbone.model_copy(update={"weights": None})
        if not (file := self.document.path(key, backbone.weights)).is_file():
            raise self.document.error(key, f"there is no file {file}. A relative path is relative to the spec.")
        return backbone.model_copy(update={"weights": str(file)})

    def _shared_options(self, name: str) -> list[Layer]:
        components = self.catalogue.heads | self.catalogue.parts
        return [
            (("options", typed), options)
            for typed, options in self.spec.options.items()
            if known(typed, components, "head or part", ("options", typed), self.document) == name
        ]

    def _head(self, entry: MethodEntry, recipes: list[Recipe], at: Key, searched: Values) -> HeadOptions:
        asked = list(dict.fromkeys(recipe.head["name"] for recipe in recipes if "name" in recipe.head))
        if len(asked) > 1 and "name" not in entry.head:
            raise self.document.error(at, f"these recipes use different heads, {' and '.join(asked)}. Set `head`.")
        typed = entry.head.get("name", asked[0] if asked else "linear")
        name = known(str(typed), self.catalogue.heads, "head", (*at, "head"), self.document)
        # A recipe's head without a name has options for the default head, and gives way to any other.
        layers: list[Layer] = [(at, recipe.head) for recipe in recipes if recipe.head.get("name", "linear") == name]
        layers += [*self._shared_options(name), ((*at, "head"), entry.head)]
        layers = [(key, {k: v for k, v in values.items() if k != "name"}) for key, values in layers]
        layers.append(((*at, "search", name), searched.get(name, {})))
        return checked(self.catalogue.heads[name], layers, self.document)

    def _parts(
        self,
        entry: MethodEntry,
        recipes: list[Recipe],
        adaptations: list[Adaptation],
        head: HeadOptions,
        at: Key,
        searched: Values,
    ) -> dict[str, PartOptions]:
        offered = self.catalogue.parts
        defaults: dict[str, list[Layer]] = {name: [] for name in head.parts}
        for parts_of_one in [*(recipe.parts for recipe in recipes), *(change.parts for change in adaptations)]:
            for typed, options in parts_of_one.items():
                defaults.setdefault(known(typed, offered, "part", at, self.document), []).append((at, options))
        own: dict[str, list[Layer]] = {}
        for typed, options in entry.parts.items():
            key = (*at, "parts", typed)
            own.setdefault(known(typed, offered, "part", key, self.document), []).append((key, options))
        present = defaults | own
        for position, typed in enumerate(entry.without):
            del present[known(typed, present, "part of this method", (*at, "without", position), self.document)]
        for name in {name for change in adaptations for name in change.without} - own.keys():
            present.pop(name, None)
        parts = {}
        for name in sorted(present, key=lambda name: (offered[name].order, name)):
            layers = [(at, {}), *defaults.get(name, []), *self._shared_options(name), *own.get(name, [])]
            if name in searched:
                layers.append(((*at, "search", name), searched[name]))
            parts[name] = checked(offered[name], layers, self.document)
        return parts


def nested(params: Values) -> Values:
    """`{"train.lr": 1}` as `{"train": {"lr": 1}}`."""
    result: Values = {}
    for key, value in params.items():
        branch: Any = value
        for step in reversed(key.split(".")):
            branch = {step: branch}
        result = merge(result, branch)
    return result
