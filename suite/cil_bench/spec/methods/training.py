"""Works out how one method trains, from the layers of `train` settings that concern it."""

from collections.abc import Sequence
from dataclasses import dataclass

from cil_bench.plugin import PROTOTYPES, HeadOptions
from cil_bench.spec.optimizers import DEFAULT_FAMILY, Family, family_of, usual_rate, without_keys, without_outdated_keys
from cil_bench.spec.reading.checking import Layer, checked
from cil_bench.spec.reading.document import Document, merge
from cil_bench.spec.reading.yaml_reader import Key
from cil_bench.spec.schema import Recipe
from cil_bench.spec.training import Train
from cil_bench.spec.values import Values

# No recipe searches Adam's rate above this, and SGD's rates start about here.
_HIGHEST_RATE_OF_ADAM = 0.03


@dataclass(frozen=True)
class TrainingResolver:
    """Settings apply in rising order: the data's, the paper's schedule, the head's, the recipes', and the spec's."""

    document: Document
    at: Key
    """The key of the method's entry."""
    head: HeadOptions
    recipes: Sequence[Recipe]
    pretrained: bool
    dataset: str
    """The name of the data set."""
    data_defaults: Values
    stated: Sequence[Layer]
    """What the spec says, in rising order."""
    searches_own_rates: bool
    """Whether the entry's own search space lists rates."""

    def resolve(self, searched: Layer) -> Train:
        """With the values of a search's candidate on top."""
        of_head = [self.head.train, self.head.pretrained_train] if self.pretrained else [self.head.train]
        made_with = [(self.at, train) for train in [*of_head, *(recipe.train for recipe in self.recipes)]]
        stated = [*made_with, *self.stated, searched]
        paper = {} if _states(stated, "epochs") else self._paper_schedule()
        # A rate on its own means the same with and without `epochs`, so the paper's optimiser does not get it.
        has_own_rate = self.searches_own_rates or _states(self.stated, "lr")
        displaces_sgd = has_own_rate and paper.get("optimizer") == "sgd" and not _states(stated, "optimizer")
        if has_own_rate:
            paper = without_keys(paper, {"optimizer", "lr"})
        if "first_task" in paper:
            # What the spec says of all tasks holds in the first too.
            unstated = {key: value for key, value in paper["first_task"].items() if not _states(self.stated, key)}
            paper = paper | {"first_task": unstated}
        layers = [(self.at, self.data_defaults), (self.at, paper), *stated]
        train = checked(Train, self._with_paired_rates(layers), self.document)
        if displaces_sgd and train.lr > _HIGHEST_RATE_OF_ADAM:
            problem = f"a rate of {train.lr:g} would go to {train.optimizer}, and looks meant for sgd."
            raise self.document.error(self.at, f"{problem} Set train.optimizer beside train.lr.")
        return train

    def _paper_schedule(self) -> Values:
        """That of the first recipe with one. A recipe that brings its own optimiser goes before those that do not."""
        for recipe in sorted(self.recipes, key=lambda recipe: "optimizer" not in recipe.train):
            # A prototype head brings its own way of training, which a schedule for another head would upset.
            if PROTOTYPES in self.head.provides and "name" not in recipe.head:
                continue
            schedule = recipe.paper_schedule
            if self.pretrained and recipe.pretrained_schedule is not None:
                schedule = recipe.pretrained_schedule
            if schedule:
                return merge(self._usual_augmentation(), schedule)
        return {}

    def _usual_augmentation(self) -> Values:
        """The papers' schedules for CIFAR are long, and overfit without the shifted crops that all of them use."""
        return {"augment": {"crop_padding": 4}} if self.dataset in ("cifar10", "cifar100") else {}

    def _with_paired_rates(self, layers: Sequence[Layer]) -> list[Layer]:
        """A layer that changes the optimiser without giving a rate gets the usual rate of the new one."""
        paired: list[Layer] = []
        family = DEFAULT_FAMILY
        has_loose_rate = False
        for at, written in layers:
            values = dict(written)
            paired = [(key, without_outdated_keys(lower, values)) for key, lower in paired]
            if "optimizer" in values:
                # The spec may give a rate, and leave it to each entry to say which optimiser it is for.
                if family_of(values["optimizer"]) != family and not has_loose_rate:
                    values.setdefault("lr", usual_rate(family_of(values["optimizer"]), self.pretrained))
                family = family_of(values["optimizer"])
                has_loose_rate = False
            elif "lr" in values:
                has_loose_rate = True
            paired.append((at, values))
        return self._with_first_tasks_rate(paired, family)

    def _with_first_tasks_rate(self, layers: list[Layer], family: Family) -> list[Layer]:
        first_task: Values = {}
        for _, values in layers:
            if isinstance(values.get("first_task"), dict):
                first_task |= values["first_task"]
        if "optimizer" not in first_task or family_of(first_task["optimizer"]) == family or "lr" in first_task:
            return layers
        rate = usual_rate(family_of(first_task["optimizer"]), self.pretrained)
        return [(self.at, {"first_task": {"lr": rate}}), *layers]


def _states(layers: Sequence[Layer], key: str) -> bool:
    return any(key in values for _, values in layers)
