"""A backbone with its preprocessing and its frozen stages."""

import fnmatch
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import cast

import torch
from torch import Tensor, nn

from cil_bench.base.errors import InputError, suggestion
from cil_bench.base.placement import quickest_layout
from cil_bench.networks.adapter import Adapter, Extras, Pass, Recall, Recorder
from cil_bench.networks.batch_of_one import allowing_batches_of_one
from cil_bench.networks.cifar_resnet import cifar_resnet
from cil_bench.networks.frozen_stages import Stages, as_map, is_trained
from cil_bench.networks.mlp import mlp
from cil_bench.spec.built_in_backbones import BUILT_IN_BACKBONES, CIFAR_RESNETS, MLP
from cil_bench.spec.schema import Backbone


class Encoder(nn.Module):
    """Turns (batch, 3, size, size) images into a (batch, channels, height, width) feature map.

    It computes `body(trunk(images))`. The *trunk* is the backbone's frozen beginning, whose output never changes and
    so can be cached. The *body* is the rest. `channels` and `map_size` give the feature map's shape.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, backbone: Backbone, image_size: int) -> None:
        super().__init__()
        self.model: nn.Module
        mean: tuple[float, ...]
        std: tuple[float, ...]
        is_mlp = backbone.name == MLP
        if backbone.name in BUILT_IN_BACKBONES:
            self.model = mlp(backbone, image_size) if is_mlp else cifar_resnet(CIFAR_RESNETS[backbone.name])
            # These are constants, because the data's own statistics would look into later tasks.
            mean = (0.5,)
            std = (0.25,)
            named = self.model
        else:
            from cil_bench.networks.timm_backbone import TimmBackbone

            self.model = timm_model = TimmBackbone(backbone.name, image_size, pool=backbone.pool)
            named = timm_model.model
            mean = timm_model.mean
            std = timm_model.std
        if backbone.normalize is False:
            mean = (0.0,)
            std = (1.0,)
        elif backbone.normalize is not True:
            mean = tuple(backbone.normalize.mean)
            std = tuple(backbone.normalize.std)
        self.register_buffer("mean", torch.tensor(mean)[:, None, None], persistent=False)
        self.register_buffer("std", torch.tensor(std)[:, None, None], persistent=False)
        self.image_size = image_size
        self._architecture = (backbone.name, backbone.pool, backbone.grey)
        self.pretrained = backbone.pretrained
        self.frozen_batch_norm = backbone.frozen_batch_norm
        _freeze(named, backbone)
        self.adapters = nn.ModuleList()
        self._wrappers: list[Adapter] = []
        self._adapted_layers: list[nn.Module] = []
        self._recall: Recall | None = None
        self.extras = Extras()
        self._recorded: set[str] = set()
        self._is_altered = False
        # This module's layers are the ones that specs name. It is in a tuple, or torch would store its weights twice.
        self._named = (named,)
        self._own = set(self.model.parameters())

        self.eval()
        probe = torch.rand(1, 3, image_size, image_size, generator=torch.Generator().manual_seed(0))
        with torch.no_grad():
            with allowing_batches_of_one(self.model):
                feature_map, calls = _traced(self.model, named, probe)
            self._stages = Stages(self.model, named)
            # The first stage of a perceptron has no weights, and making its input takes as long as the rest.
            if backbone.frozen or is_mlp:
                children = [name for name in calls if "." not in name]
                self._stages.find_chain(children, probe, feature_map)
        self.channels = feature_map.shape[1]
        self.map_size = tuple(feature_map.shape[2:])
        self.called_layers = list(dict.fromkeys(calls))
        self.settle()

    def settle(self) -> None:
        """Takes note of what parts have done to the backbone: what trains now, and where the trunk ends."""
        self._trainable = [p for p in self.model.parameters() if p.requires_grad and p in self._own]
        self._trunk, self._body = self._stages.split()

    @property
    def has_trunk(self) -> bool:
        """Whether it has a trunk that can be cached. A part may have hooked into the trunk since it was split off."""
        return bool(self._trunk) and all(map(self._stages.is_fixed, self._trunk))

    @property
    def is_as_built(self) -> bool:
        """Whether no part has altered it, so that its name and its weights' values determine what it computes."""
        return not self._is_altered and self._stages.is_untouched()

    @property
    def is_unhooked(self) -> bool:
        """Whether no part has added a hook, a layer or a tensor to any of the backbone's modules."""
        return self._stages.is_unhooked()

    @property
    def may_offer_extras(self) -> bool:
        return bool(self._recorded or self.adapters)

    @property
    def may_recall_passes(self) -> bool:
        """Whether it has adapters and no other changes, so that they and its weights decide what a pass gives.

        A pass must also give a single embedding, since whole feature maps would soon fill the memory.
        """
        return bool(self.adapters) and self.map_size == (1, 1) and self._stages.is_untouched(self._adapted_layers)

    @property
    def has_bare_pass(self) -> bool:
        """Whether a wrapper's first pass will be of the frozen backbone alone, as that for a prompt's query is."""
        is_idle = not is_trained(self.model) and not self.model.training and self._deciding_tensors() == {}
        return bool(self._wrappers) and is_idle and self.may_recall_passes

    def _deciding_tensors(self) -> dict[str, Tensor] | None:
        """Returns all adapters' `deciding_tensors`, named by their places. Returns `None` if any adapter does."""
        named: dict[str, Tensor] = {}
        for number, adapter in enumerate(self.adapters):
            tensors = cast(Adapter, adapter).deciding_tensors()
            if tensors is None:
                return None
            named |= {f"{number}.{place}": tensor for place, tensor in enumerate(tensors)}
        return named

    @contextmanager
    def recalling(self, recall: Recall | None) -> Iterator[None]:
        """Lets `recall` stand in for the repeatable passes of one batch. The encoder must be `may_recall_passes`."""
        self._recall = recall
        try:
            yield
        finally:
            self._recall = None

    def trunk_identity(self) -> tuple[list[object], dict[str, Tensor]]:
        """Returns the trunk's structure and tensors, which determine its output if the encoder `is_as_built`."""
        tensors = nn.Sequential(*self._trunk).state_dict() | {"mean": self.mean, "std": self.std}
        return [self._architecture, len(self._trunk)], tensors

    def trainable_parameters(self) -> list[nn.Parameter]:
        return list(self._trainable)

    def is_own(self, parameter: nn.Parameter) -> bool:
        """Tells whether the backbone had this parameter when it was built, before any part added to it."""
        return parameter in self._own

    def layers(self, pattern: str) -> dict[str, nn.Module]:
        """Returns by name the layers that match a pattern such as `blocks.*.attn`, in the order in which they run."""
        names = fnmatch.filter(self.called_layers, pattern)
        if not names:
            raise InputError(f"the backbone calls no layer '{pattern}'. {suggestion(pattern, self.called_layers)}")
        return {name: self._named[0].get_submodule(name) for name in names}

    def add_adapter(self, name: str, adapter: Adapter) -> None:
        """Makes the adapter's `before` and `after` act on the one layer of this name."""
        (layer,) = self.layers(name).values()
        self.adapters.append(adapter.to(self.mean.device))
        adapter._hook_into(layer, self.extras)
        self._adapted_layers.append(layer)

    def wrap(self, adapter: Adapter) -> None:
        """Makes the adapter's `around` act on the whole backbone."""
        self.adapters.append(adapter.to(self.mean.device))
        self._wrappers.append(adapter)
        adapter._extras = self.extras
        self._is_altered = True

    def record(self, pattern: str) -> None:
        """Makes every forward pass offer the outputs of the matching layers as extras, under their names."""
        for name, layer in self.layers(pattern).items():
            if name not in self._recorded:
                self._recorded.add(name)
                layer.register_forward_hook(Recorder(name, self.extras))

    def trunk(self, images: Tensor) -> Tensor:
        """Normalises images whose values run from 0 to 1, and runs the frozen stages on them."""
        features = (images - self.mean) / self.std
        for stage in self._trunk:
            features = stage(features)
        return features

    def body(self, features: Tensor) -> Tensor:
        """Turns the trunk's output into the feature map."""
        run: Pass = self._recalling_pass(self._recall, features) if self._recall else self.later_stages
        for wrapper in self._wrappers:
            run = partial(wrapper.around, self.extras.repeatable(run))
        feature_map = run(features)
        if feature_map.requires_grad and not torch.compiler.is_compiling():
            feature_map.register_hook(_laid_out)
        return feature_map

    def _recalling_pass(self, recall: Recall, of_batch: Tensor) -> Pass:
        """Returns what runs one pass, or recalls it if it would repeat."""
        version = of_batch._version

        def run_or_recall(inputs: Tensor) -> Tensor:
            # A wrapper may have replaced the batch's inputs, or changed them in place.
            has_batch = inputs is of_batch and inputs._version == version
            is_repeatable = has_batch and not torch.is_grad_enabled() and not self.model.training
            deciding = self._deciding_tensors() if is_repeatable else None
            run = partial(self.later_stages, inputs)
            # It is copied, because a wrapper or a head may work in place.
            return run() if deciding is None else recall(deciding, run).clone()

        return run_or_recall

    def later_stages(self, features: Tensor) -> Tensor:
        """Runs one pass over the trunk's output, without the adapters that wrap the backbone."""
        for stage in self._body:
            features = stage(features)
        return as_map(features)

    @torch.no_grad()
    def remove_last_relu(self) -> None:
        """Removes the ReLU that the feature map comes straight out of, if there is one and it has no other use."""
        calls: list[tuple[nn.Module, Tensor]] = []
        relus = [module for module in self.model.modules() if isinstance(module, nn.ReLU)]
        hooks = [relu.register_forward_hook(lambda relu, _, output: calls.append((relu, output))) for relu in relus]
        feature_map = self.model(self.mean.new_zeros(1, 3, self.image_size, self.image_size))
        for hook in hooks:
            hook.remove()
        if not calls:
            return
        last, last_output = calls[-1]
        uses = sum(relu is last for relu, _ in calls)
        if last_output is feature_map and uses == 1:
            last.forward = nn.Identity().forward
            self._stages.accept(last)
            self._is_altered = True

    def hold_statistics(self) -> None:
        """Takes what must not adapt to the batches out of training mode."""
        for stage in self._trunk:
            stage.eval()
        if self.frozen_batch_norm:
            for module in self.modules():
                if isinstance(module, nn.modules.batchnorm._BatchNorm):
                    module.eval()


