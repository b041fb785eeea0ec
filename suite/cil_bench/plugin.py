"""The public API for declaring heads, parts, recipes and metrics. It needs no torch, so `validate` stays quick."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

__all__ = [
    "PROTOTYPES",
    "DatasetReader",
    "Group",
    "HeadOptions",
    "MemoryBudget",
    "Metric",
    "PartOptions",
    "Plugin",
    "TextHeadOptions",
]

PROTOTYPES = "prototypes"
"""A `PrototypeHead` provides this. Its output has similarity maps, so it gets an IoU and explanations."""

Group = Literal["backbone", "shared", "old_classes", "new_classes", "adapter", "parts"]
"""These are the parameter groups. `shared` is the head's layers that belong to no one class, `adapter` is what parts
have added to the network, and `parts` is their own `trained_parameters`."""

DatasetReader = Callable[[Path | None], Iterable[tuple[Any, str, Literal["train", "test"]]]]
"""Given `dataset.root`, it yields each image with its class and split. Images are paths, or else uint8 NumPy arrays."""

StartsOver = Literal["all", "memory"]


class Model(BaseModel):
    """Holds checked, plain data. It cannot be changed, and refuses unknown fields and values of other types."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)


class Options(Model):
    """What heads and parts both declare. `HeadOptions` and `PartOptions` explain the class variables."""

    name: ClassVar[str]
    implementation: ClassVar[str]
    version: ClassVar[int] = 1
    provides: ClassVar[tuple[str, ...]] = ()
    needs_disjoint_tasks: ClassVar[bool] = True

    @classmethod
    def __pydantic_init_subclass__(cls, **arguments: Any) -> None:
        super().__pydantic_init_subclass__(**arguments)
        # A subclass may run other code, so it must declare `False` for itself.
        if "needs_disjoint_tasks" not in vars(cls):
            cls.needs_disjoint_tasks = True

    def build(self, *arguments: object) -> Any:
        """Imports the class that `implementation` names, and builds it from these options and `arguments`."""
        module_name, _, class_name = self.implementation.rpartition(":")
        module = import_module(module_name or type(self).__module__)
        return getattr(module, class_name)(self, *arguments)

    def layers(self) -> Sequence[str]:
        """Returns the backbone's layers that it adapts or records, as names or patterns such as `*.attn.qkv`.

        A backbone that lacks one is refused before any training.
        """
        return ()

    def objection(self, parts: Mapping[str, "PartOptions"]) -> str | None:
        """Returns why it cannot work beside the method's `parts`, and the fix. The spec is then refused."""
        return None

    def caution(self, tasks: Sequence[Sequence[int]], parts: Mapping[str, "PartOptions"]) -> str | None:
        """Returns what a reader must know of its results. `validate` and the leaderboard show the text.

        For each task, `tasks` has the number of training images of each class. A stream in which classes return is
        given as one task.
        """
        return None


class HeadOptions(Options):
    """Declares a head, which is built as `implementation(options, channels)`.

    A subclass's annotated fields are the options that a spec can set. Its class variables describe the head:

    Attributes:
        name: What specs call it. It is required.
        implementation: The `Head` class, as `module:Class`, or as `Class` if it is in the same module. It is
            required, and is imported only to train.
        version: Raise it when a change to an installed package alters any number, so that stored results are not
            reused. A plug-in in your own files gets a new version with every edit.
        provides: Names of what it offers to parts, such as `PROTOTYPES`. Parts list them in `needs`.
        needs_disjoint_tasks: True if it takes `ctx.classes` for all of a task's labels. It is then refused on a stream
            in which a class returns or a task brings none. A subclass does not inherit `False`.
        parts: The names of the parts that every method on this head starts with.
        train: Training settings that suit this head. Recipes and specs override them.
        pretrained_train: Settings that override `train` if the backbone is pretrained.
        averages_map: True if it reads nothing but the feature map's mean. A frozen backbone's stored features are
            then far smaller.
    """

    parts: ClassVar[tuple[str, ...]] = ()
    train: ClassVar[Mapping[str, Any]] = {}
    pretrained_train: ClassVar[Mapping[str, Any]] = {}
    averages_map: ClassVar[bool] = False


def _with_place_for_name(template: str) -> str:
    if "{}" not in template:
        raise ValueError('needs {} where the name of the class goes, as in "a photo of a {}."')
    return template


class TextHeadOptions(HeadOptions):
    """Declares a head that reads the classes' names through a CLIP's text tower. It gets them as `Head.texts`.

    Attributes:
        templates: The sentences that are embedded for each class. `{}` stands for its name.
        names: What to call classes in them, by the names that the data set has. Other classes lose a leading number
            and their underscores, and ImageNet's WordNet ids become their first English names.
    """

    templates: Annotated[
        list[Annotated[str, AfterValidator(_with_place_for_name)]], Field(min_length=1, max_length=100)
    ] = ["a photo of a {}."]
    names: dict[str, Annotated[str, Field(min_length=1)]] = {}


