"""ProtoPNet's cluster and separation costs (Chen et al., 2019)."""

import torch
from torch import Tensor

from cil_bench.api import Part, TrainingStep
from cil_methods.prototypes.options import PrototypeCostsOptions


def cluster_and_separation(distances: Tensor, labels: Tensor, rivals: range) -> tuple[Tensor, Tensor]:
    """Returns ProtoPNet's two costs, from (batch, classes, prototypes, height, width) distances and (batch,) labels.

    They are the mean distance from an image to the nearest prototype of its own class, and to the nearest one of
    the other classes among `rivals`. An image without any adds nothing to the second.
    """
    nearest = distances.amin((2, 3, 4))
    is_own = labels[:, None] == torch.arange(rivals.start, rivals.stop, device=labels.device)
    to_rivals = nearest[:, rivals.start : rivals.stop].masked_fill(is_own, torch.inf).amin(1)
    cluster = nearest.gather(1, labels[:, None]).mean()
    has_no_rival = is_own.all(1)
    separation = to_rivals.masked_fill(has_no_rival, 0).mean()
    return cluster, separation


class PrototypeCosts(Part):
    """Adds the cluster cost, and subtracts the separation cost."""

    options: PrototypeCostsOptions

    def losses(self, step: TrainingStep) -> dict[str, Tensor]:
        assert step.student.distances is not None
        rivals = range(step.ctx.classes.stop) if step.ctx.task and self.options.rivals == "seen" else step.ctx.classes
        cluster, separation = cluster_and_separation(step.student.distances, step.batch.labels, rivals)
        return {"cluster": self.options.cluster * cluster, "separation": -self.options.separation * separation}
