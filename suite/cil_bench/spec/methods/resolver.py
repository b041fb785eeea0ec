"""Resolves an entry of `methods` into a head, parts and settings."""

from dataclasses import dataclass

from cil_bench.plugin import PROTOTYPES, HeadOptions, PartOptions
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.methods.backbone import backbone_problem, resolve_backbone
from cil_bench.spec.methods.compatibility import pairing_problems, unmet_needs
from cil_bench.spec.methods.method import Method
from cil_bench.spec.methods.training import TrainingResolver
from cil_bench.spec.optimizers import family_of
from cil_bench.spec.reading.checking import Layer, checked, known, plain_name
from cil_bench.spec.reading.document import Document, merge, nest
from cil_bench.spec.reading.yaml_reader import Key
from cil_bench.spec.schema import Adaptation, Memory, MethodEntry, Recipe, RecipeSettings, Spec
from cil_bench.spec.training import Train
from cil_bench.spec.values import BUDGET_KEYS, Values

DEFAULT_HEAD = "linear"


@dataclass(frozen=True)
class MethodResolver:
    """Settings apply in rising order: the head's, the recipes', the spec's, those under `per_recipe`, the entry's."""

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
        backbone = resolve_backbone(self._backbone_layers(entry, at, searched), head, parts, self.document)
        if problem := next(pairing_problems(head, parts, backbone.pretrained, self.catalogue), None):
            raise self.document.error(at, problem)
        training = TrainingResolver(
            self.document,
            at,
            head,
            recipes,
            backbone.pretrained,
            self.spec.dataset.name,
            self.data_defaults,
            stated=self._train_layers(entry, at),
            searches_own_rates=isinstance(entry.search, dict) and "train.lr" in entry.search,
        )
        train = training.resolve(((*at, "search", "train"), searched.get("train", {})))
        if problem := backbone_problem(backbone, parts, train):
            raise self.document.error(at, f"{self.label(index)}: {problem}")
        trains = not any(part.prevents_training(backbone.pretrained) for part in parts.values())
        return Method(
            label=self.label(index),
            head=head,
            parts=parts,
            train=train,
            backbone=backbone,
            recipes=recipes,
            ours=bool(adaptations) or any(recipe.ours for recipe in recipes),
            memory=self._memory(entry, parts, at, searched),
            validates=(trains and train.validates) or any(map(self.catalogue.validates, parts.values())),
        )

    def label(self, index: int) -> str:
        return self.spec.methods[index].label or "+".join(self._recipe_names(index))

    def _recipe_names(self, index: int) -> list[str]:
        return [self._recipe_name(typed, ("methods", index, "use")) for typed in self.spec.methods[index].recipes]

    def _recipe_name(self, typed: str, at: Key) -> str:
        meant = self.catalogue.other_names.get(plain_name(typed))
        if meant and plain_name(typed) not in self.catalogue.recipes:
            raise self.document.error(at, f"unknown method '{typed}'. Did you mean '{meant}'?")
        return known(typed, self.catalogue.recipes, "method", at, self.document)

    def check_shared_settings(self) -> None:
        """Also those that no method uses, whose typos would otherwise surface only when one is added."""
        written: list[tuple[Key, dict[str, Values]]] = [(("options",), self.spec.options)]
        for typed, settings in self.spec.per_recipe.items():
            at: Key = ("per_recipe", typed)
            self._recipe_name(typed, at)
            written.append(((*at, "options"), settings.options))
            if settings.train.keys() - Train.model_fields.keys():
                checked(Train, [((*at, "train"), settings.train)], self.document)
        components = self.catalogue.heads | self.catalogue.parts
        for at, by_component in written:
            for typed, options in by_component.items():
                kind = components[known(typed, components, "head or part", (*at, typed), self.document)]
                if options.keys() - kind.model_fields.keys():
                    checked(kind, [((*at, typed), options)], self.document)

    def _per_recipe(self, entry: MethodEntry) -> list[tuple[Key, RecipeSettings]]:
        """What the spec gives the entry's recipes, each with its key."""
        return [
            (("per_recipe", typed), settings)
            for recipe in entry.recipes
            for typed, settings in self.spec.per_recipe.items()
            if plain_name(typed) == plain_name(recipe)
        ]

    def _backbone_layers(self, entry: MethodEntry, at: Key, searched: Values) -> list[Layer]:
        layers: list[Layer] = [(("backbone",), self.spec.backbone), ((*at, "backbone"), entry.backbone)]
        layers.append(((*at, "search", "backbone"), searched.get("backbone", {})))
        return [layer for layer in layers if layer[1]] or layers[:1]

    def _train_layers(self, entry: MethodEntry, at: Key) -> list[Layer]:
        layers: list[Layer] = [(("train",), self.spec.train)]
        # Of a combination, the first recipe says how it trains, as it does for its paper's schedule.
        for key, settings in [found for found in self._per_recipe(entry) if found[1].train][:1]:
            self._check_rate_is_paired(entry, settings.train, at)
            layers.append(((*key, "train"), settings.train))
        return [*layers, ((*at, "train"), entry.train)]

    def _check_rate_is_paired(self, entry: MethodEntry, of_recipe: Values, at: Key) -> None:
        """A later `train.lr` replaces the protocol's rate for this recipe, and so must suit its optimiser."""
        shared = self.spec.train
        if "lr" in of_recipe or "lr" in entry.train or "lr" not in shared or "optimizer" not in of_recipe:
            return
        if family_of(of_recipe["optimizer"]) != family_of(shared.get("optimizer")):
            problem = f"train.lr is for {shared.get('optimizer', 'adam')}, and `per_recipe` gives this method"
            fix = "Give its entry a rate of its own, or set train.optimizer beside train.lr."
            raise self.document.error(at, f"{problem} {of_recipe['optimizer']}. {fix}")

    def _memory(self, entry: MethodEntry, parts: dict[str, PartOptions], at: Key, searched: Values) -> Memory | None:
        """The most specific budget: the entry's, one among the part's options, the spec's, or the part's default."""
        declared = {name: budget for name, part in parts.items() if (budget := part.memory_budget())}
        if entry.memory and not declared:
            raise self.document.error((*at, "memory"), "this method stores no images. Remove this key.")
        if entry.memory or not declared:
            return entry.memory
        stated = [values for name in declared for _, values in self._stated_options(name, entry, at, searched)]
        if self.spec.memory and not any(key in values for values in stated for key in BUDGET_KEYS):
            return self.spec.memory
        if len(set(declared.values())) > 1:
            problem = f"{' and '.join(declared)} have different memory budgets."
            raise self.document.error(at, f"{problem} Drop one, or set `memory` for both.")
        return Memory.of(next(iter(declared.values())))

    def _shared_options(self, name: str, entry: MethodEntry) -> list[Layer]:
        written: list[tuple[Key, dict[str, Values]]] = [(("options",), self.spec.options)]
        written += [((*at, "options"), settings.options) for at, settings in self._per_recipe(entry)]
        return [
            ((*at, typed), options)
            for at, by_component in written
            for typed, options in by_component.items()
            if plain_name(typed) == name
        ]

    def _stated_options(self, part: str, entry: MethodEntry, at: Key, searched: Values) -> list[Layer]:
        """All that the spec says of one of this method's parts, in rising order."""
        layers = self._shared_options(part, entry)
        layers += [((*at, "parts", typed), own) for typed, own in entry.parts.items() if plain_name(typed) == part]
        if part in searched:
            layers.append(((*at, "search", part), searched[part]))
        return layers

    def _head(self, entry: MethodEntry, recipes: list[Recipe], at: Key, searched: Values) -> HeadOptions:
        asked = list(dict.fromkeys(recipe.head["name"] for recipe in recipes if "name" in recipe.head))
        if len(asked) > 1 and "name" not in entry.head:
            raise self.document.error(at, f"these recipes use different heads, {' and '.join(asked)}. Set `head`.")
        typed = entry.head.get("name", asked[0] if asked else DEFAULT_HEAD)
        name = known(str(typed), self.catalogue.heads, "head", (*at, "head"), self.document)
        # A recipe's head without a name has options for the default head, and gives way to any other.
        layers: list[Layer] = [(at, recipe.head) for recipe in recipes if recipe.head.get("name", DEFAULT_HEAD) == name]
        layers += [*self._shared_options(name, entry), ((*at, "head"), entry.head)]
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
        own = {known(typed, offered, "part", (*at, "parts", typed), self.document) for typed in entry.parts}
        present = dict.fromkeys([*defaults, *own])
        for position, typed in enumerate(entry.without):
            del present[known(typed, present, "part of this method", (*at, "without", position), self.document)]
        for name in {name for change in adaptations for name in change.without} - own:
            present.pop(name, None)
        parts = {}
        for name in sorted(present, key=lambda name: (offered[name].order, name)):
            layers = [(at, {}), *defaults.get(name, []), *self._stated_options(name, entry, at, searched)]
            parts[name] = checked(offered[name], layers, self.document)
        return parts


def nested(params: Values) -> Values:
    """`{"train.lr": 1}` as `{"train": {"lr": 1}}`."""
    result: Values = {}
    for key, value in params.items():
        result = merge(result, nest(key.split("."), value))
    return result
