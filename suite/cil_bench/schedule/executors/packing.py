"""Decides how much of a GPU a job reserves under `resources.gpus: pack`."""

from cil_bench.base.hashing import digest
from cil_bench.spec.trial import Trial

# Powers of two, so that unlike shares fill a GPU without gaps.
_SHARES = (1 / 8, 1 / 4, 1 / 2, 1.0)
# Later tasks add a teacher, a memory and more classes.
_MARGIN = 1.5


class Packing:
    """A kind of trial gets a whole GPU until one of its tasks has been measured."""

    def __init__(self) -> None:
        self._shares: dict[str, float] = {}

    @property
    def smallest(self) -> float:
        return min(self._shares.values(), default=1.0)

    def share(self, trial: Trial) -> float | None:
        return self._shares.get(_kind(trial))

    def measured(self, trial: Trial, peak: float) -> None:
        self._raise_to(trial, next((share for share in _SHARES if share >= _MARGIN * peak), 1.0))

    def ran_out(self, trial: Trial, share: float) -> None:
        self._raise_to(trial, min(2 * share, 1.0))

    def _raise_to(self, trial: Trial, share: float) -> None:
        self._shares[_kind(trial)] = max(share, self.share(trial) or 0.0)


def _kind(trial: Trial) -> str:
    """What mostly decides a step's memory."""
    batch_size = max(trial.train.of_task(task).batch_size for task in (0, 1))
    return digest(trial.backbone.model_dump(), trial.image_size, trial.head.name, batch_size, trial.train.precision)
