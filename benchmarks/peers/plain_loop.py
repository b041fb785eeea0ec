"""cifar-20 as a plain float32 PyTorch script: the same methods and settings, with none of the suite's economies."""

import copy

import numpy as np
import torch
from common import ArrayImages, cifar_transforms, pooled_resnet32, report, start
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader

TASKS, CLASSES = 4, 5
arguments, data = start()
device, method = arguments.device, arguments.method
augmented, plain = cifar_transforms()
backbone, heads = pooled_resnet32().to(device), nn.ModuleList()


def batches(split: str, rows: np.ndarray, transform: object, shuffle: bool = False):
    images = ArrayImages(data[f"{split}_pixels"][rows], data[f"{split}_labels"][rows], transform)
    # On a CPU, loading in other processes would take cores from the training.
    workers = 4 if device == "cuda" and shuffle else 0
    return ((x.to(device), y.to(device)) for x, y in DataLoader(images, 64, shuffle=shuffle, num_workers=workers))


def logits_of(backbone: nn.Module, heads: nn.ModuleList, images: torch.Tensor) -> torch.Tensor:
    embedding = backbone(images)
    return torch.cat([head(embedding) for head in heads], 1)


def herd(rows: np.ndarray) -> np.ndarray:
    with torch.no_grad():
        unit = functional.normalize(torch.cat([backbone(x) for x, _ in batches("train", rows, plain)]))
    chosen: list[int] = []
    for size in range(1, 21):
        errors = (unit.mean(0) - (unit[chosen].sum(0) + unit) / size).norm(dim=1)
        errors[chosen] = torch.inf
        chosen.append(int(errors.argmin()))
    return rows[chosen]


memory = np.empty(0, dtype=int)
fisher = [torch.zeros_like(parameter) for parameter in backbone.parameters()]
for task in range(TASKS):
    old = task * CLASSES
    teacher = copy.deepcopy(backbone).eval(), copy.deepcopy(heads)
    heads.append(nn.Linear(64, CLASSES).to(device))
    rows = np.flatnonzero(data["train_labels"] // CLASSES == task)
    optimizer = torch.optim.SGD([*backbone.parameters(), *heads.parameters()], 0.05, 0.9, weight_decay=2e-4)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, arguments.epochs)
    backbone.train()
    for _ in range(arguments.epochs):
        for images, labels in batches("train", np.concatenate([rows, memory]), augmented, shuffle=True):
            logits = logits_of(backbone, heads, images)
            first = 0 if method == "replay" else old
            loss = functional.cross_entropy(logits[:, first:], labels - first)
            if task and method == "lwf":
                with torch.no_grad():
                    targets = (logits_of(*teacher, images) / 2).softmax(1)
                loss += functional.cross_entropy(logits[:, :old] / 2, targets)
            if task and method == "ewc":
                for weight, now, then in zip(fisher, backbone.parameters(), teacher[0].parameters(), strict=True):
                    loss += 5000 * (weight * (now - then.detach()) ** 2).sum() / 2
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        schedule.step()

    backbone.eval()
    if method == "ewc":
        fisher = [weight / 2 for weight in fisher]
        in_training = copy.deepcopy(backbone).train()
        for images, _ in batches("train", rows, plain, shuffle=True):
            logits = logits_of(in_training, heads, images)
            loss = functional.cross_entropy(logits, logits.argmax(1))
            gradients = torch.autograd.grad(loss, in_training.parameters())
            for weight, gradient in zip(fisher, gradients, strict=True):
                weight += gradient**2 * len(images) / len(rows) / 2
    if method == "replay":
        by_class = [np.flatnonzero(data["train_labels"] == label) for label in range(old, old + CLASSES)]
        memory = np.concatenate([memory, *map(herd, by_class)])
    with torch.no_grad():
        seen = np.flatnonzero(data["test_labels"] < old + CLASSES)
        right = [logits_of(backbone, heads, x).argmax(1) == y for x, y in batches("test", seen, plain)]
report(torch.cat(right).float().mean().item())
