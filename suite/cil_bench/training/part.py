"""The hooks through which a method acts."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

from torch import Tensor, nn

from cil_bench.data.images import Batch
from cil_bench.networks.head import Output
from cil_bench.networks.network import Network
from cil_bench.plugin import PartOptions
from cil_bench.training.context import Context, TrainingStep
from cil_bench.training.phase import Phase


class Part(nn.Module):
    """One idea of a method, such as a loss or a rule for predicting. Subclass it, and override the hooks that it needs.

    For each task, the hooks run in this order:

        attach, begin_task, phases
        for each phase:
            begin_phase
            for each epoch:
                for each batch: prepare, losses, before_step, after_step
                end_epoch
            end_phase
        end_task
        in the evaluation: output_for, scores, variants, estimated_means

    A part is built anew for every task and after every interruption, so whatever it must remember belongs in its
    state dict: in buffers, which may change shape, or in `get_extra_state`. Use torch's global random numbers,
    which are seeded before each hook and each epoch.

    Attributes:
        options: The `PartOptions` that declare the part, with the values that the spec gave them.
    """

    def __init__(self, options: PartOptions) -> None:
        super().__init__()
        self.options = options

    def attach(self, network: Network) -> None:
        """Configures the network, before it has any classes. Weights that it adds train in the group `adapter`."""

    def trained_parameters(self) -> Iterable[nn.Parameter]:
        """Returns the part's own parameters that the loop should train, in the group `parts`."""
        return ()

    def begin_task(self, ctx: Context) -> None:
        """Runs after the head has grown, and again if the task is resumed.

        With `first_task = False` it does not run in the first task, though `end_task` does.
        """

    def phases(self, ctx: Context, plan: list[Phase]) -> list[Phase]:
        """Returns the phases in which the task is trained. `plan` is the spec's one phase, as earlier parts left it."""
        return plan

    def begin_phase(self, ctx: Context, phase: Phase) -> Phase:
        """Returns the phase that is about to be trained, in which it may exchange the images for as many others.

        It runs again if the phase is resumed, so keep in the part's state whatever it has chosen by the network.
        """
        return phase

    def prepare(self, batch: Batch) -> Batch:
        """Returns a changed copy of a training batch."""
        return batch

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        """Returns weighted scalar losses. The loop sums those of all parts, and logs each by its name."""
        return {}

    def before_step(self, step: TrainingStep) -> None:
        """May read or change the gradients of the summed losses. `train.clip_norm` and the optimiser come next."""

    def after_step(self, step: TrainingStep) -> None:
        """Runs after the optimiser's step. It sees the new weights, and still the gradients that moved them."""

    def end_epoch(self, ctx: Context) -> None:
        """Runs after each epoch, before the validation loss is measured. `ctx.epoch` already counts the epoch."""

    def end_phase(self, ctx: Context, phase: Phase) -> None:
        """Runs after the phase's last `end_epoch`, and after early stopping has restored the best state."""

    def end_task(self, ctx: Context) -> None:
        """Runs after the last phase. It is the last chance to keep something of the task's images."""

    def output_for(self, network: Network, images: Tensor) -> Output:
        """Returns the output from which the method predicts, for (batch, 3, size, size) images from 0 to 1.

        Override it to predict with a `NetworkCopy`, or from several passes. Only one part of a method may.
        """
        return network(images)

    def scores(self, output: Output, scores: Tensor) -> Tensor:
        """Returns the (batch, classes) scores by which the method predicts. `scores` starts as the logits."""
        return scores

    def variants(self, output: Output) -> dict[str, Tensor]:
        """Returns other (batch, classes) scores by name. Their accuracy is reported, and never ranked."""
        return {}

    def estimated_means(self) -> Tensor | None:
        """Returns the (classes, features) mean embeddings as the part estimates them, if it keeps any.

        The evaluator compares them with the true means, to measure their drift.
        """
        return None


def overrides(part: Part, *hooks: str) -> bool:
    """Returns whether the part defines any of these hooks."""
    return any(getattr(type(part), hook) is not getattr(Part, hook) for hook in hooks)


def merged_by_name(by_part: Mapping[str, Mapping[str, Tensor]], reserved: Iterable[str] = ()) -> dict[str, Tensor]:
    """Returns all parts' named tensors in one dictionary. A name that is taken gets its part's name in front."""
    merged = {}
    taken = set(reserved)
    for part, named in by_part.items():
        for name, value in named.items():
            while name in taken:
                name = f"{part}/{name}"
            taken.add(name)
            merged[name] = value
    return merged


def watch_step_hooks(name: str, part: Part, watcher: Callable[..., None]) -> None:
    """Routes the part's `before_step` and `after_step` through `watcher`, which gets a title, the hook and a step."""
    for hook in ("before_step", "after_step"):
        if overrides(part, hook):
            setattr(part, hook, partial(watcher, f"{name}'s {hook}", getattr(part, hook)))
