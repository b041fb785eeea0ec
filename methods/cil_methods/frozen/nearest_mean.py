"""The nearest-class-mean classifier."""

from torch import Tensor
from torch.nn import functional

from cil_bench.api import Output
from cil_methods.class_means import ClassMeans


class NearestMean(ClassMeans):
    """Scores a class by the cosine between the embedding and the class's stored mean."""

    def scores(self, output: Output, scores: Tensor) -> Tensor:
        return functional.normalize(output.embedding) @ functional.normalize(self.class_means).T
