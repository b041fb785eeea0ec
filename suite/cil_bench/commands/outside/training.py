"""Takes a user's own loop through a spec's tasks, and stores its result as a row of the study."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from numbers import Integral

import torch
from pydantic import TypeAdapter, ValidationError
from rich.console import Console
from torch import nn

from cil_bench.base.errors import InputError, suggestion
from cil_bench.base.hashing import derive_seed
from cil_bench.commands.outside.scoring import Model, OutsideScorer
from cil_bench.commands.outside.task import NormalisedImages, Task
from cil_bench.commands.run.publisher import make_tracker
from cil_bench.commands.run.study import RunOptions, run_study
from cil_bench.data.stream import Split
from cil_bench.data.trial_stream import stream_of
from cil_bench.evaluation.metrics import mean_accuracy
from cil_bench.evaluation.plugin_metrics import Meters
from cil_bench.evaluation.results import ResultAfterTask
from cil_bench.networks.encoder import Encoder
from cil_bench.plan.settings import Plan, Setting
from cil_bench.schedule.outside_trials import OutsideTrial
from cil_bench.schedule.selection import Selection
from cil_bench.spec.paper_text import MAX_NAME, Name
from cil_bench.spec.schema import Memory
from cil_bench.store.cache.preparation import PreparedPlan, with_downloads
from cil_bench.store.folder import FolderBusyError, default_folder
from cil_bench.store.folder_conflicts import refuse_other_study
from cil_bench.store.records import Record
from cil_bench.store.remote_folder import open_folder
from cil_bench.worker.code_version import code_version, library_versions


def describe(
    plan: Plan,
    method: str,
    seed: int | None,
    setting_name: str | None,
    memory: Mapping[str, int] | None,
    validates: bool,
    tuned: str | None,
) -> OutsideTrial:
    """Checks the arguments of `cil_bench.tasks` against the plan, and returns the trial that they describe."""
    setting = _chosen_setting(plan, setting_name)
    try:
        TypeAdapter(Name).validate_python(method, strict=True)
    except ValidationError:
        raise InputError(f"method={method!r}: a label is one line of 1 to {MAX_NAME} characters.") from None
    if method in [own.label for own in setting.methods]:
        raise InputError(f"method={method!r}: the spec has a method of this label. Give yours another.")
    seeds = setting.resolver.spec.seeds
    if seed is not None and not (isinstance(seed, Integral) and seed in seeds):
        raise InputError(f"seed={seed!r}: the spec's seeds are {seeds}. Add it there, so that its rivals get it too.")
    return OutsideTrial(
        setting=setting.name,
        method=method,
        seed=seeds[0] if seed is None else int(seed),
        holds_out=setting.holds_out(replace(setting.methods[0], validates=validates)),
        memory=_budget(memory),
        tuning=str(tuned or "not tuned"),
    )


def _chosen_setting(plan: Plan, typed: str | None) -> Setting:
    by_name = {setting.name: setting for setting in plan.settings}
    if typed is None and len(by_name) == 1:
        return plan.settings[0]
    for name in (typed, f"{plan.spec.name} {typed}"):
        if name in by_name:
            return by_name[name]
    if typed is None:
        raise InputError(f"the spec has several settings. Pass `setting` with one of: {'; '.join([*by_name][:30])}.")
    raise InputError(f"setting={typed!r}: the spec has no such setting. {suggestion(typed, by_name)}")


def _budget(memory: Mapping[str, int] | None) -> Memory | None:
    if memory is None:
        return None
    with suppress(ValidationError):
        return Memory.model_validate(memory)
    raise InputError(f'memory={memory!r}: write {{"total": 2000}}, {{"per_class": 20}} or {{"bytes": 6000000}}.')


class OutsideTraining:
    """Prepares the data when it is made, so that a wrong spec or folder is refused before the user's loop trains."""

    def __init__(
        self, plan: Plan, outside: OutsideTrial, out: str | None, tracking_uri: str | None, console: Console
    ) -> None:
        self._outside = outside
        self._console = console
        self._say = partial(console.print, soft_wrap=True)
        self._report_options = RunOptions(out, "inline", tracking_uri=tracking_uri, selection=Selection.nothing())
        self._folder = open_folder(out or default_folder(plan.spec.name))
        # The spec's own methods may be running meanwhile.
        with suppress(FolderBusyError):
            self._folder.check_usable()
        self._plan = with_downloads(plan, console)
        if not out:
            refuse_other_study(self._plan, self._folder)
        make_tracker(tracking_uri, self._folder, self._say)

        # Trying a backbone draws random numbers, and the generator is the user's.
        with torch.random.fork_rng(devices=[]):
            prepared = PreparedPlan(self._plan, self._say)
            self._trial = outside.trial(prepared, _chosen_setting(self._plan, outside.setting))
            encoder = Encoder(self._trial.backbone, self._trial.image_size)
        self._normalisation = (encoder.mean, encoder.std)
        self._stream = stream_of(self._trial)
        has_own_classes = self._stream.is_disjoint and self._trial.stream == "class"
        self._scorer = OutsideScorer(self._stream, has_own_classes, *self._normalisation, Meters(self._plan.catalogue))
        self._results: list[ResultAfterTask] = []
        self._task_started = 0.0

    def tasks(self) -> Iterator[Task]:
        """Yields each task once the one before has been evaluated."""
        names = list(self._stream.class_names)
        for number, task in enumerate(self._stream.tasks, 1):
            train = self._images(number - 1, "train")
            validation = self._images(number - 1, "validation")
            evaluate = partial(self._evaluate, number)
            self._task_started = time.perf_counter()
            yield Task(number, train, validation, names[: task.new_labels.stop], task.new_labels, len(names), evaluate)
            if len(self._results) < number:
                raise InputError(f"task {number} was not evaluated. Call task.evaluate(model) once in every task.")

    def _images(self, task: int, split: Split) -> NormalisedImages:
        images = self._stream.images(task, split)
        # In the cache they stand class by class, which a loop that makes one pass must not see.
        generator = torch.Generator().manual_seed(derive_seed(self._trial.seed, "outside", task, split))
        return NormalisedImages(images.subset(torch.randperm(len(images), generator=generator)), *self._normalisation)

    def _evaluate(self, number: int, model: Model) -> float:
        seconds = time.perf_counter() - self._task_started
        if len(self._results) >= number:
            raise InputError(f"task {number} has been evaluated. To choose between models, use task.validation.")
        result = ResultAfterTask(
            **self._scorer.measure(model, number),
            losses=[],
            notes=[],
            train_seconds=seconds,
            checkpoint_seconds=0,
            parameters=sum(weight.numel() for weight in model.parameters()) if isinstance(model, nn.Module) else None,
            stored_bytes=None,
            device="",
            code_version=code_version(),
            libraries=library_versions(),
            finished_at=time.time(),
        )
        self._results.append(result)
        for name, measurement in result.metrics.items():
            if measurement.error:
                self._say(f"The metric {name} failed after task {number}: {measurement.error}")
        if number == len(self._stream.tasks):
            self._store_and_report()
        return mean_accuracy(result.tasks) or 0.0

    def _store_and_report(self) -> None:
        """Stores the row, and then writes the tables as a run that trains nothing does."""
        self._outside.save(self._folder, Record(trial=self._trial, steps=self._results))
        try:
            with torch.random.fork_rng(devices=[]):
                run_study(self._plan, self._report_options, self._console)
        except FolderBusyError:
            self._say(f"The row is stored. {self._folder} is in use, so its tables get it by the next `cil-bench run`.")
