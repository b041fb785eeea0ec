"""Resolves an entry of a spec's `methods` into a `Method`, by laying the spec's values over its recipes'."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cil_bench.plugin import PROTOTYPES, HeadOptions, Model, PartOptions
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.methods.backbone import backbone_problem, resolve_backbone, text_tower_problem
from cil_bench.spec.methods.compatibility import compatibility_problems, unmet_needs
from cil_bench.spec.methods.method import Method
from cil_bench.spec.methods.stream_fit import stream_problems
from cil_bench.spec.methods.task_length import is_online
from cil_bench.spec.methods.training import TrainingResolver
from cil_bench.spec.optimizers import family_of
from cil_bench.spec.reading.checking import Layer, checked, plain_name, registered_name
from cil_bench.spec.reading.document import Document, merge, nest
from cil_bench.spec.reading.yaml_reader import Key
from cil_bench.spec.schema import Adaptation, Backbone, Memory, MethodEntry, Recipe, RecipeSettings, Spec
from cil_bench.spec.training import Train
from cil_bench.spec.values import BUDGET_KEYS, Values

DEFAULT_HEAD = "linear"


@dataclass(frozen=True)
class MethodResolver:
    """Resolves the methods of one setting.

    Later values override earlier ones, in this order: the head's, the recipes', the spec's, those under `per_recipe`,
    the entry's, and those of a search's candidate.

    Attributes:
        spec: The setting's checked spec.
        document: Its raw values, for saying where a wrong one was written.
        catalogue: The heads, parts and recipes on offer.
        data_defaults: The keys of `train` that the data set has defaults for.
    """

    spec: Spec
    document: Document
    catalogue: Catalogue
    data_defaults: Values

    def resolve(self, index: int, params: Values | None = None) -> Method:
        """Returns the method at `index`, with a search's `params`, such as `{"train.lr": 0.1}`, on top."""
        searched = nested(params or {})
        return _EntryResolver(self, index, searched).resolve()

    def label(self, index: int) -> str:
        """Returns the label of the method at `index`. By default that is its recipes' names, as in `lwf+ewc`."""
        return self.spec.methods[index].label or "+".join(self.recipe_names(index))

    def recipe_names(self, index: int) -> list[str]:
        """Returns the registered names of the recipes that the method at `index` uses."""
        at = ("methods", index, "use")
        return [self._recipe_name(typed, at) for typed in self.spec.methods[index].recipes]

    def check_shared_settings(self) -> None:
        """Refuses unknown names and keys under `options` and `per_recipe`.

        This covers those that no method uses, whose typos would otherwise surface only when such a method is added.
        Values are checked later, when a method is resolved and its recipes have supplied any required ones.
        """
        option_sections: dict[Key, dict[str, Values]] = {("options",): self.spec.options}
        for typed, settings in self.spec.per_recipe.items():
            at: Key = ("per_recipe", typed)
            self._recipe_name(typed, at)
            self._refuse_unknown_keys(Train, (*at, "train"), settings.train)
            option_sections[*at, "options"] = settings.options
        components = self.catalogue.heads | self.catalogue.parts
        for at, section in option_sections.items():
            for typed, options in section.items():
                name = registered_name(typed, components, "head or part", (*at, typed), self.document)
                self._refuse_unknown_keys(components[name], (*at, typed), options)

    def _refuse_unknown_keys(self, model: type[Model], at: Key, values: Values) -> None:
        if values.keys() - model.model_fields.keys():
            checked(model, [(at, values)], self.document)

    def _recipe_name(self, typed: str, at: Key) -> str:
        name = plain_name(typed)
        meant = self.catalogue.other_names.get(name)
        if meant and name not in self.catalogue.recipes:
            raise self.document.error(at, f"unknown method '{typed}'. Did you mean '{meant}'?")
        return registered_name(typed, self.catalogue.recipes, "method", at, self.document)


