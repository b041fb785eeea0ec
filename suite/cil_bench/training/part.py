"""The hooks through which a method acts."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from torch import Tensor, nn

from cil_bench.data.images import Batch
from cil_bench.networks.head import Output
from cil_bench.networks.network import Network
from cil_bench.plugin import PartOptions
from cil_bench.training.phase import Phase
from cil_bench.training.step import TrainingStep

if TYPE_CHECKING:
    from cil_bench.training.context import Context


class Part(nn.Module):
    """One idea of a method. Every hook is optional.

    A part is built anew for every task and after every interruption, so whatever it must remember belongs in its
    state dict: in buffers, which may change shape, or in `get_extra_state`. Use torch's global random numbers,
    which are seeded before each hook and each epoch.
    """

    def __init__(self, options: PartOptions) -> None:
        super().__init__()
        self.options = options

    def attach(self, network: Network) -> None:
        """Configures the network, before it has any classes. Weights that it adds train in the group `adapter`."""

    def trained_parameters(self) -> Iterable[nn.Parameter]:
        """Those of the part's own that the loop should train, in the group `parts`."""
        return ()

    def begin_task(self, ctx: "Context") -> None:
        """Runs after the head has grown, and again if the task is resumed.

        With `first_task = False` it does not run in the first task, though `end_task` does.
        """

    def phases(self, ctx: "Context", plan: list[Phase]) -> list[Phase]:
        return plan

    def prepare(self, batch: Batch) -> Batch:
        """Returns a changed copy of a training batch."""
        return batch

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        """Weighted scalar losses, which the loop sums, and logs by name."""
        return {}

    def before_step(self, step: TrainingStep) -> None:
        """May read or change the gradients of the summed losses. `train.clip_norm` and the optimiser come next."""

    def after_step(self, step: TrainingStep) -> None:
        """Sees the new weights, and still the gradients that moved them."""

    def end_epoch(self, ctx: "Context") -> None: ...

    def end_phase(self, ctx: "Context", phase: Phase) -> None:
        """Runs after the phase's last `end_epoch`, and after early stopping has restored the best state."""

    def end_task(self, ctx: "Context") -> None: ...

    def scores(self, output: Output, scores: Tensor) -> Tensor:
        """Changes the (batch, classes) scores by which the method predicts. They start as the logits."""
        return scores

    def variants(self, output: Output) -> dict[str, Tensor]:
        """Other (batch, classes) scores by name. Their accuracy is reported beside the method's, and never ranked."""
        return {}

    def estimated_means(self) -> Tensor | None:
        """Where the part takes each class's mean embedding to be. The evaluator holds that against the true means."""
        return None


def overrides(part: Part, *hooks: str) -> bool:
    return any(getattr(type(part), hook) is not getattr(Part, hook) for hook in hooks)


def gathered(by_part: Mapping[str, Mapping[str, Tensor]], reserved: Iterable[str] = ()) -> dict[str, Tensor]:
    """All parts' named tensors. A name that is already taken gets its part's name in front."""
    found = {}
    taken = set(reserved)
    for part, named in by_part.items():
        for name, value in named.items():
            while name in taken:
                name = f"{part}/{name}"
            taken.add(name)
            found[name] = value
    return found
