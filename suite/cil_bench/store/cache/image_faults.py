"""Judges a data set by what decoding found in it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from cil_bench.base.errors import InputError
from cil_bench.base.warnings import DataWarning
from cil_bench.base.wording import counted
from cil_bench.data.decoding.findings import Findings, scale_problem
from cil_bench.data.sources.base import Split
from cil_bench.plan.settings import PlannedStream

_NAMED = 5

Found = Mapping[tuple[str, Split], Findings]


def check_scale(stream: PlannedStream, found: Found) -> None:
    """Refuses images of more than 8 bits that their scale would turn dark, flat or clipped."""
    by_scale = defaultdict(list)
    for place, findings in found.items():
        for row, low, high, *scale in findings.deep:
            by_scale[tuple(scale)].append((low, high, (*place, row)))
    for (black, white), images in by_scale.items():
        low = min(image[0] for image in images)
        high = max(image[1] for image in images)
        if problem := scale_problem(low, high, black, white, is_stated=bool(stream.dataset.value_range)):
            files = "\n".join(stream.source.describe(*image[2]) for image in images[:_NAMED])
            raise InputError(f"the images of more than 8 bits ({len(images):,}) have {problem}. Among them:\n{files}")


def check_visible(stream: PlannedStream, found: Found) -> None:
    """Refuses a class of which the white ground leaves mostly blank images."""
    for (name, split), findings in found.items():
        if 2 * len(findings.vanished) > stream.source.count(name, split):
            files = "\n".join(stream.source.describe(name, split, row) for row in findings.vanished[:_NAMED])
            problem = f"most {split} images of '{name}' are white on transparent ground, and so are blank on white."
            raise InputError(f"{problem} Save them on a dark ground. Among them:\n{files}")


def image_warnings(stream: PlannedStream, found: Found) -> Iterator[DataWarning]:
    def files(kind: str) -> list[str]:
        rows = ((place, row) for place, findings in found.items() for row in getattr(findings, kind))
        return [stream.source.describe(*place, row) for place, row in rows]

    if flat := files("flat"):
        total = sum(stream.source.count(*place) for place in found)
        causes = "Transparent pixels are white, and dataset.value_range scales images of more than 8 bits."
        yield DataWarning(f"One flat colour is all there is in {len(flat):,} of the {total:,} images.", [causes, *flat])
    if stacks := files("stacks"):
        yield DataWarning(f"Only the first page is read of {counted(len(stacks), 'TIFF file')} with several.", stacks)
    if stream.dataset.value_range and not any(findings.deep for findings in found.values()):
        yield DataWarning("dataset.value_range has no effect, as no image has more than 8 bits.")