class _EntryResolver:
    """Resolves one entry of `methods`. `searched` holds a candidate's values by section, as `nested` returns them."""

    def __init__(self, setting: MethodResolver, index: int, searched: Values) -> None:
        self._spec = setting.spec
        self._document = setting.document
        self._catalogue = setting.catalogue
        self._data_defaults = setting.data_defaults
        self._entry: MethodEntry = setting.spec.methods[index]
        self._at: Key = ("methods", index)
        self._label = setting.label(index)
        self._recipes = [setting.catalogue.recipe(name) for name in setting.recipe_names(index)]
        self._searched = searched

    def resolve(self) -> Method:
        """Decides the head, the parts, the backbone and the training in turn, as each depends on those before it."""
        head = self._head()
        for_stream = []
        if is_online(self._train_layers()):
            for_stream = [recipe.online for recipe in self._recipes if recipe.online]
        parts = self._parts(head, for_stream)
        adaptations = []
        if PROTOTYPES in head.provides and unmet_needs(head, parts):
            # The recipes were written for another head, and may say what changes on one with prototypes.
            adaptations = [recipe.on_prototypes for recipe in self._recipes if recipe.on_prototypes]
            parts = self._parts(head, for_stream + adaptations)

        backbone = resolve_backbone(self._backbone_layers(), head, parts, self._spec.dataset.name, self._document)
        if problem := next(compatibility_problems(head, parts, backbone.pretrained, self._catalogue), None):
            raise self._document.error(self._at, problem)

        train = self._train(head, parts, backbone)
        problem = text_tower_problem(backbone, head, self._entry.backbone) or backbone_problem(backbone, parts, train)
        if problem:
            raise self._document.error(self._at, f"{self._label}: {problem}")

        trains = not any(part.prevents_training(backbone.pretrained) for part in parts.values())
        training_validates = trains and train.validates
        a_part_validates = any(self._catalogue.validates(part) for part in parts.values())
        method = Method(
            label=self._label,
            head=head,
            parts=parts,
            train=train,
            backbone=backbone,
            recipes=self._recipes,
            ours=bool(adaptations) or any(recipe.ours for recipe in self._recipes),
            memory=self._memory(parts),
            validates=training_validates or a_part_validates,
        )
        if problem := next(stream_problems(method, self._spec), None):
            raise self._document.error(self._at, f"{self._label}: {problem}")
        return method

    def _head(self) -> HeadOptions:
        """Returns the head that the entry or its recipes name, with its options."""
        name = self._head_name()
        layers: list[Layer] = []
        for recipe in self._recipes:
            # A recipe's head without a name has options for the default head, and gives way to any other.
            if recipe.head.get("name", DEFAULT_HEAD) == name:
                layers.append((self._at, recipe.head))
        layers += self._shared_options(name)
        layers.append(((*self._at, "head"), self._entry.head))
        layers = [(at, _without_name(values)) for at, values in layers]
        layers.append(self._searched_layer(name))
        return checked(self._catalogue.heads[name], layers, self._document)

    def _head_name(self) -> str:
        of_recipes = [recipe.head["name"] for recipe in self._recipes if "name" in recipe.head]
        of_recipes = list(dict.fromkeys(of_recipes))
        if "name" in self._entry.head:
            typed = self._entry.head["name"]
        elif len(of_recipes) > 1:
            problem = f"these recipes use different heads, {' and '.join(of_recipes)}. Set `head`."
            raise self._document.error(self._at, problem)
        elif of_recipes:
            typed = of_recipes[0]
        else:
            typed = DEFAULT_HEAD
        return registered_name(str(typed), self._catalogue.heads, "head", (*self._at, "head"), self._document)

    def _parts(self, head: HeadOptions, adaptations: list[Adaptation]) -> dict[str, PartOptions]:
        """Returns the parts of the head, the recipes and the entry, less those under `without`, in acting order."""
        offered = self._catalogue.parts
        defaults = self._default_options(head, adaptations)
        of_entry = {self._part_name(typed, (*self._at, "parts", typed)) for typed in self._entry.parts}

        present = dict.fromkeys([*defaults, *of_entry])
        for position, typed in enumerate(self._entry.without):
            at = (*self._at, "without", position)
            del present[registered_name(typed, present, "part of this method", at, self._document)]
        for adaptation in adaptations:
            for name in set(adaptation.without) - of_entry:
                present.pop(name, None)

        parts = {}
        for name in sorted(present, key=lambda name: (offered[name].order, name)):
            # The empty layer gives an error a place even if nobody has stated an option.
            layers = [(self._at, {}), *defaults.get(name, []), *self._stated_options(name)]
            parts[name] = checked(offered[name], layers, self._document)
        return parts

    def _default_options(self, head: HeadOptions, adaptations: list[Adaptation]) -> dict[str, list[Layer]]:
        """Returns the parts that come with the head and the recipes, each with the options that the recipes give it."""
        defaults: dict[str, list[Layer]] = {name: [] for name in head.parts}
        givers: list[Recipe | Adaptation] = [*self._recipes, *adaptations]
        for giver in givers:
            for typed, options in giver.parts.items():
                name = self._part_name(typed, self._at)
                defaults.setdefault(name, []).append((self._at, options))
        return defaults

    def _part_name(self, typed: str, at: Key) -> str:
        return registered_name(typed, self._catalogue.parts, "part", at, self._document)

    def _stated_options(self, part: str) -> list[Layer]:
        """Returns all that the spec says of one of this method's parts, from the most general to the most specific."""
        layers = self._shared_options(part)
        layers += _layers_for(part, (*self._at, "parts"), self._entry.parts)
        if part in self._searched:
            layers.append(self._searched_layer(part))
        return layers

    def _shared_options(self, name: str) -> list[Layer]:
        """Returns what `options` and then `per_recipe` say of a head or part."""
        layers = _layers_for(name, ("options",), self._spec.options)
        for at, settings in self._per_recipe():
            layers += _layers_for(name, (*at, "options"), settings.options)
        return layers

    def _per_recipe(self) -> list[tuple[Key, RecipeSettings]]:
        """Returns what `per_recipe` gives each of the entry's recipes, with the key that it stands under."""
        found: list[tuple[Key, RecipeSettings]] = []
        for recipe in self._entry.recipes:
            for typed, settings in self._spec.per_recipe.items():
                if plain_name(typed) == plain_name(recipe):
                    found.append((("per_recipe", typed), settings))
        return found

    def _searched_layer(self, section: str) -> Layer:
        """Returns the candidate's values for a head, a part, `train` or `backbone`."""
        return (*self._at, "search", section), self._searched.get(section, {})

    def _backbone_layers(self) -> list[Layer]:
        """Returns the layers that say something of the backbone. An error is placed at the last of them."""
        of_spec: Layer = (("backbone",), self._spec.backbone)
        of_entry: Layer = ((*self._at, "backbone"), self._entry.backbone)
        stated = [(at, values) for at, values in (of_spec, of_entry, self._searched_layer("backbone")) if values]
        return stated or [of_spec]

    def _train(self, head: HeadOptions, parts: dict[str, PartOptions], backbone: Backbone) -> Train:
        search = self._entry.search
        training = TrainingResolver(
            document=self._document,
            at=self._at,
            head=head,
            recipes=self._recipes,
            pretrained=backbone.pretrained,
            dataset=self._spec.dataset.name,
            data_defaults=self._data_defaults,
            stated=self._train_layers(),
            searched_keys=search if isinstance(search, dict) else (),
            trains_on_memory=any(part.starts_over == "memory" for part in parts.values()),
        )
        return training.resolve(self._searched_layer("train"))

    def _train_layers(self) -> list[Layer]:
        """Returns what the spec, `per_recipe` and the entry say under `train`."""
        layers: list[Layer] = [(("train",), self._spec.train)]
        for at, settings in self._per_recipe():
            if settings.train:
                self._check_rate_suits_optimizer(settings.train)
                layers.append(((*at, "train"), settings.train))
                # Of a combination, the first recipe says how it trains, as it does for its paper's schedule.
                break
        layers.append(((*self._at, "train"), self._entry.train))
        return layers

    def _check_rate_suits_optimizer(self, of_recipe: Values) -> None:
        """Refuses the spec's `train.lr` if it would reach another kind of optimiser, which `per_recipe` names."""
        shared = self._spec.train
        gets_shared_rate = "lr" in shared and "lr" not in of_recipe and "lr" not in self._entry.train
        if not gets_shared_rate or "optimizer" not in of_recipe:
            return
        if family_of(of_recipe["optimizer"]) != family_of(shared.get("optimizer")):
            problem = f"train.lr is for {shared.get('optimizer', 'adam')}, and `per_recipe` gives this method"
            fix = "Give it a rate of its own, there or in its entry, or set train.optimizer beside train.lr."
            raise self._document.error(self._at, f"{problem} {of_recipe['optimizer']}. {fix}")

    def _memory(self, parts: dict[str, PartOptions]) -> Memory | None:
        """Returns the budget of stored images, or `None` if no part stores any.

        The most specific budget wins: the entry's, then one that the spec states among a part's options, then the
        spec's `memory`, and last the part's default.
        """
        budgets = {}
        for name, part in parts.items():
            if budget := part.memory_budget():
                budgets[name] = budget
        if not budgets:
            if self._entry.memory:
                raise self._document.error((*self._at, "memory"), "this method stores no images. Remove this key.")
            return None
        if self._entry.memory:
            for name, options in self._entry.parts.items():
                if plain_name(name) in budgets and options.keys() & set(BUDGET_KEYS):
                    problem = "the entry's `memory` states this method's budget too. Keep one of the two."
                    raise self._document.error((*self._at, "parts", name), problem)
            return self._entry.memory
        if self._spec.memory and not any(self._states_budget_of(name) for name in budgets):
            return self._spec.memory
        different_budgets = set(budgets.values())
        if len(different_budgets) > 1:
            problem = f"{' and '.join(budgets)} have different memory budgets."
            raise self._document.error(self._at, f"{problem} Drop one, or set `memory` for both.")
        return Memory.of(different_budgets.pop())

    def _states_budget_of(self, part: str) -> bool:
        return any(options.keys() & BUDGET_KEYS for _, options in self._stated_options(part))


def nested(params: Values) -> Values:
    """Turns dotted keys into sections: `{"train.lr": 1}` gives `{"train": {"lr": 1}}`."""
    result: Values = {}
    for key, value in params.items():
        result = merge(result, nest(key.split("."), value))
    return result


def _layers_for(name: str, at: Key, section: dict[str, Values]) -> list[Layer]:
    """Returns the options that the section at `at` has for a head or part, however its name was typed there."""
    return [((*at, typed), options) for typed, options in section.items() if plain_name(typed) == name]


def _without_name(head: Mapping[str, Any]) -> Values:
    return {key: value for key, value in head.items() if key != "name"}
