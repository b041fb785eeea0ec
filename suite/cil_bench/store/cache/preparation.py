"""Fills the cache with what a plan's trials read. Faults in images and backbones surface here, before any training."""

import zipfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from hashlib import sha256
from itertools import product

from rich.console import Console

from cil_bench.base.checksums import matches_checksum, write_checksum
from cil_bench.base.errors import InputError
from cil_bench.base.files import cache_folder, replacing
from cil_bench.base.hashing import digest
from cil_bench.data.sources.published.base import Absent
from cil_bench.plan.data_identity import dataset_digest
from cil_bench.plan.planner import plan_of
from cil_bench.plan.settings import Plan, PlannedStream, Setting
from cil_bench.plan.trials import describe_trial
from cil_bench.plan.warnings import warnings_of
from cil_bench.plugin import TextHeadOptions
from cil_bench.spec.methods.method import Method
from cil_bench.spec.search.space import listed_values
from cil_bench.spec.trial import Probe, Trial
from cil_bench.spec.user_plugin import UserPlugin
from cil_bench.spec.values import Precision
from cil_bench.store.cache.backbone_faults import backbone_fault
from cil_bench.store.cache.backbones import cached_probe
from cil_bench.store.cache.class_texts import cached_texts
from cil_bench.store.cache.decoded_images import DecodedImages, StreamToDecode


def with_downloads(plan: Plan, console: Console) -> Plan:
    """Fetches the data sets that the plan lacks and that can be downloaded, and returns the plan to go on with."""
    sources = dict.fromkeys(source for setting in plan.settings for source in setting.sources)
    has_fetched = False
    for source in sources:
        if isinstance(source, Absent) and source.archive:
            source.archive.fetch(source.packed, console)
            has_fetched = True
    if has_fetched:
        # Only now are the classes known.
        return plan_of(plan.document, plan.spec.name)
    return plan


