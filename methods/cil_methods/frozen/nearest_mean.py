import torch
from torch import Tensor
from torch.nn import functional

from cil_bench.api import Context, Output, Part
from cil_methods.class_statistics import by_class
from cil_methods.frozen.options import NearestMeanOptions


class NearestMean(Part):
    class_means: Tensor

    def __init__(self, options: NearestMeanOptions) -> None:
        super().__init__(options)
        self.register_buffer("class_means", torch.empty(0))

    def end_task(self, ctx: Context) -> None:
        self.class_means = torch.cat([self.class_means, torch.stack([rows.mean(0) for rows in by_class(ctx)])])

    def scores(self, output: Output, scores: Tensor) -> Tensor:
        return functional.normalize(output.embedding) @ functional.normalize(self.class_means).T
