"""The network: an encoder, and a head that grows with the classes."""

import copy
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import NamedTuple, Self, cast

import torch
from torch import Tensor, nn

from cil_bench.networks.adapter import Adapter
from cil_bench.networks.cpu_speedups import LARGEST_PLAIN_IMAGE, plain_attention
from cil_bench.networks.encoder import Encoder
from cil_bench.networks.frozen_stages import is_trained
from cil_bench.networks.head import Head, Output
from cil_bench.plugin import Group


class Encoded(NamedTuple):
    """What the backbone makes of a batch: its feature map, and the tensors that recorded layers and adapters offer."""

    feature_map: Tensor
    extras: dict[str, Tensor]


class Network(nn.Module):
    """A backbone and a head. Calling it on (batch, 3, size, size) images from 0 to 1 returns an `Output`.

    A pass has three stages, which can be run apart:

        trunk = network.trunk(images)               # the frozen first stages, whose output may be cached
        feature_map = network.feature_map(trunk)    # the rest of the backbone
        output = network.head(feature_map)

    Attributes:
        encoder: The backbone, with its normalisation and its adapters. `encoder.channels` is the feature map's depth.
        earlier_encoders: Frozen copies of the encoder from earlier tasks, if the head `expands_encoder`.
        head: Turns the feature map into class scores.
        tasks: For each task so far, the range of the labels that were new in it.
        classes_are_shared: Whether every task has the same labels. The classes' weights are then in the group `shared`.
    """

    def __init__(self, encoder: Encoder, head: Head, bfloat16: bool = False) -> None:
        super().__init__()
        self.encoder = encoder
        self.earlier_encoders = nn.ModuleList()
        self.head = head
        self.tasks: list[range] = []
        self.classes_are_shared = False
        self._mixed_precision = bfloat16
        # The trainable parameters that parts put into the network in `attach`, other than through an adapter.
        self._added: list[nn.Parameter] = []
        self._present_after_attaching: set[nn.Parameter] = set()

    @property
    def device(self) -> torch.device:
        """The device that the network is on."""
        return self.encoder.mean.device

    @property
    def class_names(self) -> tuple[str, ...]:
        """The names of the classes seen, by label."""
        return self.head.class_names

    def layers(self, pattern: str) -> dict[str, nn.Module]:
        """Returns the backbone's modules whose names match, in the order of a pass.

        A pattern is a name such as `layer3`, or has stars as in `blocks.*.attn.qkv`.
        """
        return self.encoder.layers(pattern)

    def add_adapter(self, layer: str, adapter: Adapter) -> None:
        """Puts `adapter` around the backbone's module of this name. Call it in `attach`."""
        self.encoder.add_adapter(layer, adapter)

    def wrap_backbone(self, adapter: Adapter) -> None:
        """Lets `adapter.around` run the backbone, as often as it needs. Call it in `attach`."""
        self.encoder.wrap(adapter)

    def record(self, pattern: str) -> None:
        """Puts the outputs of these layers into `Output.extras`, under their names. Call it in `attach`."""
        self.encoder.record(pattern)

    def _finish_attaching(self) -> None:
        """Takes stock after all parts have attached. What they added trains from now on, and is never cached."""
        self.encoder.settle()
        parameters = self._fixed_parameters().values()
        self._present_after_attaching = set(parameters)
        self._added = [each for each in parameters if each.requires_grad and not self.encoder.is_own(each)]

    def _late_parameters(self) -> list[str]:
        """Returns the names of parameters that were added after `attach`, which the next task's network would lack."""
        parameters = self._fixed_parameters()
        return [name for name, parameter in parameters.items() if parameter not in self._present_after_attaching]

    def _fixed_parameters(self) -> dict[str, nn.Parameter]:
        """Returns the parameters outside the modules that `grow` adds to, by name."""
        growing_modules = (self.head, self.earlier_encoders, self.encoder.adapters)
        growing = {parameter for module in growing_modules for parameter in module.parameters()}
        return {name: parameter for name, parameter in self.named_parameters() if parameter not in growing}

    def _add_task(self, class_names: Sequence[str]) -> None:
        """Adds a task, after which these are all the classes seen."""
        self.head.class_names = tuple(class_names)
        self.grow(len(class_names) - self._classes_seen)

    @property
    def _classes_seen(self) -> int:
        return self.tasks[-1].stop if self.tasks else 0

    def grow(self, classes: int) -> None:
        """Adds a task that brings so many new classes, which may be none. The suite calls it before `begin_task`."""
        if classes and self.tasks and self.head.expands_encoder:
            self.earlier_encoders.append(copy.deepcopy(self.encoder).requires_grad_(False).eval())
        first_label = self._classes_seen
        self.tasks.append(range(first_label, first_label + classes))
        if classes:
            self.head.grow(classes)
            self.head.to(self.device)
        for adapter in self._adapters():
            adapter.grow(classes)
        self.encoder.adapters.to(self.device)

    def _adapters(self) -> list[Adapter]:
        return [cast(Adapter, adapter) for adapter in self.encoder.adapters]

    def forward(self, images: Tensor) -> Output:
        """Returns the output for (batch, 3, size, size) images from 0 to 1."""
        return self.after_trunk(self.trunk(images))

    def trunk(self, images: Tensor) -> Tensor:
        """Returns what the backbone's frozen first stages make of the images."""
        with self._autocast():
            return self.encoder.trunk(images)

    def feature_map(self, trunk: Tensor) -> Tensor:
        """Runs the rest of the backbone on the output of `trunk`. Returns (batch, channels, height, width) float32."""
        encoders = (*self.earlier_encoders, self.encoder)
        with self._autocast(), self._quickest_attention():
            maps = [cast(Encoder, encoder).body(trunk).float() for encoder in encoders]
        return torch.cat(maps, 1) if self.earlier_encoders else maps[0]

    @torch.no_grad()
    def _bare_map(self, images: Tensor) -> Tensor:
        """Returns the feature map of one pass, without the adapters that wrap the backbone."""
        with self._autocast():
            # A class token is a view, which would keep all the other tokens in memory.
            return self.encoder.later_stages(self.encoder.trunk(images)).clone()

    def after_trunk(self, trunk: Tensor) -> Output:
        """Runs the rest of the backbone and the head on the output of `trunk`."""
        return self._output(self._encode(trunk))

    def _encode(self, trunk: Tensor) -> Encoded:
        with self.encoder.extras.gathering() as extras:
            return Encoded(self.feature_map(trunk), extras)

    def _output(self, encoded: Encoded) -> Output:
        """Runs the head, and adds the backbone's extras to its own."""
        output = self.head(encoded.feature_map)
        if not encoded.extras:
            return output
        if both := encoded.extras.keys() & output.extras.keys():
            raise RuntimeError(f"The head and the backbone both give an extra named '{both.pop()}'. Rename one.")
        return replace(output, extras={**encoded.extras, **output.extras})

    def groups(self) -> dict[Group, list[nn.Parameter]]:
        """Returns the parameters that can be trained, by group.

        Stages that the spec freezes are in no group. `parts` is empty, as those parameters are not the network's.
        """
        times_grown = 0 if self.classes_are_shared else sum(1 for labels in self.tasks if labels)
        by_task = [list(self.head.task_parameters(task)) for task in range(times_grown)]
        of_classes = {parameter for parameters in by_task for parameter in parameters}
        of_new_classes = by_task.pop() if by_task and self.tasks[-1] else []
        of_adapters = [parameter for adapter in self._adapters() for parameter in adapter.trained_parameters()]
        return {
            "backbone": self.encoder.trainable_parameters(),
            "shared": [parameter for parameter in self.head.parameters() if parameter not in of_classes],
            "old_classes": [parameter for parameters in by_task for parameter in parameters],
            "new_classes": of_new_classes,
            "adapter": self._added + of_adapters,
            "parts": [],
        }

    def size(self) -> int:
        """Returns the number of parameters, with what the head fits without gradients."""
        fitted = [buffer for buffer in self.head.buffers() if buffer.is_floating_point()]
        return sum(tensor.numel() for tensor in [*self.parameters(), *fitted])

    def unfreeze_only(self, groups: Collection[Group]) -> None:
        """Lets these groups of parameters have gradients, and freezes all others."""
        # An adapter's weights for earlier tasks may be in no group.
        self.encoder.adapters.requires_grad_(False)
        for group, parameters in self.groups().items():
            for parameter in parameters:
                parameter.requires_grad_(group in groups)

    def train(self, mode: bool = True) -> Self:
        """Sets the mode as torch does, but frozen modules stay in evaluation mode to keep their batch statistics."""
        super().train(mode)
        if mode:
            for module in self.modules():
                if module.training and _has_parameters(module) and not is_trained(module):
                    module.eval()
            self.encoder.hold_statistics()
        return self

    def _quickest_attention(self) -> AbstractContextManager[object]:
        return plain_attention(self.encoder) if self._prefers_plain_attention() else nullcontext()

    def _prefers_plain_attention(self) -> bool:
        """Returns whether unfused attention is the quicker, which it is when a CPU trains on small images in bfloat16.

        It is used only where gradients pass, so that features which are cached or stored keep their rounding.
        """
        if not self._mixed_precision or self.device.type != "cpu" or torch.compiler.is_compiling():
            return False
        if not self.training or not torch.is_grad_enabled():
            return False
        has_gradients = any(parameter.requires_grad for parameter in self.encoder.parameters())
        return has_gradients and self.encoder.image_size <= LARGEST_PLAIN_IMAGE

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self._mixed_precision)


def _has_parameters(module: nn.Module) -> bool:
    return next(module.parameters(), None) is not None