class PreparedPlan:
    """Decodes a plan's images and tries its backbones when it is made. It can then describe the plan's trials.

    Attributes:
        plan: The plan.
        entries: The paths within the cache of all that its trials read.
        images: The decoded images.
        dataset_digests: A digest of each setting's data, by the setting's name.
        plugin_archive: The cache entry with a copy of the user's plug-ins for workers, if there are any.
    """

    def __init__(self, plan: Plan, announce: Callable[[str], None]) -> None:
        self.plan = plan
        self.entries: set[str] = set()
        # Caching this function makes it say each thing only once.
        self._announce = cache(announce)
        self._probe_once = cache(cached_probe)
        self.images = DecodedImages(self._announce, self.entries)
        for setting in plan.settings:
            self._prepare(setting)
        self.dataset_digests = {setting.name: dataset_digest(setting) for setting in plan.settings}
        self.plugin_archive = self._archive_plugins() if plan.plugins else None

    def trial(
        self,
        method: Method,
        stream: PlannedStream,
        precision: Precision,
        is_search: bool,
        evaluate_every: int | None = None,
    ) -> Trial:
        """Returns the trial that trains a method on one of the plan's streams. A search's has no test images."""
        classes = {}
        for name in stream.classes:
            classes[name] = self.images.class_data(stream, name, is_search, uncropped=method.crops_at_random)
        probe = self._probe(method, stream.image_size)
        backbone = method.backbone.model_copy(update={"name": probe.name})
        if probe.pools_by_mean:
            # `pool: model` and `pool: mean` are then one trial, and parts can read the feature map.
            backbone = backbone.model_copy(update={"pool": "mean"})
        method = replace(method, backbone=backbone)
        trial = describe_trial(self.plan, method, stream, classes, probe.weights, precision, evaluate_every)
        texts = self._texts(method, stream)
        return trial.changed(texts=texts) if texts else trial

    def _texts(self, method: Method, stream: PlannedStream) -> str | None:
        """Returns the cache entry with the embeddings of the stream's class names, if the method reads any."""
        if not isinstance(method.head, TextHeadOptions) or not method.backbone.pretrained:
            return None
        backbone = self._probe(method, stream.image_size).name
        classes = stream.label_names or stream.classes
        for name in sorted(method.head.names.keys() - {*classes, *stream.source.classes}):
            self._announce(f"Warning: the {method.head.name} head has words for '{name}', and no class has that name.")
        entry = cached_texts(backbone, method.head, classes, is_joined=stream.dataset.name == "joined")
        self.entries.add(entry)
        return entry

    def _probe(self, method: Method, image_size: int) -> Probe:
        return self._probe_once(method.backbone.model_dump_json(), image_size, method.backbone.weights)

    def _prepare(self, setting: Setting) -> None:
        """Prints a setting's warnings, tries its backbones, and then decodes its images, which takes longest."""
        document = setting.resolver.document
        all_streams = list(setting.streams)
        if setting.tuning:
            all_streams.append(setting.tuning.stream)
        for stream in all_streams:
            if stream.source.absence:
                raise document.error(("dataset",), f"the images are needed to train. {stream.source.absence}")
        for warning in warnings_of(setting):
            self._announce(f"Warning: {warning}")

        image_sizes = {stream.image_size for stream in all_streams}
        methods = []
        for index in range(len(setting.methods)):
            variants = _with_searched_variants(setting, index)
            for image_size in image_sizes:
                for variant in variants:
                    self._prepare_backbone(setting, index, variant, image_size)
            try:
                for variant, stream in product(variants, all_streams):
                    self._texts(variant, stream)
            except InputError as error:
                raise document.error(("methods", index), str(error)) from None
            methods += variants

        crops_at_random = any(method.crops_at_random for method in methods)
        try:
            self.images.prepare(_streams_to_decode(setting, methods), uncropped_too=crops_at_random)
        except InputError as error:
            raise document.error(("dataset", "root"), str(error)) from None

    def _prepare_backbone(self, setting: Setting, index: int, method: Method, image_size: int) -> None:
        """Tries a backbone, which caches its weights, and refuses it if the method at `index` cannot work on it."""
        document = setting.resolver.document
        entry = setting.resolver.spec.methods[index]
        backbone_key = ("methods", index, "backbone") if entry.backbone else ("backbone",)
        try:
            probe = self._probe(method, image_size)
        except InputError as error:
            raise document.error(backbone_key, str(error)) from None
        if probe.normalisation_problem and "normalize" not in method.backbone.model_fields_set:
            raise document.error(backbone_key, probe.normalisation_problem)
        if problem := backbone_fault(method, probe, image_size):
            raise document.error(("methods", index), problem)
        if probe.why_no_feature_map and method.backbone.pool == "mean":
            warning = f"{method.backbone.name} has no feature map to average: {probe.why_no_feature_map}."
            self._announce(f"Warning: {warning}")
        if probe.weights:
            self.entries.add(probe.weights)

    def _archive_plugins(self) -> str:
        """Packs the user's plug-ins for the workers, and returns the cache entry, which is named by its content."""
        files = plugin_files(self.plan.catalogue.user_plugins)
        hashes = {name: sha256(content).hexdigest() for name, content in files.items()}
        entry = f"plugins/{digest(hashes)}.zip"
        path = cache_folder() / entry
        if not matches_checksum(path):
            with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
                for name, content in files.items():
                    archive.writestr(name, content)
            write_checksum(path)
        self.entries.add(entry)
        return entry


def plugin_files(plugins: Sequence[UserPlugin]) -> dict[str, bytes]:
    """Returns the user's code and the data beside it, by their paths in a copy."""
    files: dict[str, bytes] = {}
    for plugin in plugins:
        files |= plugin.files_to_copy()
    return files


def _with_searched_variants(setting: Setting, index: int) -> list[Method]:
    """Returns the method at `index`, followed by that method with each single value that its search lists."""
    space = setting.spaces.get(index, {})
    variants = [setting.resolver.resolve(index, {key: value}) for key, value in listed_values(space)]
    return [setting.methods[index], *variants]


def _streams_to_decode(setting: Setting, methods: Sequence[Method]) -> list[StreamToDecode]:
    """Returns each stream that one of these methods is ranked on, and then the search's."""
    # The methods that hold images out share the same objects, and so do those that do not. Streams cannot be hashed.
    ranked = {id(stream): stream for method in methods for stream in setting.streams_of(method)}
    streams = [StreamToDecode(stream, is_search=False) for stream in ranked.values()]
    if setting.tuning:
        streams.append(StreamToDecode(setting.tuning.stream, is_search=True))
    return streams
