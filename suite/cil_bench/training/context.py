"""What a part can see: the `Context` of a task, and a `TrainingStep` for each batch.

The two share a module because each leads to the other: a context makes steps, and a step has its context.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import torch
from torch import Tensor, nn

from cil_bench.data.images import Batch, Images
from cil_bench.networks.head import Output
from cil_bench.networks.network import Encoded, Network
from cil_bench.training.feeder import CachedFeatures, Feeder
from cil_bench.training.logbook import Logbook
from cil_bench.training.memory import Memory
from cil_bench.training.phase import Phase
from cil_bench.training.sharing import SharingWatch

KindOfPart = TypeVar("KindOfPart", bound=nn.Module)


@dataclass
class Context:
    """Everything that a part can see during one task. Hooks get it as `ctx`, or as `step.ctx`.

    It holds this task's training and validation images, and no way to any others but the `memory`.

    Attributes:
        network: The network that is being trained.
        train: This task's training images.
        returning_classes: The labels of earlier tasks that this task has training images of, in rising order. There
            are none unless the method's head and all its parts declare `needs_disjoint_tasks = False`.
        epoch: How many epochs of this task are finished, over all its phases.
        epochs: How many epochs are planned for this task. It is known once `phases` has run, and early stopping
            lowers it.
        notes: Caveats for the reader of the results, which a part may append to. The leaderboard shows them.
        phase: The phase that is being trained, or `None` outside the phases.
    """

    network: Network
    train: Images
    returning_classes: Sequence[int]
    _validation: Images
    _may_validate: bool
    _parts: Sequence[nn.Module]
    _feeder: Feeder
    _sharing: SharingWatch
    _teacher: Network | None = None
    _memory: Memory | None = None
    epoch: int = 0
    epochs: int = 0
    notes: list[str] = field(default_factory=list)
    _restarts: list[int] = field(default_factory=list)
    phase: Phase | None = None
    _logbook: Logbook = field(default_factory=Logbook)

    @property
    def task(self) -> int:
        """The number of this task, counted from 0."""
        return len(self.network.tasks) - 1

    @property
    def classes(self) -> range:
        """The labels that are new in this task. All lower labels are old, and `stop` counts the classes seen.

        Where tasks are disjoint, these are all of the task's labels. Elsewhere the range may be empty, and the task
        may have `returning_classes` too.
        """
        return self.network.tasks[-1]

    @property
    def class_names(self) -> tuple[str, ...]:
        """The names of the classes seen, this task's included, by label."""
        return self.network.class_names

    @property
    def batch_size(self) -> int:
        """The spec's batch size for this task. An epoch's last batch may differ."""
        return self._feeder.batch_size

    @property
    def validation(self) -> Images:
        """This task's validation images. There are none if the spec holds none out."""
        if not self._may_validate:
            raise RuntimeError("There are validation images only if a part declares `validates = True`.")
        return self._validation

    @property
    def teacher(self) -> Network:
        """A frozen copy of the network as the last task left it. A part must declare `uses_teacher` to have one."""
        if self._teacher is None:
            raise RuntimeError("There is a teacher only after the first task, and if a part declares `uses_teacher`.")
        return self._teacher

    @property
    def memory(self) -> Memory:
        """The images that the method has stored. A part must declare a `memory_budget` to have one."""
        self._sharing.note("a part uses the memory in the first task")
        if self._memory is None:
            raise RuntimeError("There is a memory only if a part declares a `memory_budget`.")
        return self._memory

    def log(self, name: str, value: float | Tensor) -> None:
        """Records a number for `logged.csv` and MLflow. Several of one name in an epoch, or in a hook, are averaged."""
        self._logbook.add(name, value)

    def restart_validation(self) -> None:
        """Makes early stopping and plateaus forget earlier epochs' validation losses. Call it in `end_epoch`."""
        self._restarts.append(self.epoch)

    def parts(self, kind: type[KindOfPart]) -> list[KindOfPart]:
        """Returns the method's parts that are instances of this class."""
        self._sharing.note("a part looks for other parts in the first task")
        return [part for part in self._parts if isinstance(part, kind)]

    def steps(self, images: Images, batch_size: int | None = None) -> Iterator["TrainingStep"]:
        """Yields `images` in batches, in order and unaugmented. By default a batch has the spec's size.

        The network is in evaluation mode, unless this is called within a training step.
        """
        for batch, cached in self._feeder.plain(images, self.network, batch_size):
            yield TrainingStep(self, batch, cached)

    def sample(self, images: Images, count: int) -> "TrainingStep":
        """Returns a random, augmented batch of `count` different images, or of all if there are fewer."""
        return self.augmented(images, torch.randperm(len(images))[:count])

    def augmented(self, images: Images, rows: Tensor) -> "TrainingStep":
        """Returns an augmented batch of these rows of `images`, in this order."""
        return TrainingStep(self, self._feeder.augmented(images, rows, self.network))

    @torch.no_grad()
    def outputs(self, images: Images) -> Iterator[tuple[Batch, Output]]:
        """Yields each batch of `steps(images)` with the network's output on it, without gradients."""
        for step in self.steps(images):
            yield step.batch, step.student

    def embeddings(self, images: Images) -> Tensor:
        """Returns the (images, features) embeddings of the unaugmented images, without gradients."""
        return torch.cat([output.embedding for _, output in self.outputs(images)])


@dataclass
class TrainingStep:
    """One batch, and what the network and the teacher make of it.

    Each network runs when a part first reads its output, and at most once, however many parts ask.

    Attributes:
        ctx: The context of the task.
        batch: The images and their labels.
    """

    ctx: Context
    batch: Batch
    _cached: CachedFeatures = field(default_factory=CachedFeatures)
    _compiled: Callable[[Network, Tensor], Tensor] | None = None

    @cached_property
    def student(self) -> Output:
        """The output of the network that is being trained."""
        if self._cached.stored is not None:
            return self.ctx.network.head(self._cached.stored)
        return self.ctx.network._output(self._student_encoded)

    @cached_property
    def teacher(self) -> Output:
        """The teacher's output, without gradients. Its logits cover the old classes only."""
        with torch.no_grad():
            if self._cached.stored is not None:
                return self.ctx.teacher.head(self._cached.stored)
            return self.ctx.teacher._output(self._teacher_encoded)

    @property
    def student_map(self) -> Tensor:
        """The (batch, channels, height, width) feature map of the backbone that is being trained."""
        return self._student_encoded.feature_map

    @property
    def teacher_map(self) -> Tensor:
        """The (batch, channels, height, width) feature map of the teacher's backbone, without gradients."""
        return self._teacher_encoded.feature_map

    @cached_property
    def _student_encoded(self) -> Encoded:
        recall = None if self._cached.bare_map is None else self._cached.recall_bare_map
        with self.ctx.network.encoder.recalling(recall):
            return self._encode(self.ctx.network)

    @cached_property
    def _teacher_encoded(self) -> Encoded:
        with torch.no_grad():
            cached_map = self._cached.teacher_map(self.ctx.teacher)
            if cached_map is not None:
                return Encoded(cached_map, extras={})
            return self._encode(self.ctx.teacher)

    def _encode(self, network: Network) -> Encoded:
        if self._compiled:
            return Encoded(self._compiled(network, self._trunk), extras={})
        return network._encode(self._trunk)

    @cached_property
    def _trunk(self) -> Tensor:
        """The output of the backbone's frozen first stages, which the student and the teacher have in common."""
        if self._cached.trunk is not None:
            return self._cached.trunk
        return self.ctx.network.trunk(self.batch.images)
