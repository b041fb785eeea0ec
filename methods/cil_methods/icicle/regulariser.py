from torch import Tensor

from cil_bench.api import Part, Step
from cil_methods.icicle.options import InterpretabilityRegulariserOptions


def similarity_change(student: Tensor, teacher: Tensor, mask_share: float) -> Tensor:
    """ICICLE's equation 1 on (batch, old classes, prototypes, height, width) maps.

    The absolute change at the teacher's strongest positions, summed over prototypes and averaged over images.
    """
    student, teacher = student.flatten(3), teacher.flatten(3)
    strongest = teacher.topk(max(1, round(mask_share * teacher.shape[3])))
    return (student.gather(3, strongest.indices) - strongest.values).abs().sum() / len(student)


class InterpretabilityRegulariser(Part):
    options: InterpretabilityRegulariserOptions

    def losses(self, step: Step) -> dict[str, Tensor]:
        student, teacher = step.student.similarities, step.teacher.similarities
        assert student is not None and teacher is not None
        change = similarity_change(student[:, : step.ctx.classes.start], teacher, self.options.mask_share)
        return {"interpretability": self.options.weight * change}
