"""ICICLE on birds-20 as a plain float32 PyTorch script, with the same phases, projections and evaluation.

It leaves out the IoU, which favours it.
"""

import copy

import numpy as np
import timm
import torch
from common import ArrayImages, report, start
from sklearn.cluster import KMeans
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader
from torchvision import transforms

TASKS, CLASSES, PROTOTYPES, DEPTH = 4, 5, 10, 256
arguments, data = start()
device = arguments.device
plain = transforms.Compose([transforms.ToTensor(), transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))])
augmented = transforms.Compose([transforms.RandomHorizontalFlip(), plain])


class ProtoPNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = timm.create_model("resnet18.a1_in1k", pretrained=True).requires_grad_(False)
        self.add_on = nn.Sequential(nn.Linear(512, DEPTH), nn.ReLU(), nn.Linear(DEPTH, DEPTH), nn.Sigmoid())
        for layer in self.add_on[::2]:
            nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
            nn.init.zeros_(layer.bias)
        self.prototypes = nn.ParameterList()

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Patches, then distances and similarities as (batch, classes, prototypes, positions), then logits."""
        features = self.backbone.forward_features(images).flatten(2).mT
        patches = self.add_on(0.5 * functional.layer_norm(features, [512]))
        prototypes = torch.cat(list(self.prototypes)).flatten(0, 1)
        distances = torch.cdist(prototypes[None], patches).square().unflatten(1, (-1, PROTOTYPES))
        similarities = torch.log((distances + 1) / (distances + 1e-4))
        return patches, distances, similarities, similarities.amax(3).sum(2)


def batches(split: str, tasks: range, transform: object, shuffle: bool = False):
    rows = np.isin(data[f"{split}_labels"] // CLASSES, tasks)
    images = ArrayImages(data[f"{split}_pixels"][rows], data[f"{split}_labels"][rows], transform)
    return ((x.to(device), y.to(device)) for x, y in DataLoader(images, 16, shuffle=shuffle))


@torch.no_grad()
def outputs(split: str, tasks: range) -> list[torch.Tensor]:
    return [torch.cat(parts) for parts in zip(*((*model(x), y) for x, y in batches(split, tasks, plain)), strict=True)]


model = ProtoPNet().to(device).eval()
for task in range(TASKS):
    old, current = task * CLASSES, range(task, task + 1)
    teacher = copy.deepcopy(model)
    model.prototypes.requires_grad_(False).append(nn.Parameter(torch.rand(CLASSES, PROTOTYPES, DEPTH, device=device)))
    new = model.prototypes[-1]
    patches, _, similarities, _, labels = outputs("train", current)
    for index in range(CLASSES):
        candidates = patches[labels == old + index].flatten(0, 1)
        if task:
            closeness = similarities[labels == old + index, :old].amax((1, 2)).flatten()
            candidates = candidates[closeness >= closeness.median()]
        k_means = KMeans(PROTOTYPES, n_init=1, max_iter=50, random_state=arguments.seed).fit(candidates.cpu().numpy())
        new.data[index] = torch.from_numpy(k_means.cluster_centers_)

    warm_up = arguments.epochs // 4
    for epoch in range(arguments.epochs):
        if epoch in (0, warm_up):
            last_stage = model.backbone.layer4.requires_grad_(epoch == warm_up)
            rates = [(last_stage.parameters(), 1e-4), (model.add_on.parameters(), 1e-3), ([new], 3e-3)]
            optimizer = torch.optim.Adam([{"params": parameters, "lr": rate} for parameters, rate in rates])
            schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, arguments.epochs - warm_up)
        for images, labels in batches("train", current, augmented, shuffle=True):
            _, distances, similarities, logits = model(images)
            nearest, is_own = distances[:, old:].amin((2, 3)), functional.one_hot(labels - old, CLASSES).bool()
            loss = functional.cross_entropy(logits[:, old:], labels - old) + 0.8 * nearest[is_own].mean()
            loss -= 0.08 * nearest.masked_fill(is_own, torch.inf).amin(1).mean()
            if task:
                with torch.no_grad():
                    strongest = teacher(images)[2].max(3, keepdim=True)
                change = similarities[:, :old].gather(3, strongest.indices) - strongest.values
                loss += 0.01 * change.abs().sum() / len(images)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        if epoch >= warm_up:
            schedule.step()
        if (epoch + 1) % 8 == 0 or epoch + 1 == arguments.epochs:
            patches, distances, _, _, labels = outputs("train", current)
            for index in range(CLASSES):
                own = labels == old + index
                nearest = distances[own, old + index].transpose(0, 1).flatten(1).argmin(1)
                new.data[index] = patches[own].flatten(0, 1)[nearest]

    best = outputs("validation", current)[3].unflatten(1, (-1, CLASSES)).amax(2)
    offsets = (best[:, -1:] - best).quantile(0.1, dim=0).repeat_interleave(CLASSES)
    *_, logits, labels = outputs("test", range(task + 1))
    right = ((logits + offsets).argmax(1) == labels).float()
report(torch.stack([right[labels == label].mean() for label in labels.unique()]).mean().item())
