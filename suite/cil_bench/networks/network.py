"""An encoder and a head that grows by task."""

import copy
from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import replace
from typing import Self, cast

import torch
from torch import Tensor, nn

from cil_bench.networks.adapter import Adapter
from cil_bench.networks.cpu_speedups import LARGEST_PLAIN_IMAGE, plain_attention
from cil_bench.networks.encoder import Encoder
from cil_bench.networks.frozen_stages import is_trained
from cil_bench.networks.head import Head, Output
from cil_bench.plugin import Group


class Network(nn.Module):
    def __init__(self, encoder: Encoder, head: Head, bfloat16: bool = False) -> None:
        super().__init__()
        self.encoder = encoder
        self.earlier_encoders = nn.ModuleList()
        self.head = head
        self._mixed_precision = bfloat16
        self.tasks: list[range] = []
        """The labels of each task so far."""
        self._added: list[nn.Parameter] = []
        self._settled: set[nn.Parameter] = set()

    @property
    def device(self) -> torch.device:
        return self.encoder.mean.device

    def layers(self, pattern: str) -> dict[str, nn.Module]:
        """The backbone's modules whose names match, as in `layer3` or `blocks.*.attn.qkv`, in the order of a pass."""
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

    def _settle(self) -> None:
        """After all parts have attached. What they added trains from now on, and is never cached."""
        self.encoder.settle()
        self._settled = set(self._unmanaged().values())
        self._added = [p for p in self._unmanaged().values() if p.requires_grad and not self.encoder.is_own(p)]

    def _late_parameters(self) -> list[str]:
        """The names of those that were added after `attach`, which the next task's network would lack."""
        return [name for name, parameter in self._unmanaged().items() if parameter not in self._settled]

    def _unmanaged(self) -> dict[str, nn.Parameter]:
        growing = {p for owner in (self.head, self.earlier_encoders, self.encoder.adapters) for p in owner.parameters()}
        return {name: parameter for name, parameter in self.named_parameters() if parameter not in growing}

    def grow(self, classes: int) -> None:
        if self.tasks and self.head.expands_encoder:
            self.earlier_encoders.append(copy.deepcopy(self.encoder).requires_grad_(False).eval())
        first = self.tasks[-1].stop if self.tasks else 0
        self.tasks.append(range(first, first + classes))
        self.head.grow(classes)
        self.head.to(self.device)
        for adapter in self.encoder.adapters:
            cast(Adapter, adapter).grow(classes)
        self.encoder.adapters.to(self.device)

    def forward(self, images: Tensor) -> Output:
        return self.after_trunk(self.trunk(images))

    def trunk(self, images: Tensor) -> Tensor:
        with self._autocast():
            return self.encoder.trunk(images)

    def feature_map(self, trunk: Tensor) -> Tensor:
        with self._autocast(), plain_attention(self.encoder) if self._prefers_plain_attention() else nullcontext():
            maps = [cast(Encoder, encoder).body(trunk).float() for encoder in (*self.earlier_encoders, self.encoder)]
        return torch.cat(maps, 1) if self.earlier_encoders else maps[0]

    def after_trunk(self, trunk: Tensor) -> Output:
        return self._output(*self._encode(trunk))

    def _encode(self, trunk: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        with self.encoder.extras.gathering() as extras:
            return self.feature_map(trunk), extras

    def _output(self, feature_map: Tensor, extras: dict[str, Tensor]) -> Output:
        output = self.head(feature_map)
        if both := extras.keys() & output.extras.keys():
            raise RuntimeError(f"The head and the backbone both give an extra named '{both.pop()}'. Rename one.")
        return replace(output, extras={**extras, **output.extras}) if extras else output

    def groups(self) -> dict[Group, list[nn.Parameter]]:
        """The parameters that can be trained. Stages that the spec freezes are in no group, and `parts` is empty."""
        by_task = [list(self.head.task_parameters(task)) for task in range(len(self.tasks))]
        owned = {parameter for task in by_task for parameter in task}
        adapters = [p for adapter in self.encoder.adapters for p in cast(Adapter, adapter).trained_parameters()]
        return {
            "backbone": self.encoder.trainable_parameters(),
            "shared": [parameter for parameter in self.head.parameters() if parameter not in owned],
            "old_classes": [parameter for task in by_task[:-1] for parameter in task],
            "new_classes": by_task[-1],
            "adapter": self._added + adapters,
            "parts": [],
        }

    def size(self) -> int:
        """The number of parameters, with what the head fits without gradients."""
        fitted = [buffer for buffer in self.head.buffers() if buffer.is_floating_point()]
        return sum(tensor.numel() for tensor in [*self.parameters(), *fitted])

    def unfreeze_only(self, groups: Collection[Group]) -> None:
        self.encoder.adapters.requires_grad_(False)
        for group, parameters in self.groups().items():
            for parameter in parameters:
                parameter.requires_grad_(group in groups)

    def train(self, mode: bool = True) -> Self:
        """Frozen modules stay in evaluation mode, so their batch-norm statistics are frozen too."""
        super().train(mode)
        if mode:
            for module in self.modules():
                if module.training and next(module.parameters(), None) is not None and not is_trained(module):
                    module.eval()
            self.encoder.hold_statistics()
        return self

    def _prefers_plain_attention(self) -> bool:
        """Only where gradients pass, so that features which are cached or stored keep their rounding."""
        if not self._mixed_precision or self.device.type != "cpu" or torch.compiler.is_compiling():
            return False
        trains = self.training and torch.is_grad_enabled() and any(p.requires_grad for p in self.encoder.parameters())
        return trains and self.encoder.image_size <= LARGEST_PLAIN_IMAGE

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self._mixed_precision)
