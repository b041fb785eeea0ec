"""Fills the cache with what a plan's trials read. Faults in images and backbones surface here, before any training."""

import zipfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from hashlib import sha256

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
from cil_bench.plugin import PROTOTYPES
from cil_bench.spec.methods.method import Method
from cil_bench.spec.search.space import Choice
from cil_bench.spec.trial import Probe, Trial
from cil_bench.spec.user_plugin import UserPlugin
from cil_bench.spec.values import Precision
from cil_bench.store.cache.backbones import cached_probe
from cil_bench.store.cache.decoded_images import DecodedImages


def with_downloads(plan: Plan, console: Console) -> Plan:
    """The plan is made again if anything was fetched, as only then are the classes known."""
    sources = dict.fromkeys(source for setting in plan.settings for source in setting.sources)
    missing = [(source.archive, source.packed) for source in sources if isinstance(source, Absent) and source.archive]
    for archive, packed in missing:
        archive.fetch(packed, console)
    return plan_of(plan.document, plan.spec.name) if missing else plan


class PreparedPlan:
    def __init__(self, plan: Plan, announce: Callable[[str], None]) -> None:
        self.plan = plan
        self.entries: set[str] = set()
        """The cache entries that trials need."""
        self._announce = cache(announce)
        self.images = DecodedImages(self._announce, self.entries)
        self._probe = cache(cached_probe)
        for setting in plan.settings:
            self._prepare(setting)
        self.dataset_digests = {setting.name: dataset_digest(setting) for setting in plan.settings}
        self.plugin_archive = self._archive_plugins() if plan.plugins else None

    def trial(self, method: Method, stream: PlannedStream, precision: Precision, is_search: bool) -> Trial:
        classes = {
            name: self.images.class_data(stream, name, is_search, method.crops_at_random) for name in stream.classes
        }
        probe = self._probed(method, stream.image_size)
        method = replace(method, backbone=method.backbone.model_copy(update={"name": probe.name}))
        if probe.pools_by_mean:
            # The two are then one trial, and parts can read the feature map.
            method = replace(method, backbone=method.backbone.model_copy(update={"pool": "mean"}))
        return describe_trial(self.plan, method, stream, classes, probe.weights, precision)

    def _probed(self, method: Method, size: int) -> Probe:
        return self._probe(method.backbone.model_dump_json(), size, method.backbone.weights)

    def _prepare(self, setting: Setting) -> None:
        searched = [(setting.tuning.stream, True)] if setting.tuning else []
        streams = [(stream, False) for stream in setting.streams] + searched
        if absence := next(filter(None, (stream.source.absence for stream, _ in streams)), None):
            raise setting.resolver.document.error(("dataset",), f"the images are needed to train. {absence}")
        for warning in warnings_of(setting):
            self._announce(f"Warning: {warning}")
        crops_at_random = False
        # By their identities, since the methods that hold images out, and those that do not, each share theirs.
        ranked: dict[int, PlannedStream] = {}
        for index, method in enumerate(setting.methods):
            variants = [
                setting.resolver.resolve(index, {key: value})
                for key, domain in setting.spaces.get(index, {}).items()
                if isinstance(domain, Choice)
                for value in domain.values
            ]
            for variant in [method, *variants]:
                ranked |= {id(stream): stream for stream in setting.streams_of(variant)}
            crops_at_random |= any(variant.crops_at_random for variant in [method, *variants])
            for size in {stream.image_size for stream, _ in streams}:
                for variant in [method, *variants]:
                    self._check_backbone(setting, index, variant, size)
        try:
            self.images.prepare([(stream, False) for stream in ranked.values()] + searched, crops_at_random)
        except InputError as error:
            raise setting.resolver.document.error(("dataset", "root"), str(error)) from None

    def _check_backbone(self, setting: Setting, index: int, method: Method, size: int) -> None:
        document = setting.resolver.document
        key = ("methods", index, "backbone") if setting.resolver.spec.methods[index].backbone else ("backbone",)
        try:
            probe = self._probed(method, size)
        except InputError as error:
            raise document.error(key, str(error)) from None
        if probe.normalisation_problem and "normalize" not in method.backbone.model_fields_set:
            raise document.error(key, probe.normalisation_problem)
        readers = [name for name, part in method.parts.items() if part.reads_positions]
        needs = [method.head.name] * (PROTOTYPES in method.head.provides) + readers
        if probe.why_no_feature_map and needs:
            problem = (
                f"{needs[0]} needs a feature map, and {method.backbone.name} has none: {probe.why_no_feature_map}."
            )
            raise document.error(("methods", index), f"{problem} Give this method another backbone.")
        if probe.why_no_feature_map and method.backbone.pool == "mean":
            self._announce(
                f"Warning: {method.backbone.name} has no feature map to average: {probe.why_no_feature_map}."
            )
        if PROTOTYPES in method.head.provides and probe.positions == 1:
            problem = f"prototypes need a feature map, and {method.backbone.name} leaves one position at {size} pixels."
            raise document.error(("methods", index), f"{problem} Raise dataset.image_size, or use resnet32.")
        if readers and method.backbone.pool == "model" and not probe.pools_by_mean:
            problem = f"{readers[0]} reads the feature map's positions, which `pool: model` leaves out."
            raise document.error(("methods", index), f"{problem} Give this method `backbone: {{pool: mean}}`.")
        if lack := method.lacks(probe.layers):
            problem = f"{lack[0]} needs a layer '{lack[1]}', and {method.backbone.name} calls none."
            raise document.error(("methods", index), f"{problem} Use another backbone, or name another layer.")
        if probe.weights:
            self.entries.add(probe.weights)

    def _archive_plugins(self) -> str:
        files = plugin_files(self.plan.catalogue.user_plugins)
        entry = f"plugins/{digest({name: sha256(content).hexdigest() for name, content in files.items()})}.zip"
        if not matches_checksum(cache_folder() / entry):
            with replacing(cache_folder() / entry) as scratch, zipfile.ZipFile(scratch, "w") as archive:
                for name, code in files.items():
                    archive.writestr(name, code)
            write_checksum(cache_folder() / entry)
        self.entries.add(entry)
        return entry


def plugin_files(plugins: Sequence[UserPlugin]) -> dict[str, bytes]:
    """Returns the user's code and the data beside it, by their paths in a copy."""
    files: dict[str, bytes] = {}
    for plugin in plugins:
        files |= plugin.files_to_copy()
    return files
