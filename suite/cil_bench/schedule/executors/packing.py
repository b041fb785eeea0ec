"""Decides how much of a GPU a job reserves under `resources.gpus: pack`."""

from cil_bench.base.hashing import digest
from cil_bench.spec.trial import Trial

# They are powers of two, so that unlike shares fill a GPU without gaps.
_SHARES = (1 / 8, 1 / 4, 1 / 2, 1.0)
# Later tasks add a teacher, a memory and more classes.
_MARGIN = 1.5


class Packing:
    """Remembers a share of a GPU for each kind of trial. A kind gets a whole GPU until it has been measured."""

    def __init__(self) -> None:
        self._shares: dict[str, float] = {}

    @property
    def smallest(self) -> float:
        """The smallest share so far, which decides how many jobs may run at once."""
        return min(self._shares.values(), default=1.0)

    def share(self, trial: Trial) -> float | None:
        """Returns the share that the trial should reserve, or `None` if its kind has yet to be measured."""
        return self._shares.get(_kind(trial))

    def measured(self, trial: Trial, peak: float) -> None:
        """Notes that the trial needed this share of a GPU's memory at its peak."""
        large_enough = [share for share in _SHARES if share >= _MARGIN * peak]
        self._raise_to(trial, min(large_enough, default=1.0))

    def ran_out(self, trial: Trial, share: float) -> None:
        """Doubles the share of a trial that ran out of memory with this one."""
        self._raise_to(trial, min(2 * share, 1.0))

    def _raise_to(self, trial: Trial, share: float) -> None:
        kind = _kind(trial)
        self._shares[kind] = max(share, self._shares.get(kind, 0.0))


def _kind(trial: Trial) -> str:
    """Returns a digest of what mostly decides the memory of a training step."""
    batch_size = max(trial.train.of_task(task).batch_size for task in (0, 1))
    return digest(trial.backbone.model_dump(), trial.image_size, trial.head.name, batch_size, trial.train.precision)
