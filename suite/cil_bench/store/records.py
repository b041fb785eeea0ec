"""Defines what an output folder stores. Tables, the leaderboard and MLflow are all derived from these."""

from typing import Literal

from pydantic import Field

from cil_bench.evaluation.results import ResultAfterTask
from cil_bench.plugin import Model
from cil_bench.spec.metrics import MetricDescription
from cil_bench.spec.published_figures import FigureToReproduce, QuotedFigure
from cil_bench.spec.trial import Trial
from cil_bench.spec.values import Precision, Values
from cil_bench.store.migrations import FORMAT


class Failure(Model):
    """Says why a trial stopped.

    Attributes:
        frames: The lines of the `traceback` that are in the code of the method's own head and parts.
        diverged: True if a value was not finite, and false if the code has failed.
    """

    cause: str
    traceback: str = ""
    frames: str = ""
    diverged: bool = False


class Record(Model):
    """Holds what is known of one trial. The file `trials/KEY.json` stores it."""

    format: int = FORMAT
    trial: Trial
    steps: list[ResultAfterTask] = []
    """The result after each finished task."""
    failure: Failure | None = None
    attempt: int = 1
    """It rises each time that the trial is trained anew on request."""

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
    trained_outside: bool = False
    """Whether the user's own loop trained it, through `cil_bench.tasks`."""
    dataset: str = ""
    """Its name in the spec, for finding published figures. It is marked if the images were not cropped to boxes."""
    backbone: str = ""
    """Says which table the row is in until it has a record."""
    leaked_images: int | None = 0
    """Test images that are also training images, or `None` if they were not compared."""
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
        if self.trained_outside:
            return f"{self.method} (trained outside)"
        return f"{self.method} (cil-bench)" if self.ours else self.method


class PaperName(Model):
    """Says how the table for a paper names a method.

    Attributes:
        text: Its label if the spec gives one, and else the names that its recipes have in their papers.
        latex: What stands for that text in LaTeX, if the spec says so.
        citations: The keys of its papers' entries, as `cil-bench cite` prints them.
    """

    text: str
    latex: str = ""
    citations: list[str] = []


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
    metrics: list[MetricDescription] = []
    """The metrics of the spec's plug-ins, and of the installed ones."""
    paper_names: dict[str, PaperName] = {}
    """They are listed by the methods' labels."""
    quoted: dict[str, list[QuotedFigure]] = {}
    """The figures that the spec quotes from papers, by their settings' names."""
    renamed_recipes: dict[str, str] = Field({}, exclude=True)
    """Today's names for the recipes in its labels, where those now mean another method."""
    lacks_proposals: bool = Field(False, exclude=True)
    """True if Optuna's answers were not kept, and must be read from the candidates that it proposed."""
