"""Everything that a part can see during a task."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import torch
from torch import Tensor

from cil_bench.data.images import Batch, Images
from cil_bench.networks.head import Output
from cil_bench.networks.network import Network
from cil_bench.training.feeder import Feeder
from cil_bench.training.memory import Memory
from cil_bench.training.part import Part
from cil_bench.training.phase import Phase
from cil_bench.training.sharing import SharingWatch
from cil_bench.training.step import TrainingStep

P = TypeVar("P", bound=Part)


@dataclass
class Context:
    """Holds this task's training and validation images, and no way to any others."""

    network: Network
    train: Images
    _validation: Images
    _may_validate: bool
    _parts: Sequence[Part]
    _feeder: Feeder
    _sharing: SharingWatch
    _teacher: Network | None = None
    _memory: Memory | None = None
    epoch: int = 0
    """Epochs finished in this task, over all phases."""
    epochs: int = 0
    """Epochs planned for this task; known once `phases` has run. Early stopping lowers it."""
    notes: list[str] = field(default_factory=list)
    """Caveats for the reader of the results. They are shown under the leaderboard."""
    _restarts: list[int] = field(default_factory=list)
    phase: Phase | None = None
    """The one that is being trained."""

    @property
    def task(self) -> int:
        """Counts from 0."""
        return len(self.network.tasks) - 1

    @property
    def classes(self) -> range:
        """This task's labels. All lower labels are old."""
        return self.network.tasks[-1]

    @property
    def batch_size(self) -> int:
        """The spec's, for this task. An epoch's last batch may differ."""
        return self._feeder.batch_size

    @property
    def validation(self) -> Images:
        """This task's validation images. There are none if the spec holds none out."""
        if not self._may_validate:
            raise RuntimeError("There are validation images only if a part declares `validates = True`.")
        return self._validation

    @property
    def teacher(self) -> Network:
        """The network as the last task left it, frozen."""
        if self._teacher is None:
            raise RuntimeError("There is a teacher only after the first task, and if a part declares `uses_teacher`.")
        return self._teacher

    @property
    def memory(self) -> Memory:
        self._sharing.note("a part uses the memory in the first task")
        if self._memory is None:
            raise RuntimeError("There is a memory only if a part declares a `memory_budget`.")
        return self._memory

    def restart_validation(self) -> None:
        """Call it in `end_epoch`. Early stopping and plateaus then forget the validation losses before this epoch's."""
        self._restarts.append(self.epoch)

    def parts(self, kind: type[P]) -> list[P]:
        """The method's parts of this class."""
        self._sharing.note("a part looks for other parts in the first task")
        return [part for part in self._parts if isinstance(part, kind)]

    def steps(self, images: Images) -> Iterator[TrainingStep]:
        """`images` in order and unaugmented. Outside the training steps the network is in evaluation mode."""
        for batch, cached in self._feeder.plain(images, self.network):
            yield TrainingStep(self, batch, cached)

    def sample(self, images: Images, count: int) -> TrainingStep:
        """A random, augmented batch of `count` different images, or of all if there are fewer."""
        return self.augmented(images, torch.randperm(len(images))[:count])

    def augmented(self, images: Images, rows: Tensor) -> TrainingStep:
        """An augmented batch of these rows of `images`, in this order."""
        return TrainingStep(self, self._feeder.augmented(images, rows, self.network))

    @torch.no_grad()
    def outputs(self, images: Images) -> Iterator[tuple[Batch, Output]]:
        """The network's outputs on `steps(images)`, without gradients."""
        for step in self.steps(images):
            yield step.batch, step.student

    def embeddings(self, images: Images) -> Tensor:
        """(images, features)."""
        return torch.cat([output.embedding for _, output in self.outputs(images)])
