import torch
from torch import Tensor

from cil_bench.api import Part, Step
from cil_methods.icicle.options import PrototypeCostsOptions


def cluster_and_separation(distances: Tensor, labels: Tensor, task: range) -> tuple[Tensor, Tensor]:
    """ProtoPNet's costs, from (batch, classes, prototypes, height, width) distances.

    They are the mean distance from an image to the nearest prototype of its own class, and to the nearest one of
    the task's other classes. An image without such rivals adds nothing to the second.
    """
    nearest = distances.amin((2, 3, 4))
    is_own = labels[:, None] == torch.arange(task.start, task.stop, device=labels.device)
    to_rivals = nearest[:, task.start : task.stop].masked_fill(is_own, torch.inf).amin(1)
    return nearest.gather(1, labels[:, None]).mean(), to_rivals.masked_fill(is_own.all(1), 0).mean()


class PrototypeCosts(Part):
    options: PrototypeCostsOptions

    def losses(self, step: Step) -> dict[str, Tensor]:
        assert step.student.distances is not None
        cluster, separation = cluster_and_separation(step.student.distances, step.batch.labels, step.ctx.classes)
        return {"cluster": self.options.cluster * cluster, "separation": -self.options.separation * separation}
