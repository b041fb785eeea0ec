"""Describes, as plain data, what an MLflow run should hold. `MlflowStore.sync` then makes it so."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

# The identity of a method's summary run starts with this.
SUMMARY_PREFIX = "summary-"
# A trial that has been trained anew has this tag, with the number of its attempt.
ATTEMPT_TAG = "cil_bench.attempt"


class Point(NamedTuple):
    """One value of a metric. `time` is in milliseconds since 1970, and `step` is MLflow's name for the x axis."""

    name: str
    value: float
    time: int
    step: int


@dataclass(frozen=True)
class Run:
    """What one MLflow run should hold.

    Attributes:
        identity: The text by which the run is found again, so that sending it twice makes no second run.
        name: The name that MLflow shows.
        status: One of MLflow's RUNNING, FINISHED, FAILED and KILLED.
        tags: Its tags, which can be changed later.
        params: Its parameters, which cannot.
        metrics: Every value of its metrics.
        files: The text of each small artifact, by its name.
        attachments: Files on disk, each with the artifact folder that it goes into.
        parent: The run under which it is nested.
        started: When it started, in milliseconds since 1970.
        ended: When it ended, likewise.
    """

    identity: str
    name: str
    status: str
    tags: dict[str, str]
    params: dict[str, str] = field(default_factory=dict)
    metrics: list[Point] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    attachments: Mapping[Path, str | None] = field(default_factory=dict)
    parent: "Run | None" = None
    started: int | None = None
    ended: int | None = None


def milliseconds(seconds: float) -> int:
    """Converts a time to MLflow's unit."""
    return int(1000 * seconds)
