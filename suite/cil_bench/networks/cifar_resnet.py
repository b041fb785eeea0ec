"""ResNets for small images (He et al., 2016), with a 3×3 stem and no pooling."""

from collections import OrderedDict

from torch import Tensor, nn
from torch.nn import functional

from cil_bench.spec.built_in_backbones import ResNetShape


class PaddedShortcut(nn.Module):
    """Halves a map's height and width, and doubles its channels with zeros on both sides. It has no weights."""

    def forward(self, features: Tensor) -> Tensor:
        zeros_on_a_side = features.shape[1] // 2
        # A slice's gradient is laid out in the order of its axes, and the layers before need channels last.
        pixels = features.permute(0, 2, 3, 1)[:, ::2, ::2]
        return functional.pad(pixels, (zeros_on_a_side, zeros_on_a_side)).permute(0, 3, 1, 2)


class Block(nn.Module):
    """A basic residual block. One that doubles the channels also halves the map's height and width."""

    def __init__(self, inputs: int, outputs: int, shape: ResNetShape) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.shortcut = _shortcut(inputs, outputs, shape) if stride > 1 else nn.Identity()
        self.relu_before_sum = shape.relu == "before_sum"
        self.act2: nn.Module = nn.Identity() if self.relu_before_sum else nn.ReLU(inplace=True)

    def forward(self, features: Tensor) -> Tensor:
        residual = self.bn2(self.conv2(self.bn1(self.conv1(features)).relu_()))
        if self.relu_before_sum:
            # The backward pass of a ReLU reads its output, so the sum cannot be in place.
            return residual.relu_() + self.shortcut(features)
        return self.act2(residual.add_(self.shortcut(features)))


def _shortcut(inputs: int, outputs: int, shape: ResNetShape) -> nn.Module:
    if shape.shortcut == "padded":
        return PaddedShortcut()
    projection = nn.Sequential(nn.Conv2d(inputs, outputs, 1, stride=2, bias=False), nn.BatchNorm2d(outputs))
    if shape.relu == "before_sum":
        projection.append(nn.ReLU(inplace=True))
    return projection


def cifar_resnet(shape: ResNetShape) -> nn.Sequential:
    """Builds a ResNet of this shape, whose output is a feature map."""
    stem = shape.widths[0]
    stages: OrderedDict[str, nn.Module] = OrderedDict(
        conv1=nn.Conv2d(3, stem, 3, shape.stride, 1, bias=False), bn1=nn.BatchNorm2d(stem), act1=nn.ReLU(inplace=True)
    )
    inputs = stem
    for number, width in enumerate(shape.widths, 1):
        blocks = [Block(inputs, width, shape)]
        blocks += [Block(width, width, shape) for _ in range(shape.blocks - 1)]
        stages[f"layer{number}"] = nn.Sequential(*blocks)
        inputs = width
    if not shape.last_relu:
        blocks[-1].act2 = nn.Identity()
    model = nn.Sequential(stages)
    for module in model.modules():
        if isinstance(module, nn.Conv2d) and shape.start != "torch":
            nn.init.kaiming_normal_(module.weight, mode=shape.start, nonlinearity="relu")
    return model
