"""Public API for declaring heads, parts and recipes. It needs no torch, so `validate` stays quick."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict

__all__ = ["PROTOTYPES", "DatasetReader", "Group", "HeadOptions", "MemoryBudget", "PartOptions", "Plugin"]

PROTOTYPES = "prototypes"
"""Provided by a `PrototypeHead`, whose output has similarity maps. Such a head gets an IoU and explanations."""

Group = Literal["backbone", "shared", "old_classes", "new_classes", "adapter", "parts"]
"""The parameter groups. `shared` is the head's layers that belong to no one class, `adapter` is what parts have added
to the network, and `parts` is their own `trained_parameters`."""

DatasetReader = Callable[[Path | None], Iterable[tuple[Any, str, Literal["train", "test"]]]]
"""Given `dataset.root`, yields each image with its class and split. Images are paths, or else uint8 NumPy arrays."""

StartsOver = Literal["all", "memory"]


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)


class Options(Model):
    """The fields are what a spec can set; the class variables describe the component to the planner."""

    name: ClassVar[str]
    implementation: ClassVar[str]
    """`module:Class`, or `Class` in the module of the options. It is imported only to train."""
    version: ClassVar[int] = 1
    """Raise it when the numbers change, so that stored results are not reused."""
    provides: ClassVar[tuple[str, ...]] = ()
    needs_disjoint_tasks: ClassVar[bool] = True
    """True if it takes `ctx.classes` for all of a task's labels. It is then refused on a stream in which a class
    returns or a task brings none. A subclass may run other code, so it does not inherit `False`."""

    @classmethod
    def __pydantic_init_subclass__(cls, **arguments: Any) -> None:
        super().__pydantic_init_subclass__(**arguments)
        if "needs_disjoint_tasks" not in vars(cls):
            cls.needs_disjoint_tasks = True

    def build(self, *arguments: object) -> Any:
        module, _, class_name = self.implementation.rpartition(":")
        return getattr(import_module(module or type(self).__module__), class_name)(self, *arguments)

    def layers(self) -> Sequence[str]:
        """The backbone's layers that it adapts or records, as names or patterns such as `*.attn.qkv`.

        A backbone that lacks one is refused before any training.
        """
        return ()

    def objection(self, parts: Mapping[str, "PartOptions"]) -> str | None:
        """Why this cannot work beside `parts`, and the fix."""
        return None

    def caution(self, tasks: Sequence[Sequence[int]], parts: Mapping[str, "PartOptions"]) -> str | None:
        """What a reader must know of its results on such tasks. `validate` and the leaderboard show it."""
        return None


class HeadOptions(Options):
    """Declares a head, which is built as `implementation(options, channels)`."""

    parts: ClassVar[tuple[str, ...]] = ()
    """The parts that every method on this head starts with."""
    train: ClassVar[Mapping[str, Any]] = {}
    """Training settings that suit this head. Recipes and specs override them."""
    pretrained_train: ClassVar[Mapping[str, Any]] = {}
    """Laid over `train` if the backbone is pretrained."""
    averages_map: ClassVar[bool] = False
    """True if it reads nothing but the feature map's mean. A frozen backbone's stored features are then far smaller."""


@dataclass(frozen=True)
class MemoryBudget:
    """How many images a method may store: `images` of each class, or that many in all."""

    images: int
    per_class: bool


class PartOptions(Options):
    """Declares a part, which is built as `implementation(options)`."""

    needs: ClassVar[tuple[str, ...]] = ()
    """What the head or another part must provide."""
    role: ClassVar[str | None] = None
    """A method can have one part in each role."""
    order: ClassVar[int] = 0
    """Hooks run by rising order, then by name, however the spec lists the parts."""
    uses_teacher: ClassVar[bool] = False
    reads_positions: ClassVar[bool] = False
    """True if it is of no use on a feature map of one position. Its method then gets the whole map by default."""
    needs_transformer: ClassVar[bool] = False
    """True if it works on a transformer's blocks. `validate` then refuses the convolutional families by name."""
    validates: ClassVar[bool] = False
    """True if it reads `ctx.validation`. Images are held out only for a method that has a use for them."""
    fits: ClassVar[tuple[Group, ...]] = ()
    """Groups that it sets by itself, and that may therefore change though no phase trains them."""
    first_task: ClassVar[bool] = True
    """If false, the part has no say in the first task's training, which can then be shared with other methods."""
    first_task_loss: ClassVar[bool] = True
    """False if it gives no loss in the first task. A method that is left without any is refused."""
    later_options: ClassVar[frozenset[str]] = frozenset()
    """Options that make no difference to the first task's training."""
    starts_over: ClassVar[StartsOver | None] = None
    """Each step trains a new network, as one task of all classes so far.

    `all` gives it all their images, and puts the method on the `bound` track. `memory` gives it only a random sample
    of them, within this part's `memory_budget`.
    """

    def trains_first_task(self, pretrained: bool) -> bool:
        return self.first_task or self.starts_over is not None

    def prevents_training(self, pretrained: bool) -> bool:
        """Whether its `phases` leaves nothing to train in any task."""
        return False

    def memory_budget(self) -> MemoryBudget | None:
        """Declaring a budget gives parts a memory of images, and puts the method on the `exemplars` track.

        The spec's `memory` replaces the budget, so read it from `ctx.memory` during training.
        """
        return None


@dataclass(frozen=True)
class Plugin:
    """What a package offers through the `cil_bench.plugins` entry point, or a file as its `plugin` variable."""

    heads: Sequence[type[HeadOptions]] = ()
    parts: Sequence[type[PartOptions]] = ()
    recipes: Path | None = None
    """A folder of YAML files, each a recipe named after its file."""
    datasets: Mapping[str, DatasetReader] = field(default_factory=dict)
    other_names: Mapping[str, str] = field(default_factory=dict)
    """What papers call its recipes, such as `der++` for `derpp`. Whoever types such a name is led to the recipe."""
