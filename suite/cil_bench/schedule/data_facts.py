"""Describes a setting's data for the rows of the results. None of it depends on the method."""

from cil_bench.base.hashing import digest
from cil_bench.plan.settings import PlannedStream, Setting
from cil_bench.plan.warnings import data_warnings
from cil_bench.spec.scenario import KEYS_OF_OTHER_STREAMS
from cil_bench.spec.values import Values
from cil_bench.store.cache.preparation import PreparedPlan

# These keys of `dataset` decide whether two settings have the same protocol, besides its name, crop and image size.
_IN_PROTOCOL = {
    "padding",
    "test_share",
    "split_seed",
    "resize",
    "interpolation",
    "value_range",
    "shots",
    "full_first_task",
    "imbalance",
    "imbalance_order",
}


def data_facts(prepared: PreparedPlan, setting: Setting, stream: PlannedStream) -> Values:
    """Returns the fields of a `Row` that describe the data of one seed."""
    warnings = [*data_warnings(setting, stream), *prepared.images.warnings(stream)]
    return {
        "setting": setting.name,
        "seed": stream.seed,
        "protocol": _protocol_digest(setting),
        "dataset": _dataset_title(setting, stream),
        "cautions": [warning.text for warning in warnings],
        "pool": prepared.dataset_digests[setting.name],
        "is_sampled": stream.source is not stream.source.whole(),
        "leaked_images": prepared.images.leaked_images(stream),
    }


def _protocol_digest(setting: Setting) -> str:
    """Returns a digest that is equal for settings with the same data set, image size and split."""
    spec = setting.resolver.spec
    size = setting.streams[0].image_size
    # Only what departs from the defaults counts, so a spec may or may not spell those out.
    departures = spec.dataset.model_dump(include=_IN_PROTOCOL, exclude_defaults=True)
    departures |= spec.scenario.model_dump(include=set(KEYS_OF_OTHER_STREAMS), exclude_defaults=True)
    if setting.is_online:
        departures["online"] = spec.evaluate_every
    split = spec.scenario.model_dump(exclude=set(KEYS_OF_OTHER_STREAMS))
    return digest(spec.dataset.name, spec.dataset.crop is False, size, split, *departures.items())


def _dataset_title(setting: Setting, stream: PlannedStream) -> str:
    """Returns the data set's name, marked with whatever keeps it from being compared with published figures."""
    dataset = setting.resolver.spec.dataset
    title = dataset.name
    if dataset.crop is False:
        title += ", uncropped"
    if stream.has_other_classes:
        title += ", other classes"
    return title
