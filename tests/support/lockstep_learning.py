"""The inputs of the step-for-step comparisons on small networks with ReLUs, which learn well above chance.

Beside each step's summed loss and gradient, they compare the head's weights and every test score.
"""

import torch
from timm.models import register_model
from torch import nn

from support.learners import images, new_learner
from support.lockstep import flat, summed_losses, whole_trajectory
from support.lockstep_suites import magnitudes
from support.recipes import Smooth


class Rectified(nn.Sequential):
    """Two stages under a ResNet's names, each of which ends in a ReLU."""

    def __init__(self):
        super().__init__()
        for name, inputs, outputs in (("layer1", 3, 8), ("layer2", 8, 16)):
            stage = nn.Conv2d(inputs, outputs, 3, 2, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
            self.add_module(name, nn.Sequential(*stage))

    forward_features = nn.Sequential.forward
    forward_head = Smooth.forward_head


@register_model
def rectified_micro(**_):
    return Rectified()


SGD = {"optimizer": "sgd", "lr": 0.1, "weight_decay": 2e-4, "schedule": "cosine"}
PLAIN_SGD = {"optimizer": "sgd", "lr": 0.1, "momentum": 0.0, "schedule": "constant"}
MEMORY = {"per_class": 6}
# Without so much contrast, the class token of an untrained transformer hardly depends on the image.
TRANSFORMER = {"name": "vit_micro", "normalize": {"mean": [0.5] * 3, "std": [0.1] * 3}}
CASES = {
    "wa": {"train": SGD, "memory": MEMORY},
    "podnet": {
        "train": SGD,
        "memory": MEMORY,
        "parts": {"balanced_phase": {"share": 0.5}, "pooled_distillation": {"weight": 3}},
    },
    "memo": {"train": SGD, "memory": MEMORY},
    "eeil": {"train": PLAIN_SGD, "memory": MEMORY, "parts": {"balanced_phase": {"share": 0.5}}},
    "lwm": {"train": PLAIN_SGD},
    "ldc": {"train": SGD, "parts": {"linear_drift": {"ridge": 1e-9}}},
    "fetril": {"train": SGD},
    "fecam": {"train": SGD, "head": {"name": "cosine", "initial_scale": 1}},
    "acil": {"train": SGD, "parts": {"analytic_ridge": {"width": 40}}},
    "cls_er": {
        "train": PLAIN_SGD,
        "memory": {"total": 30},
        "head": {"name": "reserved", "outputs": 9},
        "parts": {"dual_memory": {"decay": 0.7, "stable_rate": 0.6}},
    },
    "sd_lora": {
        "backbone": TRANSFORMER | {"pool": "mean"},
        "train": {"lr": 0.05},
        "parts": {"decoupled_low_rank": {"rank": 2}},
    },
    "mos": {
        "backbone": TRANSFORMER,
        "train": {"lr": 0.1, "schedule": "cosine"},
        "parts": {
            "bottleneck_adapters": {"width": 4, "dropout": 0.0},
            "embedding_separation": {"temperature": 0.8},
            "head_retraining": {"epochs": 3, "samples": 60, "lr": 0.05},
        },
    },
    "rapf": {
        "backbone": TRANSFORMER | {"pool": "mean"},
        "train": {"lr": 0.02, "epochs": 6, "schedule": "milestones", "milestones": [4, 10]},
        # Random texts lie further apart than CLIP's.
        "parts": {"text_guided_replay": {"threshold": 1.3}},
    },
}


def learning_learner(study, root, recipe):
    case = CASES[recipe]
    backbone = case.get("backbone", {"name": "rectified_micro", "normalize": False}) | {"pretrained": False}
    train = {"epochs": 4, "batch_size": 12, "augment": {"flip": False}}
    method = {"use": recipe, **case, "backbone": backbone}
    return new_learner(study, method, dataset={"root": str(root), "validation": 0}, train=train)


@torch.no_grad()
def scores_and_labels(learner, tasks):
    tested = [images(learner.trial, task, "test") for task in range(tasks)]
    pixels = torch.cat([each.pixels(torch.arange(len(each))) for each in tested])
    scores = learner.scores(learner.output_for(pixels.permute(0, 3, 1, 2) / 255))
    return scores, torch.cat([each.labels for each in tested])


def left_by(learner, ctx, task):
    network = ctx.network
    tensors = [*network.encoder.model.state_dict().values(), *network.encoder.adapters.state_dict().values()]
    left = {
        "test_scores": scores_and_labels(learner, task + 1)[0],
        "encoder": magnitudes(tensor for tensor in tensors if tensor.is_floating_point()),
    }
    # A method that trains only its first task leaves the later classes' weights as they were drawn.
    if "no_training" not in learner.parts or not task:
        left["head"] = magnitudes(network.head.parameters())
    # The references of EEIL and CLS-ER were given our stored images, and the others herded their own.
    if learner.memory is not None and not {"task_distillation", "dual_memory"} & learner.parts.keys():
        left["memory"] = flat([learner.memory.images.pixels(torch.arange(len(learner.memory.images))) / 255]).sort()[0]
    return left


def learning_trajectory(learner, **hooks):
    return summed_losses(whole_trajectory(learner, left=left_by, **hooks))


def final_accuracy(learner):
    scores, labels = scores_and_labels(learner, len(learner.stream.tasks))
    return (scores.argmax(1) == labels).float().mean().item()
