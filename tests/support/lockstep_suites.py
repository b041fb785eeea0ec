"""The inputs of the step-for-step comparisons with PILOT, PyCIL, Mammoth, FACIL and InfLoRA's code."""

import torch

from support.learners import images, new_learner
from support.lockstep import flat, whole_trajectory
from support.studies import write_images

SGD = {"optimizer": "sgd", "lr": 0.05, "weight_decay": 2e-4, "schedule": "cosine"}
STREAM = {"optimizer": "sgd", "lr": 0.02, "momentum": 0.0, "schedule": "constant", "epochs": 1, "batch_size": 4}
MEMORY = {"rehearsal": {"per_class": 10}}
ADAPTERS = {"bottleneck_adapters": {"width": 4, "dropout": 0.0}}
# Faster than the recipes' own, so that a few steps move the adapters.
BRISK = {"lr": 0.5}
PILOT_KEYS = {"key_weight": 0.1}
# PILOT was given the head that this start draws.
SHARED_START = {"initial_weights": "uniform"}


def on_convolutions(train=SGD, **entry):
    return {"backbone": {"name": "staged_micro"}, "train": train, **entry}


def on_transformer(**entry):
    return {"backbone": {"name": "vit_micro5", "pretrained": False}, **entry}


CASES = {
    "finetune": on_convolutions(),
    "lwf": on_convolutions(),
    "replay": on_convolutions(parts=MEMORY),
    "ewc": on_transformer(train=SGD | {"weight_decay": 0}, parts={"fisher_penalty": {"weight": 50}}),
    "icarl with softmax": on_convolutions(use="icarl", parts=MEMORY | {"cross_entropy": {"form": "softmax"}}),
    "lucir": on_convolutions(parts=MEMORY),
    "der": on_convolutions(parts=MEMORY),
    "bic": on_convolutions(parts=MEMORY | {"bias_correction": {"epochs": 2, "lr": 0.05, "double_softmax": True}}),
    "foster": on_convolutions(parts=MEMORY),
    "derpp": on_convolutions(STREAM, head={"name": "reserved", "outputs": 9}, parts={"dark_replay": {"total": 14}}),
    "er_ace": on_convolutions(STREAM, parts={"asymmetric_replay": {"total": 14}}),
    "l2p": on_transformer(train={"lr": 0.02}, head=SHARED_START, parts={"prompt_pool": PILOT_KEYS}),
    "dualprompt": on_transformer(train={"lr": 0.02}, head=SHARED_START, parts={"dual_prompts": PILOT_KEYS}),
    "coda_prompt": on_transformer(
        train={"lr": 0.02, "epochs": 3}, parts={"composed_prompts": {"components_per_task": 4, "orthogonality": 0.1}}
    ),
    "aper": on_transformer(train=BRISK, parts=ADAPTERS),
    "ranpac_adapter": on_transformer(
        train=BRISK, parts=ADAPTERS | {"random_ridge": {"width": 12, "precision": "float64"}}
    ),
    "ease": on_transformer(train=BRISK, parts=ADAPTERS),
    "slca": on_transformer(
        train={"lr": 0.1, "milestones": [1]}, head=SHARED_START, parts={"head_alignment": {"epochs": 3, "lr": 0.1}}
    ),
    "inflora": on_transformer(
        train={"lr": 0.01, "epochs": 3}, parts={"interference_free": {"rank": 2, "rising_tasks": 3}}
    ),
}


def write_stream(folder):
    return write_images(folder, "abcdefghi", train=12, test=3)


def suite_learner(study, root, recipe):
    case = CASES[recipe]
    train = {"epochs": 2, "batch_size": 12, "augment": {"flip": False}}
    method = {"use": recipe, **case, "backbone": case["backbone"] | {"pool": "model", "normalize": False}}
    return new_learner(study, method, dataset={"root": str(root), "validation": 0}, train=train)


def magnitudes(tensors):
    """Sorted, as the two programs arrange their weights in other ways."""
    return flat(tensors).abs().sort().values


def left_by(learner, ctx, task):
    network, parts = ctx.network, learner.parts
    tested = [output for seen in range(task + 1) for _, output in ctx.outputs(images(learner.trial, seen, "test"))]
    left = {"test_scores": torch.cat([learner.scores(output) for output in tested])}
    if adapters := list(network.encoder.adapters.parameters()):
        left["adapters"] = magnitudes(adapters)
    else:
        left["backbone"] = magnitudes(value for value in network.encoder.model.state_dict().values() if value.ndim)
    # PyCIL's FOSTER herds by both backbones.
    if learner.memory is not None and "boosting" not in parts:
        left["memory"] = magnitudes([learner.memory.images.pixels(torch.arange(len(learner.memory.images))) / 255])
    if stored := parts.get("dark_replay"):
        left["logits"] = stored.logits
    if stored := parts.get("joined_means") or parts.get("subspace_means"):
        left["means"] = stored.means
    if stored := parts.get("class_gaussians"):
        left |= {"means": stored.class_means, "covariances": stored.covariances}
    return left


def suite_trajectory(learner, **hooks):
    return whole_trajectory(learner, left=left_by, **hooks)
