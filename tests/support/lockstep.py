"""The inputs of the step-for-step comparisons with other projects' code, and what is compared."""

import torch

from cil_bench.training.loop import TaskTraining
from support.learners import new_learner, open_task
from support.recipes import entry

TRAIN = {
    "optimizer": "sgd",
    "momentum": 0.0,
    "lr": 0.05,
    "schedule": "constant",
    "epochs": 2,
    "augment": {"flip": False},
}
OPTIONS = {"agem": {"gradient_projection": {"batch_size": 64}}, "si": {"path_penalty": {"weight": 30, "damping": 0.1}}}


def outline(change):
    """A task's change of all weights: its length, and its parts along three seeded directions."""
    directions = torch.randn(3, len(change), generator=torch.Generator().manual_seed(0))
    return [change.norm().item(), *(directions @ change).tolist()]


def flat(parameters):
    return torch.cat([parameter.detach().flatten() for parameter in parameters])


def trajectory(study, recipe, on_task=lambda ctx: None, on_step=lambda step: None):
    """For each of three tasks: every step's cross-entropy, and the outline of the encoder's change."""
    # A smooth network: where rounding tips a ReLU, two runs part ways.
    learner = new_learner(study, entry(recipe) | {"parts": OPTIONS.get(recipe, {})}, train=TRAIN, backbone="vit_micro")
    part, tasks = learner.parts["cross_entropy"], []

    def note(step):
        on_step(step)
        tasks[-1]["losses"].append(part.losses(step)["cross_entropy"].item())

    part.after_step = note
    for _ in range(3):
        ctx = open_task(learner)
        on_task(ctx)
        tasks.append({"losses": []})
        before = flat(ctx.network.encoder.parameters())
        list(TaskTraining(learner, ctx).epochs())
        learner.end_task(ctx)
        tasks[-1]["change"] = outline(flat(ctx.network.encoder.parameters()) - before)
    return tasks
