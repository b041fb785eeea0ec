"""A network with its parts and memory: all that is carried from task to task."""

import copy
import random
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cil_bench.base.errors import InputError
from cil_bench.base.files import cache_folder
from cil_bench.base.hashing import derive_seed
from cil_bench.base.placement import APPLE_GPU, float64_device, quickest_layout
from cil_bench.data.images import Images
from cil_bench.data.stream import Stream
from cil_bench.networks.class_texts import stored_texts, untrained_texts
from cil_bench.networks.encoder import Encoder
from cil_bench.networks.head import ClassTexts, Output
from cil_bench.networks.network import Network
from cil_bench.networks.network_copy import NetworkCopy
from cil_bench.networks.pretrained import Pretrained, weights_hash
from cil_bench.plugin import Group, HeadOptions, Options, PartOptions, TextHeadOptions
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.trial import Trial
from cil_bench.training.context import Context
from cil_bench.training.feeder import Extractor, Feeder
from cil_bench.training.memory import Memory
from cil_bench.training.moments import Moments
from cil_bench.training.part import Part, merged_by_name, overrides
from cil_bench.training.sharing import SharingWatch

State = dict[str, Any]

# The names of the backbone's weights start with this in the network's state dict.
_BACKBONE = "encoder.model."


class Learner:
    """A trial's method, built and ready to learn the next task of a stream or to predict.

    A new learner is untrained, and has the shape that the stream's first `tasks_learned` tasks leave. `load` then
    fills in what they taught.

    Attributes:
        network: The backbone and the head.
        parts: The method's parts by name, in the order in which their hooks run.
        memory: The stored images, if a part declares a budget.
        moments: What the last optimiser left for the next, if the spec keeps it.
        never_trains: Whether the parts leave nothing to train in any task.
        reads_training_images: Whether it has any use for them. A zero-shot method has none.
        keeps_backbone: Whether the backbone stays the same through all tasks.
        averages_map: Whether the head reads nothing but the mean of the feature map.
        predicting_part: The part whose `output_for` stands in for the network's output, if there is one.
        extractor: Serves the backbone's stored features. Whoever runs the trial may set it, if `keeps_backbone`.
        sharing: Notes whatever keeps the first task's training from being shared with other trials.
    """

    def __init__(
        self,
        trial: Trial,
        stream: Stream,
        catalogue: Catalogue,
        device: torch.device,
        tasks_learned: int = 0,
        pretrained: Pretrained | None = None,
        locate: Callable[[str], Path] | None = None,
    ) -> None:
        self.trial = trial
        self.stream = stream
        self._device = device
        self._pretrained = pretrained
        self.extractor: Extractor | None = None
        self.moments = Moments()
        self.sharing = SharingWatch(is_on=not tasks_learned)

        head_options = catalogue.heads[trial.head.name](**trial.head.options)
        part_options = {part.name: catalogue.parts[part.name](**part.options) for part in trial.parts}
        _refuse_if_unfit([head_options, *part_options.values()], stream)
        self._first_task_parts = {part.name for part in trial.first_task_parts}
        self._parts_with_budget = {name for name, options in part_options.items() if options.memory_budget()}
        self._may_validate = trial.validation > 0 or any(map(catalogue.validates, part_options.values()))
        self.never_trains = any(part.prevents_training(trial.backbone.pretrained) for part in part_options.values())
        self.reads_training_images = not self.never_trains or any(part.task_passes for part in part_options.values())

        self.network = self._new_network(head_options)
        self._texts = self._texts_of_all_classes(head_options, locate or cache_folder().joinpath)
        self.memory: Memory | None = None
        if memory := catalogue.memory_of(trial):
            self.memory = Memory(memory.budget, stream.store.framing, stream.store.has_uncropped)
        self.parts = {name: self._new_part(name, options) for name, options in part_options.items()}
        self.network.to(device)._finish_attaching()
        self.predicting_part = _predicting_part(self.parts)

        encoder = self.network.encoder
        is_frozen = self.never_trains or not encoder.trainable_parameters()
        self.keeps_backbone = is_frozen and not self.network.head.expands_encoder
        self.averages_map = head_options.averages_map or encoder.map_size == (1, 1)

        # A method that starts over has learned all its classes as a single task.
        learned = range(tasks_learned)
        for task in learned[-1:] if trial.starts_over else learned:
            self._grow_for(task)
        self._grow_copies()

    def _new_network(self, head_options: HeadOptions) -> Network:
        trial = self.trial
        self.seed("encoder")
        encoder = self._pretrained.encoder() if self._pretrained else Encoder(trial.backbone, trial.image_size)
        self.seed("head")
        head = head_options.build(encoder.channels)
        network = Network(encoder, head, bfloat16=trial.train.precision == "bfloat16").to(self._device).eval()
        network.classes_are_shared = self.stream.domain_tests is not None
        encoder.to(memory_format=quickest_layout(self._device))
        return network

    def _texts_of_all_classes(self, head_options: HeadOptions, locate: Callable[[str], Path]) -> ClassTexts | None:
        if not isinstance(head_options, TextHeadOptions):
            return None
        if self.trial.texts:
            return stored_texts(locate(self.trial.texts), self.stream.class_names)
        return untrained_texts(self.stream.class_names, len(head_options.templates), self.network.encoder.channels)

    def _new_part(self, name: str, options: PartOptions) -> Part:
        """Builds a part and attaches it. One that declares `first_task = False` is watched for breaking its word."""
        self.seed("build", name)
        if name in self._first_task_parts:
            self.sharing.watch_later_options(options)
            part = options.build().to(self._device)
            part.attach(self.network)
            return part
        promise = f"{name} declares `first_task = False`, but"
        with self.sharing.expecting_no_change(f"{promise} changes torch's settings"):
            part = options.build().to(self._device)
        # Watching the network reads all its weights, which is worth avoiding.
        if overrides(part, "attach"):
            with self.sharing.expecting_no_change(f"{promise} changes the network in attach", self.network):
                part.attach(self.network)
        return part

    def _grow_for(self, task: int) -> None:
        """Adds a task to the network, with whatever classes it lacks of those that the stream has shown by then."""
        classes_seen = self.stream.tasks[task].new_labels.stop
        if self._texts:
            # A slice alone would still hold the later classes' texts.
            self.network.head.texts = replace(self._texts, embeddings=self._texts.embeddings[:classes_seen].clone())
        self.network._add_task(self.stream.class_names[:classes_seen])

    def _grow_copies(self) -> None:
        """Gives the copies of the network that parts keep the shape that it now has."""
        modules = [module for part in self.parts.values() for module in part.modules()]
        for module in modules:
            if isinstance(module, NetworkCopy):
                module._take_shape_of(self.network)

    def seed(self, *purpose: object) -> None:
        """Seeds the global generators of torch, Python and NumPy from the trial's seed and this purpose."""
        seed = derive_seed(self.trial.seed, *purpose)
        # torch.manual_seed would also queue a call for each kind of absent accelerator, which takes milliseconds.
        torch.default_generator.manual_seed(seed)
        if self._device.type == "cuda":
            torch.cuda.manual_seed_all(seed)
        elif self._device.type == APPLE_GPU:
            torch.mps.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed)

    def seeded(self, parts: Mapping[str, Part], *purpose: object) -> Iterator[Part]:
        """Yields each part with random numbers of its own, so adding a part does not disturb the others."""
        for name, part in parts.items():
            self.seed(name, len(self.network.tasks), *purpose)
            yield part

    def open_task(self, task: int, train: Images, validation: Images) -> Context:
        """Grows the network for the stream's `task`, and returns what parts may see while it learns these images.

        The images are the task's own, unless the method starts over: then the network is new, and to it all classes
        so far are one first task.
        """
        tasks_known = len(self.network.tasks)
        self.prepare_memory(task)
        teacher = None
        if tasks_known and self._uses_teacher:
            teacher = copy.deepcopy(self.network).requires_grad_(False).eval()
        self.seed("grow", tasks_known)
        self._grow_for(task)
        self._grow_copies()
        self.network.eval()
        return Context(
            network=self.network,
            train=train,
            returning_classes=self.stream.tasks[task].returning_labels if tasks_known else [],
            _validation=validation,
            _may_validate=self._may_validate,
            _parts=list(self.parts.values()),
            _feeder=Feeder(self.trial.train.of_task(tasks_known), self.extractor),
            _sharing=self.sharing,
            _teacher=teacher,
            _memory=self.memory,
        )

    def prepare_memory(self, task: int) -> None:
        """Tells the memory how many tasks came before the images that it will now be offered."""
        if self.memory is not None and not self.stream.is_disjoint:
            self.memory._earlier_tasks = task

    def training_parts(self) -> dict[str, Part]:
        """Returns the parts that have a say in training the open task."""
        if len(self.network.tasks) > 1:
            return self.parts
        return {name: part for name, part in self.parts.items() if name in self._first_task_parts}

    def groups(self) -> dict[Group, list[nn.Parameter]]:
        """Returns all parameters that the loop can train in the open task, each in exactly one group."""
        of_parts = [parameter for part in self.training_parts().values() for parameter in part.trained_parameters()]
        groups = self.network.groups()
        in_network = {parameter for group in groups.values() for parameter in group}
        groups["parts"] = [parameter for parameter in dict.fromkeys(of_parts) if parameter not in in_network]
        return groups

    def named_tensors(self) -> dict[str, Tensor]:
        """Returns the weights of the network and the parts, and their gradients, by the names that a message shows."""
        weights = dict(self.network.named_parameters()) | dict(nn.ModuleDict(self.parts).named_parameters())
        tensors: dict[str, Tensor] = {}
        for path, weight in weights.items():
            # timm's models have one more level, which no spec names.
            name = path.removeprefix("encoder.model.").removeprefix("model.")
            tensors[name] = weight
            if weight.grad is not None:
                tensors[f"the gradient of {name}"] = weight.grad
        return tensors

    def unfreeze_only(self, groups: Collection[Group]) -> None:
        """Lets these groups of parameters have gradients, and freezes all others."""
        self.network.unfreeze_only(groups)
        for parameter in self.groups()["parts"]:
            parameter.requires_grad_("parts" in groups)

    def begin_task(self, ctx: Context) -> None:
        """Runs `begin_task` of the parts that train the open task."""
        for part in self.seeded(self.training_parts(), "begin_task"):
            part.begin_task(ctx)
        if late := self.network._late_parameters():
            raise RuntimeError(f"A part added {late[0]} too late to be trained and restored. Add it in attach.")

    def end_task(self, ctx: Context) -> None:
        """Runs every part's `end_task`, with all groups unfrozen so that it can take gradients."""
        self.sharing.is_on = False
        self.unfreeze_only(self.groups())
        self.network.eval()
        for part in self.seeded(self.parts, "end_task"):
            part.end_task(ctx)

    def output_for(self, images: Tensor) -> Output:
        """Returns the output from which the method predicts, for (batch, 3, size, size) images."""
        if self.predicting_part is None:
            return self.network(images)
        return self.predicting_part.output_for(self.network, images)

    @property
    def scores_are_logits(self) -> bool:
        """Whether a softmax of its scores can be read as probabilities. One of cosines or distances cannot."""
        return all(part.options.gives_logits for part in self.parts.values() if overrides(part, "scores"))

    def scores(self, output: Output) -> Tensor:
        """Returns the (batch, classes) scores by which the method predicts: the logits, as each part changes them."""
        scores = output.logits
        for part in self.parts.values():
            scores = part.scores(output, scores)
        return scores

    def variants(self, output: Output) -> dict[str, Tensor]:
        """Returns the other (batch, classes) scores that parts offer, by name."""
        return merged_by_name({name: part.variants(output) for name, part in self.parts.items()})

    def estimated_means(self) -> Tensor | None:
        """Returns the (classes, features) mean embeddings of the first part that estimates any."""
        for part in self.parts.values():
            means = part.estimated_means()
            if means is not None:
                return means
        return None

    def state(self, parts: Mapping[str, Part] | None = None) -> State:
        """Returns what a checkpoint stores, as tensors and plain data. `parts` limits it to those and the network.

        It leaves out what can be found elsewhere: weights that are still the pretrained ones, and the pixels of stored
        images that have an id.
        """
        is_whole = parts is None
        if parts is None:
            parts = self.parts
        state: State = {
            "network": self._changed_weights(),
            "parts": {name: part.state_dict() for name, part in parts.items()},
        }
        if self.memory is not None and (is_whole or self._parts_with_budget & parts.keys()):
            state["memory"] = {"_extra_state": self.memory._checkpoint()}
        if self.moments.kind:
            state["moments"] = dict(vars(self.moments))
        return state

    def _changed_weights(self) -> State:
        weights = self.network.state_dict()
        if self._pretrained:
            for name, value in list(weights.items()):
                if self._pretrained.has(name.removeprefix(_BACKBONE), value):
                    del weights[name]
        return weights

    def load(self, state: State) -> None:
        """Takes over a stored `state`, to go on learning from it."""
        self.load_without_memory(state)
        self.load_memory(state)
        self.moments = Moments(**state.get("moments", {}))

    def load_without_memory(self, state: State) -> None:
        """Takes over the network and the parts. That is enough to predict, and it opens none of the stream's images."""
        weights = copy.copy(state["network"])
        if self._pretrained:
            for name in self.network.encoder.model.state_dict():
                if name in self._pretrained.weights:
                    weights.setdefault(_BACKBONE + name, self._pretrained.weights[name])
        _load_grown(self.network, weights, self.network.device)
        for name, part_state in state["parts"].items():
            _refuse_unknown_state(self.parts[name], part_state)
            _load_grown(self.parts[name], part_state, self.network.device)

    def load_memory(self, state: State) -> None:
        """Takes over the memory alone, if the state has one, and reads its images from the stream's store."""
        if self.memory is not None and "memory" in state:
            self.memory._restore(state["memory"]["_extra_state"], self.stream.store)

    def backbone_hash(self) -> str:
        """Returns a hash of the backbone's weights as they are now."""
        weights = self.network.encoder.model.state_dict()
        if self._pretrained and all(self._pretrained.has(name, value) for name, value in weights.items()):
            return self._pretrained.hash
        return weights_hash(weights)

    def stored_images(self) -> int:
        """Returns how many images the memory holds."""
        return 0 if self.memory is None else len(self.memory.images)

    def stored_bytes(self) -> int:
        """Returns the size of what the method needs for the next task, besides one backbone and the head."""
        kept: list[nn.Module] = [*self.parts.values(), self.network.encoder.adapters, self.network.earlier_encoders]
        if self.memory is not None:
            kept.append(self.memory)
        if self._uses_teacher:
            kept.append(self.network)
        return _tensor_bytes([module.state_dict() for module in kept]) + _tensor_bytes(self.moments.by_parameter)

    @property
    def _uses_teacher(self) -> bool:
        return any(part.options.uses_teacher for part in self.parts.values())