@dataclass(frozen=True)
class MemoryBudget:
    """Says how many images a method may store.

    Attributes:
        images: The number of images.
        per_class: True if that number is for each class, and false if it is for all classes together.
    """

    images: int
    per_class: bool


class PartOptions(Options):
    """Declares a part, which is built as `implementation(options)`.

    A subclass's annotated fields are the options that a spec can set. Its class variables describe the part:

    Attributes:
        name: What specs call it. It is required.
        implementation: The `Part` class, as `module:Class`, or as `Class` if it is in the same module. It is
            required, and is imported only to train.
        version: Raise it when a change to an installed package alters any number, so that stored results are not
            reused. A plug-in in your own files gets a new version with every edit.
        provides: Names of what it offers to other parts, which list them in `needs`.
        needs_disjoint_tasks: True if it takes `ctx.classes` for all of a task's labels. It is then refused on a stream
            in which a class returns or a task brings none. A subclass does not inherit `False`.
        needs: Names of what the head or another part must provide, such as `PROTOTYPES`.
        role: A name for its job, if a method can have only one part that does this job.
        order: Parts' hooks run by rising order, and then by name, however the spec lists the parts.
        uses_teacher: True if it reads `ctx.teacher` or `step.teacher`, the network as the previous task left it.
        step_cost: Roughly how much its own passes add to a training step, in plain steps and without the teacher's.
            The trials that seem longest start first.
        trains_later_tasks: False if its `phases` leaves nothing to train after the first task. The time left then
            counts no epochs for those.
        reads_positions: True if it is of no use on a feature map of one position. Its method then gets the whole
            map by default.
        needs_transformer: True if it works on a transformer's blocks. `validate` then refuses the convolutional
            families by name.
        validates: True if it reads `ctx.validation`. Images are held out only for a method that has a use for them.
        fits: The parameter groups that it sets by itself, and that may therefore change though no phase trains them.
        first_task: False if it has no say in the first task's training, which can then be shared with other methods.
        first_task_loss: False if it gives no loss in the first task. A method that is left without any is refused.
        later_options: The names of the options that make no difference to the first task's training. Trials that
            differ only in these share that task, unless it reads one of them after all.
        task_passes: How often it goes through a task's images, besides the training that the spec describes: 0, 1 or
            `"several"`. An online stream allows one pass in all. A subclass does not inherit the value.
        takes_mixed_images: True if it is right on batches that CutMix or mixup have changed, because it reads no
            labels of the batch, or reads `batch.mixed` too. A subclass does not inherit `True`.
        gives_logits: True if its `scores` are still logits, and not cosines or distances. Metrics that read them as
            probabilities, such as `calibration_error`, stay empty otherwise.
        starts_over: If it is set, every task trains a new network, as one task of all classes so far. With `"all"`
            that network gets all their images, and the method is on the `bound` track. With `"memory"` it gets only
            a random sample of them, within this part's `memory_budget`.
    """

    needs: ClassVar[tuple[str, ...]] = ()
    role: ClassVar[str | None] = None
    order: ClassVar[int] = 0
    uses_teacher: ClassVar[bool] = False
    step_cost: ClassVar[float] = 0.0
    trains_later_tasks: ClassVar[bool] = True
    reads_positions: ClassVar[bool] = False
    needs_transformer: ClassVar[bool] = False
    validates: ClassVar[bool] = False
    fits: ClassVar[tuple[Group, ...]] = ()
    first_task: ClassVar[bool] = True
    first_task_loss: ClassVar[bool] = True
    later_options: ClassVar[frozenset[str]] = frozenset()
    task_passes: ClassVar[Literal[0, 1, "several"]] = "several"
    takes_mixed_images: ClassVar[bool] = False
    gives_logits: ClassVar[bool] = False
    starts_over: ClassVar[StartsOver | None] = None

    # This is a slot and not a field, so it is never dumped, compared or copied.
    __slots__ = ("_on_later_read",)

    @classmethod
    def __pydantic_init_subclass__(cls, **arguments: Any) -> None:
        super().__pydantic_init_subclass__(**arguments)
        if "task_passes" not in vars(cls):
            cls.task_passes = "several"
        if "takes_mixed_images" not in vars(cls):
            cls.takes_mixed_images = False

    def trains_first_task(self, pretrained: bool) -> bool:
        """Returns whether it has a say in the first task's training. Override it if that depends on the backbone."""
        return self.first_task or self.starts_over is not None

    def prevents_training(self, pretrained: bool) -> bool:
        """Returns whether its `phases` leaves nothing to train in any task."""
        return False

    def memory_budget(self) -> MemoryBudget | None:
        """Returns a budget to give the method a memory of images, which puts it on the `exemplars` track.

        The spec's `memory` replaces the budget, so read it from `ctx.memory` during training.
        """
        return None

    def bytes_beside_image(self, classes: int) -> int:
        """Returns what it keeps with each stored image after so many classes, which counts against `memory.bytes`."""
        return 0

    def _report_later_reads(self, listener: Callable[[str], None]) -> None:
        """From now on, `listener` is called with the name of each of the `later_options` that is read."""
        object.__setattr__(self, "_on_later_read", listener)

    # A type checker that saw this method would accept any attribute, however it was misspelt.
    if not TYPE_CHECKING:

        def __getattribute__(self, name):
            for option in type(self).later_options:
                # Dumping or copying the options reads all of them at once, through `__dict__`.
                if name in (option, "__dict__") and hasattr(self, "_on_later_read"):
                    self._on_later_read(option)
            return object.__getattribute__(self, name)


