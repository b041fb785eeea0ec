from collections.abc import Mapping

from cil_bench.plugin import PartOptions

SCORER = "rule for predicting"


class FreezeOptions(PartOptions):
    """After the first task, trains nothing but each new task's own part of the head."""

    name = "freeze"
    implementation = "cil_methods.frozen.freezing:Freeze"
    order = 1
    first_task = False


class NoTrainingOptions(PartOptions):
    """Trains on the first task only, and not even there if the backbone is pretrained."""

    name = "no_training"
    implementation = "cil_methods.frozen.freezing:NoTraining"
    order = 1

    adapt_pretrained: bool = False

    def trains_first_task(self, pretrained: bool) -> bool:
        return pretrained and not self.adapt_pretrained

    def objection(self, parts: Mapping[str, PartOptions]) -> str | None:
        if idle := [name for name, part in parts.items() if part.uses_teacher or part.memory_budget()]:
            return f"leaves {idle[0]} nothing to do. Drop one of them, as in `without: [{self.name}]`."
        if not any(part.role == SCORER for part in parts.values()):
            return "leaves later classes' weights random. Add `parts: {nearest_mean: {}}`."
        return None


class NearestMeanOptions(PartOptions):
    """Predicts the class whose mean embedding is nearest by cosine."""

    name = "nearest_mean"
    implementation = "cil_methods.frozen.nearest_mean:NearestMean"
    role = SCORER
    first_task = False


PARTS = (FreezeOptions, NoTrainingOptions, NearestMeanOptions)
