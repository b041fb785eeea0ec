"""Defines what an output folder stores. Tables, the leaderboard and MLflow are all derived from these."""

from typing import Literal

from pydantic import Field

from cil_bench.evaluation.results import ResultAfterTask
from cil_bench.plugin import Model
from cil_bench.spec.published_figures import FigureToReproduce
from cil_bench.spec.trial import Trial
from cil_bench.spec.values import Precision, Values
from cil_bench.store.migrations import FORMAT


class Failure(Model):
    """Says why a trial stopped. `diverged` means that a value was not finite, and not that the code failed."""

    cause: str
    traceback: str = ""
    diverged: bool = False


class Record(Model):
    """Holds what is known of one trial. The file `trials/KEY.json` stores it."""

    format: int = FORMAT
    trial: Trial
    steps: list[ResultAfterTask] = []
    """The result after each finished task."""
    failure: Failure | None = None

    @property
    def is_finished(self) -> bool:
        return len(self.steps) == len(self.trial.tasks)


class Row(Model):
    """Describes a line of the results: one method and seed in one setting."""

    setting: str
    protocol: str
    """Equal for settings with the same data set, image size and split."""
    method: str
    seed: int
    track: str
    """The group that it is ranked in. See `Method.track`."""
    memory: str = ""
    """Its budget of stored images in words. Methods are ranked together only at equal budgets."""
    tuning: str
    """How its values were chosen, in words."""
    reconstruction: bool
    ours: bool = False
    dataset: str = ""
    """Its name in the spec, for finding published figures. It is marked if the images were not cropped to boxes."""
    backbone: str = ""
    """Says which table the row is in until it has a record."""
    leaked_images: int = 0
    """Test images that are also training images."""
    claims: list[FigureToReproduce] = []
    """The published figures that it should reproduce."""
    cautions: list[str] = []
    """The warnings that go under the leaderboard."""
    pool: str = ""
    """Equal for all seeds on the same data: a digest of the images from which a seed draws its classes and samples."""
    is_sampled: bool = False
    """Whether each seed trains on other images of a class."""
    plugin_data: str = ""
    """Only in rows of format 3: a digest of its plug-ins' data files. A plug-in's version now covers them."""
    key: str | None = None
    """The trial; unknown until the method's search has ended."""
    search_failure: str | None = None

    @property
    def title(self) -> str:
        """Returns the method's name as tables show it."""
        return f"{self.method} (ours)" if self.ours else self.method


class Candidate(Model):
    """Describes one set of values that a method's search tried."""

    setting: str
    method: str
    trial: int
    """Its number within the search."""
    params: Values
    key: str
    status: Literal["pending", "finished", "stopped", "diverged", "failed"]
    tasks: int
    """How many tasks it has trained."""
    validation_score: float | None
    chosen: bool


class Manifest(Model):
    """Lists the rows and the searches of a study. The file `study.json` stores it."""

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
    earlier_candidates: list[Candidate] = []
    """The last searches of methods that no longer search."""
    proposals: dict[str, Values] = {}
    """What Optuna answered, by a digest of the question. Searches add to it."""
    places: list[str] = []
    """Digests of where the data sets were."""
    lacks_proposals: bool = Field(False, exclude=True)
    """True if Optuna's answers were not kept, and must be read from the candidates that it proposed."""
