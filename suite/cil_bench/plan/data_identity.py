"""Names a setting's data, whatever the seed."""

from contextlib import suppress

from cil_bench.base.errors import InputError
from cil_bench.base.hashing import digest
from cil_bench.data.sources.base import Source
from cil_bench.plan.settings import Plan, Setting


def dataset_digest(setting: Setting) -> str:
    """Stands for the images from which each seed draws."""
    stream = setting.streams[0]
    source = stream.source.whole()
    if setting.resolver.spec.scenario.order in ("random", "seed") and len(stream.classes) < len(source.classes):
        # Reading the training images of classes that nobody trains on would take too long.
        return digest({name: _outline(source, name) for name in source.classes})
    return digest({name: [source.fingerprint(name, s) for s in ("train", "test")] for name in stream.classes})


def location_digests(plan: Plan) -> list[str]:
    datasets = (setting.streams[0].dataset for setting in plan.settings)
    members = (member for own in datasets for member in own.of or [own.model_dump()])
    return sorted({digest(member["name"], member.get("root")) for member in members})


def _outline(source: Source, name: str) -> tuple[int, str] | None:
    with suppress(InputError):
        return source.count(name, "train"), source.fingerprint(name, "test")
    return None