def _laid_out(gradient: Tensor) -> Tensor:
    """Lays a gradient out as the backbone's activations are.

    A mean over the map gives its gradient channels first, and the shortcuts of a ResNet would carry that layout through
    every block. The backward passes of batch norm and ReLU are several times slower when layouts are mixed.
    """
    return gradient.contiguous(memory_format=quickest_layout(gradient.device))


def _freeze(model: nn.Module, backbone: Backbone) -> None:
    """Turns off the gradients of the modules and parameters that `backbone.frozen` names."""
    if backbone.frozen == "all":
        model.requires_grad_(False)
        return
    owners = {name: module for name, module in model.named_modules() if name}
    freezable: dict[str, nn.Module | nn.Parameter] = {**owners, **dict(model.named_parameters())}
    for name in backbone.frozen:
        if name not in freezable:
            stages = [stage for stage, _ in model.named_children()]
            raise InputError(f"{backbone.name} has no stage '{name}' to freeze. {suggestion(name, stages)}")
        freezable[name].requires_grad_(False)


def _traced(model: nn.Module, named: nn.Module, probe: Tensor) -> tuple[Tensor, list[str]]:
    """Returns the model's output, and the names of the modules that it calls, in the order in which they end."""
    calls: list[str] = []
    names = {module: name for name, module in named.named_modules() if name}
    hooks = [module.register_forward_hook(lambda module, *_: calls.append(names[module])) for module in names]
    try:
        return model(probe), calls
    finally:
        for hook in hooks:
            hook.remove()
