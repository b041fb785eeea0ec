"""ResNets for small images (He et al., 2016): a 3×3 stem, no pooling, and projection shortcuts as in FACIL."""

from collections import OrderedDict
from collections.abc import Sequence

from torch import Tensor, nn


class Block(nn.Module):
    """A basic residual block. One that doubles the channels also halves the map's height and width."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.shortcut: nn.Module = nn.Identity()
        if stride > 1:
            self.shortcut = nn.Sequential(nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs))
        self.act2 = nn.ReLU(inplace=True)

    def forward(self, features: Tensor) -> Tensor:
        residual = self.bn2(self.conv2(self.bn1(self.conv1(features)).relu_()))
        return self.act2(residual.add_(self.shortcut(features)))


def cifar_resnet(widths: Sequence[int], blocks: int, stride: int) -> nn.Sequential:
    """Builds a ResNet with a stage of `blocks` blocks for each of the `widths`. `stride` is that of the stem."""
    stem = widths[0]
    stages: OrderedDict[str, nn.Module] = OrderedDict(
        conv1=nn.Conv2d(3, stem, 3, stride, 1, bias=False), bn1=nn.BatchNorm2d(stem), act1=nn.ReLU(inplace=True)
    )
    inputs = stem
    for number, width in enumerate(widths, 1):
        first = Block(inputs, width)
        others = [Block(width, width) for _ in range(blocks - 1)]
        stages[f"layer{number}"] = nn.Sequential(first, *others)
        inputs = width
    model = nn.Sequential(stages)
    for module in model.modules():
        if isinstance(module, nn.Conv2d):
            nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")
    return model
