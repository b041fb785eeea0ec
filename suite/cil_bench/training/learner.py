"""A network with its parts and memory: all that is carried from task to task."""

import copy
import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cil_bench.data.images import Images
from cil_bench.identity import derive_seed
from cil_bench.networks.encoder import Encoder
from cil_bench.networks.head import Output
from cil_bench.networks.network import Network
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.trial import Trial
from cil_bench.training.context import Context
from cil_bench.training.feeder import Feeder
from cil_bench.training.memory import Memory
from cil_bench.training.part import Part

State = dict[str, Any]


class Learner:
    def __init__(self, trial: Trial, catalogue: Catalogue, device: torch.device, tasks_learned: int = 0) -> None:
        """An untrained learner, shaped for the state that `tasks_learned` tasks leave."""
        self.trial, self._device = trial, device
        self.seed("encoder")
        encoder = Encoder(trial.backbone, trial.image_size)
        self.seed("head")
        head = catalogue.heads[trial.head.name](**trial.head.options).build(encoder.channels)
        self.network = Network(encoder, head, bfloat16=trial.train.precision == "bfloat16").to(device).eval()
        encoder.to(memory_format=torch.channels_last)
        self.parts: dict[str, Part] = {}
        for component in trial.parts:
            self.seed("build", component.name)
            part = catalogue.parts[component.name](**component.options).build().to(device)
            part.attach(self.network)
            self.parts[component.name] = part
        budget = next(filter(None, (part.options.memory_budget() for part in self.parts.values())), None)
        self.memory = Memory(budget, trial.image_size) if budget else None
        sizes = [len(task) for task in trial.tasks[:tasks_learned]]
        for size in [sum(sizes)] if sizes and trial.starts_over else sizes:
            self.network.grow(size)

    def seed(self, *purpose: object) -> None:
        seed = derive_seed(self.trial.seed, *purpose)
        # torch.manual_seed would also queue a call for each kind of absent accelerator, which takes milliseconds.
        torch.default_generator.manual_seed(seed)
        if self._device.type == "cuda":
            torch.cuda.manual_seed_all(seed)
        random.seed(seed)
        np.random.seed(seed)

    def open_task(self, train: Images, validation: Images) -> Context:
        """Grows the head for the new classes in `train`, and returns what parts may see."""
        task = len(self.network.tasks)
        teacher = copy.deepcopy(self.network).requires_grad_(False).eval() if task and self._uses_teacher else None
        self.seed("grow", task)
        self.network.grow(len(train.labels.unique()))
        self.network.eval()
        parts = list(self.parts.values())
        return Context(self.network, train, validation, parts, Feeder(self.trial.train), teacher, self.memory)

    def training_parts(self) -> dict[str, Part]:
        """The parts that take part in training the open task."""
        if len(self.network.tasks) > 1:
            return self.parts
        return {component.name: self.parts[component.name] for component in self.trial.first_task_parts}

    def seeded(self, parts: Mapping[str, Part], *purpose: object) -> Iterator[Part]:
        """Gives each part a random stream of its own, so adding a part does not disturb the others."""
        for name, part in parts.items():
            self.seed(name, len(self.network.tasks), *purpose)
            yield part

    def end_task(self, ctx: Context) -> None:
        self.network.unfreeze_only(self.network.groups())
        self.network.eval()
        for part in self.seeded(self.parts, "end_task"):
            part.end_task(ctx)

    def scores(self, output: Output) -> Tensor:
        scores = output.logits
        for part in self.parts.values():
            scores = part.scores(output, scores)
        return scores

    def variants(self, output: Output) -> dict[str, Tensor]:
        return {name: scores for part in self.parts.values() for name, scores in part.variants(output).items()}

    def estimated_means(self) -> Tensor | None:
        return next((means for part in self.parts.values() if (means := part.estimated_means()) is not None), None)

    def state(self, parts: Mapping[str, Part] | None = None) -> State:
        """Tensors and plain data. With `parts`, the state of the network and those parts alone."""
        state: State = {"network": self.network.state_dict()}
        state["parts"] = {name: part.state_dict() for name, part in (self.parts if parts is None else parts).items()}
        if self.memory is not None and (parts is None or any(part.options.memory_budget() for part in parts.values())):
            state["memory"] = self.memory.state_dict()
        return state

    def load(self, state: State) -> None:
        _restore(self.network, state["network"], self.network.device)
        for name, part_state in state["parts"].items():
            _restore(self.parts[name], part_state, self.network.device)
        if self.memory is not None and "memory" in state:
            self.memory.load_state_dict(state["memory"])

    def stored_bytes(self) -> int:
        """What the method needs for the next task besides the network itself: its parts' state, memory and teacher."""
        state = self.state()
        if not self._uses_teacher:
            del state["network"]
        return _bytes_in(state)

    @property
    def _uses_teacher(self) -> bool:
        return any(part.options.uses_teacher for part in self.parts.values())


def _restore(module: nn.Module, state: State, device: torch.device) -> None:
    """Loads a state dict, whose buffers may have grown since the module was built."""
    for name, buffer in module.named_buffers():
        if name in state and state[name].shape != buffer.shape:
            owner, _, attribute = name.rpartition(".")
            setattr(module.get_submodule(owner), attribute, torch.empty_like(state[name], device=device))
    module.load_state_dict(state)


def _bytes_in(value: Any) -> int:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, Sequence) and not isinstance(value, str):
        return sum(map(_bytes_in, value))
    return value.nbytes if isinstance(value, Tensor) else 0
