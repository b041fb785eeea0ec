"""What the peers share. They get their images already decoded."""

import argparse
import json

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.utils.data import Dataset


class ArrayImages(Dataset):
    """Images in memory, transformed one at a time, as torchvision's own CIFAR data set does it."""

    def __init__(self, pixels: np.ndarray, labels: np.ndarray, transform: object) -> None:
        self.pixels, self.targets, self.transform = pixels, labels.tolist(), transform

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        return self.transform(Image.fromarray(self.pixels[index])), self.targets[index]


def start() -> tuple[argparse.Namespace, dict[str, np.ndarray]]:
    parser = argparse.ArgumentParser()
    parser.add_argument("data")
    parser.add_argument("method")
    for name in ("seed", "epochs", "threads"):
        parser.add_argument(name, type=int)
    parser.add_argument("device")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    torch.manual_seed(arguments.seed)
    return arguments, dict(np.load(arguments.data))


def pooled_resnet32() -> nn.Module:
    """The suite's own network, so that all contenders compute the same."""
    from cil_bench.networks.cifar_resnet import cifar_resnet
    from cil_bench.spec.built_in_backbones import CIFAR_RESNETS

    return nn.Sequential(cifar_resnet(CIFAR_RESNETS["resnet32"]), nn.AdaptiveAvgPool2d(1), nn.Flatten())


def cifar_transforms() -> tuple[object, object]:
    from torchvision import transforms

    plain = transforms.Compose([transforms.ToTensor(), transforms.Normalize(0.5, 0.25)])
    return transforms.Compose([transforms.RandomCrop(32, padding=4), transforms.RandomHorizontalFlip(), plain]), plain


def report(final_acc: float) -> None:
    print(json.dumps({"final_acc": final_acc}))
