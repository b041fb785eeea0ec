"""The base class of the parts that replay from a reservoir."""

from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Part, TrainingStep
from cil_methods.heads.reserved import all_logits
from cil_methods.reservoir.options import ReservoirOptions
from cil_methods.reservoir.sampling import Allotment, admitted


def replay_loss(replayed: TrainingStep) -> Tensor:
    """Returns the cross-entropy of a replayed batch, over all of the head's outputs."""
    return functional.cross_entropy(all_logits(replayed.student), replayed.batch.labels)


class Reservoir(Part):
    """Keeps a random sample of the images that training has shown, and updates it after every step.

    A *place* is a position in the reservoir. During a task, each place holds only a row of the memory's images
    followed by the task's. The memory itself is replaced once, when the task ends.

    Under a `total` budget it is Mammoth's one reservoir of all showings. Under `per_class` it follows an `Allotment`.
    """

    options: ReservoirOptions

    def __init__(self, options: ReservoirOptions) -> None:
        super().__init__(options)
        self._rows: list[int] = []
        self._shown = 0
        self._allotment: Allotment | None = None

    def begin_task(self, ctx: Context) -> None:
        self._images = ctx.memory.images + ctx.train
        if ctx.memory.budget.per_class:
            last = self._allotment or Allotment.empty()
            self._allotment = last.following(len(self._rows), len(ctx.train), ctx.memory.capacity(ctx.classes.stop))
            self._shown = 0
            self.keep_only(torch.randperm(len(self._rows))[: self._allotment.old_places])

    def keep_only(self, places: Tensor) -> None:
        """Empties all other places, and moves these to the front."""
        self._rows = [self._rows[place] for place in places.tolist()]

    def replayed(self, step: TrainingStep) -> tuple[Tensor, TrainingStep]:
        """Draws some places, and returns them with an augmented batch of their images."""
        places = torch.randperm(len(self._rows))[: self.options.batch_size or step.ctx.batch_size]
        rows = torch.tensor([self._rows[place] for place in places.tolist()])
        return places, step.ctx.augmented(self._images, rows)

    def after_step(self, step: TrainingStep) -> None:
        ctx = step.ctx
        rows = step.batch.rows
        if rows is None or ctx.phase is None or ctx.phase.data is not ctx.train:
            raise RuntimeError(f"{self.options.name} stores the task's own images, and another part has changed them.")
        batch = (rows + len(ctx.memory.images)).tolist()
        if self._allotment:
            taken = self._allotment.admitted(batch, self._shown, self._rows)
        else:
            taken = admitted(len(batch), self._shown, len(self._rows), ctx.memory.capacity(ctx.classes.stop))
        self._shown += len(batch)
        for place, image in taken.items():
            if place < len(self._rows):
                self._rows[place] = batch[image]
            else:
                self._rows.append(batch[image])
        if taken:
            self.stored(step, torch.tensor(list(taken)), torch.tensor(list(taken.values())))

    def stored(self, step: TrainingStep, places: Tensor, images: Tensor) -> None:
        """Tells a subclass that the batch's images at the indices `images` have taken these `places`."""

    def end_task(self, ctx: Context) -> None:
        ctx.memory.replace(self._images.subset(torch.tensor(self._rows, dtype=torch.long)), ctx.classes.stop)
        self._rows = list(range(len(self._rows)))
        del self._images

    def get_extra_state(self) -> dict[str, Any]:
        allotment = asdict(self._allotment) if self._allotment else None
        return {"rows": list(self._rows), "shown": self._shown, "allotment": allotment}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self._rows = list(state["rows"])
        self._shown = state["shown"]
        self._allotment = Allotment(**state["allotment"]) if state["allotment"] else None
