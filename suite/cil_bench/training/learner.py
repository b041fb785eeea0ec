"""A network with its parts and memory: all that is carried from task to task."""

import copy
import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cil_bench.base.hashing import derive_seed
from cil_bench.data.images import Images
from cil_bench.networks.encoder import Encoder
from cil_bench.networks.head import Output
from cil_bench.networks.network import Network
from cil_bench.networks.pretrained import Pretrained, weights_hash
from cil_bench.plugin import Group, PartOptions
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.trial import Trial
from cil_bench.training.context import Context
from cil_bench.training.feeder import Extractor, Feeder
from cil_bench.training.memory import Memory
from cil_bench.training.part import Part, gathered, overrides
from cil_bench.training.sharing import SharingWatch

State = dict[str, Any]
_BACKBONE = "encoder.model."


class Learner:
    def __init__(
        self,
        trial: Trial,
        catalogue: Catalogue,
        device: torch.device,
        tasks_learned: int = 0,
        pretrained: Pretrained | None = None,
    ) -> None:
        """An untrained learner, shaped for the state that `tasks_learned` tasks leave."""
        self.trial = trial
        self._device = device
        self._pretrained = pretrained
        self.extractor: Extractor | None = None
        """Whoever runs the trial may set it, if `keeps_backbone`."""
        self.sharing = SharingWatch(is_on=not tasks_learned)
        self.seed("encoder")
        encoder = pretrained.encoder() if pretrained else Encoder(trial.backbone, trial.image_size)
        self.seed("head")
        head_options = catalogue.heads[trial.head.name](**trial.head.options)
        head = head_options.build(encoder.channels)
        self.network = Network(encoder, head, bfloat16=trial.train.precision == "bfloat16").to(device).eval()
        encoder.to(memory_format=torch.channels_last)
        options = {part.name: catalogue.parts[part.name](**part.options) for part in trial.parts}
        self._keepers = {name for name, part in options.items() if part.memory_budget()}
        self.memory = None
        if budget := catalogue.memory_of(trial):
            self.memory = Memory(budget.budget, trial.framing, trial.tasks[0][0].uncropped is not None)
        self._may_validate = trial.validation > 0 or any(map(catalogue.validates, options.values()))
        self._first_task_parts = {part.name for part in trial.first_task_parts}
        self.never_trains = any(part.prevents_training(trial.backbone.pretrained) for part in options.values())
        self.parts = {name: self._attached(name, of_part) for name, of_part in options.items()}
        self.network.to(device)._settle()
        self.keeps_backbone = (self.never_trains or not encoder.trainable_parameters()) and not head.expands_encoder
        self.averages_map = head_options.averages_map or encoder.map_size == (1, 1)
        sizes = [len(task) for task in trial.tasks[:tasks_learned]]
        for size in [sum(sizes)] if sizes and trial.starts_over else sizes:
            self.network.grow(size)

    def _attached(self, name: str, options: PartOptions) -> Part:
        self.seed("build", name)
        stays_out = name not in self._first_task_parts
        promise = f"{name} declares `first_task = False`, but"
        if not stays_out:
            self.sharing.watch_later_options(options)
        expecting = self.sharing.expecting_no_change
        with expecting(f"{promise} changes torch's settings") if stays_out else nullcontext():
            part = options.build().to(self._device)
        if overrides(part, "attach"):
            with expecting(f"{promise} changes the network in attach", self.network) if stays_out else nullcontext():
                part.attach(self.network)
        return part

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
        feeder = Feeder(self.trial.train.of_task(task), self.extractor)
        return Context(
            self.network, train, validation, self._may_validate, parts, feeder, self.sharing, teacher, self.memory
        )

    def training_parts(self) -> dict[str, Part]:
        """The parts that take part in training the open task."""
        if len(self.network.tasks) > 1:
            return self.parts
        return {name: part for name, part in self.parts.items() if name in self._first_task_parts}

    def groups(self) -> dict[Group, list[nn.Parameter]]:
        """All that the loop can train in the open task."""
        own = [parameter for part in self.training_parts().values() for parameter in part.trained_parameters()]
        groups = self.network.groups()
        in_network = {parameter for group in groups.values() for parameter in group}
        return groups | {"parts": [parameter for parameter in dict.fromkeys(own) if parameter not in in_network]}

    def unfreeze_only(self, groups: Collection[Group]) -> None:
        self.network.unfreeze_only(groups)
        for parameter in self.groups()["parts"]:
            parameter.requires_grad_("parts" in groups)

    def seeded(self, parts: Mapping[str, Part], *purpose: object) -> Iterator[Part]:
        """Gives each part a random stream of its own, so adding a part does not disturb the others."""
        for name, part in parts.items():
            self.seed(name, len(self.network.tasks), *purpose)
            yield part

    def begin_task(self, ctx: Context) -> None:
        for part in self.seeded(self.training_parts(), "begin_task"):
            part.begin_task(ctx)
        if late := self.network._late_parameters():
            raise RuntimeError(f"A part added {late[0]} too late to be trained and restored. Add it in attach.")

    def end_task(self, ctx: Context) -> None:
        self.sharing.is_on = False
        self.unfreeze_only(self.groups())
        self.network.eval()
        for part in self.seeded(self.parts, "end_task"):
            part.end_task(ctx)

    def scores(self, output: Output) -> Tensor:
        scores = output.logits
        for part in self.parts.values():
            scores = part.scores(output, scores)
        return scores

    def variants(self, output: Output) -> dict[str, Tensor]:
        return gathered({name: part.variants(output) for name, part in self.parts.items()})

    def estimated_means(self) -> Tensor | None:
        return next((means for part in self.parts.values() if (means := part.estimated_means()) is not None), None)

    def state(self, parts: Mapping[str, Part] | None = None) -> State:
        """Tensors and plain data. With `parts`, the state of the network and those parts alone.

        Weights that are still the pretrained ones are left out.
        """
        state: State = {"network": self.network.state_dict()}
        for name, value in list(state["network"].items()) if self._pretrained else ():
            if self._pretrained and self._pretrained.has(name.removeprefix(_BACKBONE), value):
                del state["network"][name]
        state["parts"] = {name: part.state_dict() for name, part in (self.parts if parts is None else parts).items()}
        if self.memory is not None and (parts is None or self._keepers & parts.keys()):
            state["memory"] = self.memory.state_dict()
        return state

    def load(self, state: State) -> None:
        network = copy.copy(state["network"])
        for name in self.network.encoder.model.state_dict() if self._pretrained else ():
            if self._pretrained and name in self._pretrained.weights:
                network.setdefault(_BACKBONE + name, self._pretrained.weights[name])
        _restore(self.network, network, self.network.device)
        for name, part_state in state["parts"].items():
            _restore(self.parts[name], part_state, self.network.device)
        if self.memory is not None and "memory" in state:
            self.memory.load_state_dict(state["memory"])

    def backbone_hash(self) -> str:
        """Of its weights' values as they are now."""
        weights = self.network.encoder.model.state_dict()
        if self._pretrained and all(self._pretrained.has(name, value) for name, value in weights.items()):
            return self._pretrained.hash
        return weights_hash(weights)

    def stored_images(self) -> int:
        return 0 if self.memory is None else len(self.memory.images)

    def stored_bytes(self) -> int:
        """What the method needs for the next task besides one backbone and the head."""
        kept = [*self.parts.values(), *filter(None, [self.memory]), *[self.network] * self._uses_teacher]
        kept += [self.network.encoder.adapters, self.network.earlier_encoders]
        return _bytes_in([module.state_dict() for module in kept])

    @property
    def _uses_teacher(self) -> bool:
        return any(part.options.uses_teacher for part in self.parts.values())


def _restore(module: nn.Module, state: State, device: torch.device) -> None:
    """Loads a state dict, whose tensors may have grown since the module was built."""
    for name, buffer in module.named_buffers():
        if name in state and state[name].shape != buffer.shape:
            owner, _, attribute = name.rpartition(".")
            setattr(module.get_submodule(owner), attribute, torch.empty_like(state[name], device=device))
    for name, parameter in module.named_parameters() if isinstance(module, Part) else ():
        if name in state and state[name].shape != parameter.shape:
            parameter.data = torch.empty_like(state[name], device=device)
    module.load_state_dict(state)


def _bytes_in(value: Any) -> int:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, Sequence) and not isinstance(value, str):
        return sum(map(_bytes_in, value))
    return value.nbytes if isinstance(value, Tensor) else 0
