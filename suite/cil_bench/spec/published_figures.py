"""The keys of figures from papers: under `published` those to reproduce, and under `quoted` those of rivals."""

from typing import Annotated

from pydantic import Field, PositiveInt

from cil_bench.plugin import Model
from cil_bench.spec.paper_text import CitationKey, Latex, Name
from cil_bench.spec.values import Values


class PublishedFigure(Model):
    """A published figure that a method should reproduce."""

    method: str
    metric: str = "final_acc"
    value: Annotated[float, Field(ge=-1, le=1)]
    tolerance: Annotated[float, Field(gt=0, le=1)]
    source: Annotated[str, Field(min_length=1)]
    note: str = ""
    where: Values = {}
    """The values of the matrix for which it holds. By default it holds in every setting."""


class Published(Model):
    """The keys under `published`: the figures, and the size of the data on which they were measured."""

    classes: PositiveInt | None = None
    train_images: PositiveInt | None = None
    test_images: PositiveInt | None = None
    figures: Annotated[list[PublishedFigure], Field(min_length=1)]


class FigureToReproduce(Model):
    """Holds a published figure as it applies to one method in one setting. The output folder stores these."""

    method: str
    metric: str
    value: float
    tolerance: float
    source: str
    note: str = ""
    departure: str = ""
    """How the run differs from the protocol that the figure is for. If it does, there is no verdict."""


class QuotedFigure(Model):
    """A rival's figure from a paper, which the table for a paper shows apart from what was measured."""

    label: Name
    metric: str = "final_acc"
    value: float
    source: Annotated[str, Field(min_length=1, max_length=300)]
    latex: Latex | None = None
    cite: CitationKey | None = None
    where: Values = {}
    """The values of the matrix for which it holds. They are needed if the spec has several settings."""
