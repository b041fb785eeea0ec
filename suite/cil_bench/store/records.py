"""What an output folder stores. Tables, the leaderboard and MLflow are all derived from these."""

from typing import Literal

from cil_bench.evaluation.results import ResultAfterTask
from cil_bench.plugin import Model
from cil_bench.spec.claims import Claim
from cil_bench.spec.trial import Trial
from cil_bench.spec.values import Precision, Values

# Each format only adds fields, whose defaults open the older ones. Format 2 adds `ours`, `dataset`, `backbone` and
# `leaked_images` to rows. Format 3 adds `claims` and top-5 counts, and its checkpoints leave out pretrained weights.
FORMAT = 3


class Failure(Model):
    cause: str
    traceback: str = ""
    diverged: bool = False


class Record(Model):
    """What is known of one trial."""

    trial: Trial
    steps: list[ResultAfterTask] = []
    failure: Failure | None = None

    @property
    def is_finished(self) -> bool:
        return len(self.steps) == len(self.trial.tasks)


class Row(Model):
    """A line of the results: one method and seed in one setting."""

    setting: str
    protocol: str
    """Equal for settings with the same data set, image size and split."""
    method: str
    seed: int
    track: str
    tuning: str
    reconstruction: bool
    ours: bool = False
    dataset: str = ""
    """Its name in the spec, for finding published figures. It is marked if the images were not cropped to boxes."""
    backbone: str = ""
    """Says which table the row is in until it has a record."""
    leaked_images: int = 0
    """Test images that are also training images."""
    claims: list[Claim] = []
    key: str | None = None
    """The trial; unknown until the method's search has ended."""
    search_failure: str | None = None


class Candidate(Model):
    setting: str
    method: str
    trial: int
    params: Values
    key: str
    status: Literal["pending", "finished", "stopped", "diverged", "failed"]
    tasks: int
    validation_score: float | None
    chosen: bool


class Manifest(Model):
    format: int = FORMAT
    id: str
    name: str = ""
    precision: Precision | None = None
    """What `auto` meant when this folder was first used."""
    storage: str | None = None
    """Where the checkpoints are, if not in this folder."""
    rows: list[Row] = []
    candidates: list[Candidate] = []
    earlier: list[Row] = []
    """Finished rows that the spec no longer asks for."""