@dataclass(frozen=True)
class Metric:
    """Declares a number that is measured on the test images after each task, and becomes a column of the results.

        def accuracy_on_first_task(scores, labels, tasks):
            is_of_first = labels < tasks[0].stop
            return (scores.argmax(1) == labels)[is_of_first].float().mean()

        plugin = Plugin(metrics=[Metric("first_task_acc", accuracy_on_first_task)])

    Attributes:
        name: Its column, in small letters, digits and underscores.
        measure: It gets the (images, classes seen) `scores` and the (images,) true `labels`, as tensors on the CPU,
            and for each of the `tasks` so far the range of its new labels. It returns a number, or `None` for none.
        title: The heading of its column. By default it is the name.
        definition: The sentence that explains it in captions. By default it is the first line of the docstring.
        lower_is_better: Whether the lowest value ranks first.
        is_fraction: Whether it is a share of 1, which `--percent` then multiplies by 100.
        is_detail: Whether tables leave it out where space is short.
        needs_logits: True if it reads the scores' softmax as probabilities. It then stays empty for a method whose
            scores are cosines or distances.
        version: Raise it when a change to an installed package alters any value. A metric in your own files gets a
            new version with every edit.
    """

    name: str
    measure: Callable[[Any, Any, Sequence[range]], Any]
    title: str = ""
    definition: str = ""
    lower_is_better: bool = False
    is_fraction: bool = False
    is_detail: bool = False
    needs_logits: bool = False
    version: int = 1

    def __post_init__(self) -> None:
        try:
            inspect.signature(self.measure).bind("scores", "labels", "tasks")
        except TypeError:
            raise TypeError(f"the metric {self.name!r} must be a function of (scores, labels, tasks).") from None


@dataclass(frozen=True)
class Plugin:
    """Holds what a file offers as its variable `plugin`, or a package through the `cil_bench.plugins` entry point.

    Attributes:
        heads: The classes that declare its heads.
        parts: The classes that declare its parts.
        recipes: A folder of YAML files, each a recipe that is named after its file.
        datasets: Functions that list a data set's images, by the names that specs use.
        other_names: What papers call its recipes, such as `{"der++": "derpp"}`. Whoever types such a name is led to
            the recipe.
        inputs: Files and folders that its results depend on, by their paths from its folder. An edit of one trains
            its methods again. A file that the code names in a string counts without being listed, and `cil-bench
            check` finds the others. Neither this nor `ignored` has any effect on an installed package.
        ignored: Files and folders that its code names, and that its results do not depend on, such as a log.
        metrics: Its metrics. In your own files, they need a file that has no heads and parts, and that none imports.
    """

    heads: Sequence[type[HeadOptions]] = ()
    parts: Sequence[type[PartOptions]] = ()
    recipes: Path | None = None
    datasets: Mapping[str, DatasetReader] = field(default_factory=dict)
    other_names: Mapping[str, str] = field(default_factory=dict)
    inputs: Sequence[str | Path] = ()
    ignored: Sequence[str | Path] = ()
    metrics: Sequence[Metric] = ()

    def __post_init__(self) -> None:
        for name, paths in (("inputs", self.inputs), ("ignored", self.ignored)):
            is_list = isinstance(paths, Sequence) and not isinstance(paths, str)
            if not is_list or not all(isinstance(path, str | Path) for path in paths):
                raise TypeError(f"`{name}` must be a list of paths, not {paths!r}.")
        if not isinstance(self.metrics, Sequence) or not all(isinstance(each, Metric) for each in self.metrics):
            raise TypeError('`metrics` must be a list such as [Metric("name", function)].')