def _refuse_if_unfit(components: Sequence[Options], stream: Stream) -> None:
    """Refuses a head or part that takes `ctx.classes` for all of a task's labels, on a stream where that is false."""
    unfit = [options.name for options in components if options.needs_disjoint_tasks]
    if unfit and not stream.is_disjoint:
        problem = f"{stream.overlap}, and these need tasks that each have new classes only: {', '.join(unfit)}."
        raise InputError(f"{problem} Drop them, or declare `needs_disjoint_tasks = False` where the code allows it.")


def _predicting_part(parts: Mapping[str, Part]) -> Part | None:
    names = [name for name, part in parts.items() if overrides(part, "output_for")]
    if len(names) > 1:
        raise InputError(f"{' and '.join(names)} each define `output_for`, and a method predicts in one way. Drop one.")
    return parts[names[0]] if names else None


def _refuse_unknown_state(part: Part, state: State) -> None:
    """Names the attributes that a stored part had and a new one lacks. torch would list every one of their tensors."""
    attributes = dict.fromkeys(key.partition(".")[0] for key in state if "." in key)
    if lacking := [name for name in attributes if not isinstance(getattr(part, name, None), nn.Module)]:
        problem = f"{part.options.name} stored `{'`, `'.join(lacking)}`, which it lacks when it is built anew."
        fix = "Make every module in __init__ or attach. For a copy of the network, make a NetworkCopy there."
        raise RuntimeError(f"{problem} {fix}")


def _load_grown(module: nn.Module, state: State, device: torch.device) -> None:
    """Loads a state dict whose buffers, or a part's parameters, may have grown since the module was built."""
    for name, buffer in module.named_buffers():
        if name in state and state[name].shape != buffer.shape:
            owner, _, attribute = name.rpartition(".")
            place = float64_device(device) if state[name].dtype == torch.float64 else device
            setattr(module.get_submodule(owner), attribute, torch.empty_like(state[name], device=place))
    if isinstance(module, Part):
        for name, parameter in module.named_parameters():
            if name in state and state[name].shape != parameter.shape:
                parameter.data = torch.empty_like(state[name], device=device)
    module.load_state_dict(state)


def _tensor_bytes(value: Any) -> int:
    """Returns the size of all tensors in nested dictionaries and sequences."""
    if isinstance(value, Tensor):
        return value.nbytes
    if isinstance(value, Mapping):
        return sum(map(_tensor_bytes, value.values()))
    if isinstance(value, Sequence) and not isinstance(value, str):
        return sum(map(_tensor_bytes, value))
    return 0
