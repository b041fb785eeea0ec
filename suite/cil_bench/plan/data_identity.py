"""Makes digests of a study's data that are the same for every seed: of its content, and of where it is."""

from cil_bench.base.errors import InputError
from cil_bench.base.hashing import digest
from cil_bench.data.sources.base import Source
from cil_bench.plan.settings import Plan, Setting


def dataset_digest(setting: Setting) -> str:
    """Returns a digest of the images from which each seed draws its classes and samples."""
    stream = setting.streams[0]
    source = stream.source.whole()
    is_shuffled = setting.resolver.spec.scenario.order in ("random", "seed")
    if is_shuffled and len(stream.classes) < len(source.classes):
        # Any class may be drawn, but reading the training images of those that nobody trains on would take too long.
        return digest({name: _outline(source, name) for name in source.classes})
    fingerprints = {}
    for name in stream.classes:
        fingerprints[name] = [source.fingerprint(name, "train"), source.fingerprint(name, "test")]
    return digest(fingerprints)


def location_digests(plan: Plan) -> list[str]:
    """Returns a digest of the name and root of each data set that the plan ranks methods on."""
    digests = set()
    for setting in plan.settings:
        dataset = setting.streams[0].dataset
        members = dataset.of or [dataset.model_dump()]
        for member in members:
            digests.add(digest(member["name"], member.get("root")))
    return sorted(digests)


def _outline(source: Source, name: str) -> tuple[int, str] | None:
    """Returns a class's number of training images and its test images' fingerprint, or `None` if it is unreadable."""
    try:
        return source.count(name, "train"), source.fingerprint(name, "test")
    except InputError:
        return None
