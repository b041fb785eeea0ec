"""Refuses a data set, or warns of it, for what decoding found in its images."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from cil_bench.base.errors import InputError
from cil_bench.base.warnings import DataWarning
from cil_bench.base.wording import counted
from cil_bench.data.decoding.findings import Findings, scale_problem
from cil_bench.data.sources.base import Split
from cil_bench.plan.settings import PlannedStream

_MOST_FILES_NAMED = 5

FindingsByClass = Mapping[tuple[str, Split], Findings]
"""These are decoding's findings, by the name of the class and the split."""


class _DeepImage(NamedTuple):
    """Locates an image of more than 8 bits, and gives its lowest and highest value."""

    name: str
    split: Split
    row: int
    low: float
    high: float


def check_scale(stream: PlannedStream, found: FindingsByClass) -> None:
    """Refuses images of more than 8 bits that their scale would turn dark, flat or clipped."""
    by_scale = defaultdict(list)
    for (name, split), findings in found.items():
        for row, low, high, black, white in findings.deep:
            by_scale[black, white].append(_DeepImage(name, split, row, low, high))
    for (black, white), images in by_scale.items():
        low = min(image.low for image in images)
        high = max(image.high for image in images)
        if problem := scale_problem(low, high, black, white, is_stated=bool(stream.dataset.value_range)):
            named = images[:_MOST_FILES_NAMED]
            files = "\n".join(stream.source.describe(image.name, image.split, image.row) for image in named)
            raise InputError(f"the images of more than 8 bits ({len(images):,}) have {problem}. Among them:\n{files}")


def check_visible(stream: PlannedStream, found: FindingsByClass) -> None:
    """Refuses a class in which most images turn blank when their transparent pixels are made white."""
    for (name, split), findings in found.items():
        if len(findings.vanished) > stream.source.count(name, split) / 2:
            named = findings.vanished[:_MOST_FILES_NAMED]
            files = "\n".join(stream.source.describe(name, split, row) for row in named)
            problem = f"most {split} images of '{name}' are white on transparent ground, and so are blank on white."
            raise InputError(f"{problem} Save them on a dark ground. Among them:\n{files}")


def image_warnings(stream: PlannedStream, found: FindingsByClass) -> Iterator[DataWarning]:
    """Yields warnings of images of one colour, of files with several pages, and of a `value_range` without effect."""
    flat = []
    stacks = []
    for (name, split), findings in found.items():
        flat += [stream.source.describe(name, split, row) for row in findings.flat]
        stacks += [stream.source.describe(name, split, row) for row in findings.stacks]
    if flat:
        total = sum(stream.source.count(name, split) for name, split in found)
        causes = "Transparent pixels are white, and dataset.value_range scales images of more than 8 bits."
        text = f"One flat colour is all there is in {len(flat):,} of the {total:,} images."
        yield DataWarning(text, [causes, *flat])
    if stacks:
        yield DataWarning(f"Only the first page is read of {counted(len(stacks), 'TIFF file')} with several.", stacks)
    if stream.dataset.value_range and not any(findings.deep for findings in found.values()):
        yield DataWarning("dataset.value_range has no effect, as no image has more than 8 bits.")
