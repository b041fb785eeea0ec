"""A backbone with its preprocessing and its frozen stages."""

from collections.abc import Iterator
from itertools import takewhile

import torch
from torch import Tensor, nn

from cil_bench.errors import InputError, suggestion
from cil_bench.networks.cifar_resnet import cifar_resnet
from cil_bench.spec.schema import CIFAR_RESNETS, Backbone


class Encoder(nn.Module):
    """Computes `body(trunk(images))`. The trunk is the frozen beginning, which never changes and so can be shared."""

    mean: Tensor
    std: Tensor

    def __init__(self, backbone: Backbone, image_size: int) -> None:
        super().__init__()
        self.model: nn.Module
        if backbone.name in CIFAR_RESNETS:
            # Constants, because the data's own statistics would look into later tasks.
            self.model, mean, std = cifar_resnet(*CIFAR_RESNETS[backbone.name]), (0.5,), (0.25,)
            named = self.model
        else:
            from cil_bench.networks.timm_backbone import TimmBackbone

            self.model = timm_model = TimmBackbone(backbone.name, image_size)
            named, mean, std = timm_model.model, timm_model.mean, timm_model.std
        self.register_buffer("mean", torch.tensor(mean)[:, None, None], persistent=False)
        self.register_buffer("std", torch.tensor(std)[:, None, None], persistent=False)
        self._image_size = image_size
        self.pretrained = backbone.pretrained
        self.frozen_batch_norm = backbone.frozen_batch_norm
        _freeze(named, backbone)
        self._trainable = [parameter for parameter in self.model.parameters() if parameter.requires_grad]

        self.eval()
        probe = torch.rand(1, 3, image_size, image_size, generator=torch.Generator().manual_seed(0))
        with torch.no_grad():
            feature_map = self.model(probe)
            stages = _stages(self.model, named, probe) if backbone.frozen not in ([], "all") else [self.model]
        self.channels, self.map_size = feature_map.shape[1], tuple(feature_map.shape[2:])
        self._trunk = list(takewhile(lambda stage: not is_trained(stage), stages))
        self._body = stages[len(self._trunk) :]

    @property
    def has_trunk(self) -> bool:
        return bool(self._trunk)

    def trainable_parameters(self) -> list[nn.Parameter]:
        return list(self._trainable)

    def trunk(self, images: Tensor) -> Tensor:
        features = (images - self.mean) / self.std
        for stage in self._trunk:
            features = stage(features)
        return features

    def body(self, features: Tensor) -> Tensor:
        for stage in self._body:
            features = stage(features)
        return features

    @torch.no_grad()
    def remove_last_relu(self) -> None:
        """If the feature map comes straight out of a ReLU that has no other use, lets it take negative values too."""
        calls: list[tuple[nn.Module, Tensor]] = []
        relus = [module for module in self.model.modules() if isinstance(module, nn.ReLU)]
        hooks = [relu.register_forward_hook(lambda relu, _, output: calls.append((relu, output))) for relu in relus]
        feature_map = self.model(self.mean.new_zeros(1, 3, self._image_size, self._image_size))
        for hook in hooks:
            hook.remove()
        if calls and calls[-1][1] is feature_map and sum(relu is calls[-1][0] for relu, _ in calls) == 1:
            calls[-1][0].forward = nn.Identity().forward

    def hold_statistics(self) -> None:
        """Takes what must not adapt to the batches out of training mode."""
        for stage in self._trunk:
            stage.eval()
        if self.frozen_batch_norm:
            for module in self.modules():
                if isinstance(module, nn.modules.batchnorm._BatchNorm):
                    module.eval()


def is_trained(module: nn.Module) -> bool:
    return any(parameter.requires_grad for parameter in module.parameters())


def _freeze(model: nn.Module, backbone: Backbone) -> None:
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


def _stages(model: nn.Module, named: nn.Module, probe: Tensor) -> list[nn.Module]:
    """The model as a chain of its children, where that gives exactly its output; otherwise as one stage."""
    called: list[nn.Module] = []
    hooks = [child.register_forward_hook(lambda child, *_: called.append(child)) for child in named.children()]
    expected = model(probe)
    for hook in hooks:
        hook.remove()
    chain = [stage for child in called for stage in _unnested(child)]
    try:
        return chain if torch.equal(nn.Sequential(*chain)(probe), expected) else [model]
    except (RuntimeError, TypeError, ValueError):
        return [model]


def _unnested(module: nn.Module) -> Iterator[nn.Module]:
    if type(module) is nn.Sequential:
        for child in module:
            yield from _unnested(child)
    else:
        yield module
