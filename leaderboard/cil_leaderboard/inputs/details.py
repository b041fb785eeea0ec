"""What the leaderboard is told besides the results: how each method was run, and what its plots need."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

_FEW_CONTESTS = 3


@dataclass(frozen=True)
class Recipe:
    """A recipe as the page describes it. `stores` says what it keeps between tasks."""

    name: str
    summary: str
    citation: str
    stores: str


@dataclass(frozen=True)
class SearchTrial:
    """One trial of a method's search.

    Attributes:
        number: Its number in the search.
        values: The values that it tried, as text, by dotted name.
        score: Its score on the validation images, if it has one.
        status: How it ended, such as `finished` or `stopped`.
        tasks: How many tasks it was trained on.
        is_chosen: Whether it won the search.
    """

    number: int
    values: dict[str, str]
    score: float | None
    status: str
    tasks: int
    is_chosen: bool


@dataclass(frozen=True)
class Rerun:
    """A spec that trains some of a method's seeds again.

    Attributes:
        seeds: The seeds that it trains.
        file: The name under which to save the spec.
        spec: The spec as YAML, or empty text if none can be given.
        command: The command that runs the saved spec.
        caution: Why there is no spec, or why its numbers may differ.
    """

    seeds: list[int]
    file: str = ""
    spec: str = ""
    command: str = ""
    caution: str = ""


@dataclass(frozen=True)
class Details:
    """How one method was run in one setting.

    Attributes:
        settings: Its resolved values as text, by dotted name, such as `train.lr`.
        recipes: The recipes that it uses.
        recipe_settings: What its recipes alone would give, for each setting in which it departs from them. Empty text
            stands for a setting that they lack. It is None if the recipes are not installed.
        search: The trials of its search.
        reruns: The specs that train it again, one for each output folder that has some of its seeds.
    """

    settings: dict[str, str] = field(default_factory=dict)
    recipes: list[Recipe] = field(default_factory=list)
    recipe_settings: dict[str, str] | None = None
    search: list[SearchTrial] = field(default_factory=list)
    reruns: list[Rerun] = field(default_factory=list)


@dataclass(frozen=True)
class Name:
    """How a paper names a method.

    Attributes:
        text: The name, such as `LwF`.
        latex: What stands for it in LaTeX, unescaped. If it is empty, the text does.
        citations: The BibTeX keys of its papers.
    """

    text: str
    latex: str = ""
    citations: Sequence[str] = ()


@dataclass(frozen=True)
class Quoted:
    """A rival's figure for one setting, which is taken from a paper and was not measured."""

    setting: str
    name: Name
    metric: str
    value: float
    source: str


@dataclass(frozen=True)
class PaperFacts:
    """What the table for a paper and the plots for print show besides the results. `names` goes by label."""

    names: Mapping[str, Name] = field(default_factory=dict)
    quoted: Sequence[Quoted] = ()

    def name_of(self, method: str) -> Name:
        return self.names.get(method, Name(method))


@dataclass(frozen=True)
class Confusion:
    """A method's confusion matrix after the last task, summed over seeds.

    Attributes:
        classes: The names of the classes.
        counts: The cells that are not zero. Each is the true class's index in `classes`, the predicted class's index,
            and the number of images.
        seeds: How many seeds were summed.
        task_ends: The number of classes seen after each task. It is empty if the seeds have different tasks.
    """

    classes: list[str]
    counts: list[tuple[int, int, int]]
    seeds: int
    task_ends: list[int]


@dataclass(frozen=True)
class Gallery:
    """A drift gallery that has already been drawn, for the page to embed."""

    caption: str
    png: bytes


@dataclass(frozen=True)
class Pictures:
    """The data of a leaderboard's plots, and the choice of which to draw.

    Attributes:
        accuracy: The table of accuracy.csv.
        search: The table of search.csv.
        metrics: The table of metrics.csv.
        galleries: The drift galleries, by setting.
        tables: How many contests get plot files and confusion matrices, which take longer than all the rest. By
            default all get them if they are few, and otherwise the first.
        formats: The extensions of the plot files.
        confusion: A function that returns the confusion matrix of a setting and a method, if there is one.
    """

    accuracy: pd.DataFrame
    search: pd.DataFrame
    metrics: pd.DataFrame | None = None
    galleries: Mapping[str, Sequence[Gallery]] = field(default_factory=dict)
    tables: int | None = None
    formats: Sequence[str] = ("svg",)
    confusion: Callable[[str, str], Confusion | None] = lambda setting, method: None

    def drawn_count(self, contest_count: int) -> int:
        """Returns how many of the first contests get plot files and confusion matrices."""
        if self.tables:
            return self.tables
        return contest_count if contest_count <= _FEW_CONTESTS else 1
