"""The inputs of the step-for-step comparisons on a perceptron with ReLUs, which learns the digits well above chance."""

import torch

from support.learners import images, new_learner, outputs
from support.lockstep import flat, summed_losses, whole_trajectory

ADAM = {"optimizer": "adam", "lr": 0.003}
SGD = {"optimizer": "sgd", "lr": 0.05, "momentum": 0.0}
HEADS = {
    "task": {"name": "linear"},
    "domain": {"name": "reserved", "outputs": 2},
    "class": {"name": "reserved", "outputs": 6, "trains_unseen": False},
}
MEMORY = {"total": 24}
EWC = {"weight": 200, "images_per_gradient": 1, "merge": "sum"}


def case(kind, use, train=ADAM, **entry):
    parts = {"cross_entropy": {"classes": "own_task" if kind == "task" else "seen"}} | entry.pop("parts", {})
    return kind, {"use": use, "head": HEADS[kind], "train": train, "parts": parts, **entry}


CASES = {
    "mas": case("class", "mas", parts={"sensitivity_penalty": {"weight": 3, "outputs": "mean"}}),
    "mas by batches": case(
        "domain", "mas", parts={"sensitivity_penalty": {"weight": 3, "outputs": "mean", "images_per_gradient": 16}}
    ),
    "gem": case("class", "gem", SGD, memory=MEMORY),
    "gem on domains": case("domain", "gem", SGD, memory=MEMORY, parts={"gradient_constraints": {"rehearse": True}}),
    "gem with known tasks": case("task", "gem", SGD, memory=MEMORY, parts={"gradient_constraints": {"rehearse": True}}),
    "ewc summed": case("domain", "ewc", parts={"fisher_penalty": EWC}),
    "si on domains": case("domain", "si", parts={"path_penalty": {"weight": 3, "damping": 0.1}}),
    "l2": case("class", "finetune", parts={"weight_anchor": {"weight": 0.1}}),
    # Whole tasks are its batches, so that the reference's own shuffling changes nothing.
    "dpcr": (
        "class",
        {
            "use": "dpcr",
            "train": {"optimizer": "sgd", "lr": 0.1, "epochs": 12, "batch_size": 48, "keep_optimizer": False},
            "parts": {"reconstructed_ridge": {"ridge": 2, "span_tolerance": 1e-4}},
        },
    ),
}


def perceptron_learner(study, name):
    kind, method = CASES[name]
    spec = {
        "dataset": {"name": "digits", "root": None, "image_size": 8, "validation": 0, "shots": 24},
        "scenario": {"tasks": 3, "classes": 6, "kind": "domain" if kind == "domain" else "class"},
        "backbone": {"name": "mlp", "hidden": [24, 24]},
        "train": {"epochs": 4, "batch_size": 16, "schedule": "constant", "keep_optimizer": True},
    }
    return new_learner(study, method, **spec)


def left_by(learner, ctx, task):
    """The backbone's weights, and the logits of the newest task's test images among its own classes."""
    logits = outputs(ctx, images(learner.trial, task, "test"), "logits")
    left = {"backbone": flat(ctx.network.encoder.parameters()), "test_logits": logits[:, -2:]}
    if ridge := learner.parts.get("reconstructed_ridge"):
        left |= {"grams": ridge.grams, "sums": ridge.sums, "ridge_weights": ridge.weights}
    return left


def perceptron_trajectory(learner, **hooks):
    return summed_losses(whole_trajectory(learner, left=left_by, **hooks))


def accuracy_on_last_task(learner):
    tested = images(learner.trial, 2, "test")
    with torch.no_grad():
        logits = learner.network(tested.pixels(torch.arange(len(tested))).permute(0, 3, 1, 2) / 255).logits
    return (logits[:, -2:].argmax(1) == tested.labels % 2).float().mean()
