"""A trial's checkpoints: after tasks, inside the current task, and the first task that trials share."""

import copy
import io
import pickle
import posixpath
import re
import time
from collections import OrderedDict
from collections.abc import Collection
from contextlib import suppress
from types import NoneType
from typing import Any, NamedTuple

import torch
from torch import Tensor

from cil_bench.base.zips import is_intact
from cil_bench.spec.trial import Trial
from cil_bench.spec.user_plugin import UserPlugin
from cil_bench.store import migrations
from cil_bench.store.checkpoint_names import FIRST_TASKS, task_checkpoint, trial_folder
from cil_bench.store.storage import Storage

State = dict[str, Any]

# Waiting this many times as long as a checkpoint took keeps their cost near 3%.
_PAUSE_PER_SECOND_SAVING = 33
_UNFINISHED = "unfinished.pt"
_HOMES = "weights_elsewhere"


class _Holding(NamedTuple):
    value: Tensor
    home: str
    """The checkpoint that has this weight."""


class Checkpoints:
    def __init__(
        self, storage: Storage, trial: Trial, every_seconds: float, plugins: Collection[UserPlugin] = ()
    ) -> None:
        self._plugins = plugins
        self._storage = storage
        self._every_seconds = every_seconds
        self._candidate_key = trial.as_candidate().key if trial.scored_on == "test" else None
        self._key = trial.key
        self._folder = trial_folder(trial.key)
        self._first_task = f"{FIRST_TASKS}/{trial.first_task_key}.pt"
        self._last_saved = time.monotonic()
        self._last_cost = 0.0
        self._seconds = 0.0
        self._holdings: dict[int, dict[str, _Holding]] = {}
        """Of the last task that was saved, by its number."""

    def take_seconds(self) -> float:
        """The time spent saving since this was last asked."""
        seconds = self._seconds
        self._seconds = 0.0
        return seconds

    def latest_task(self) -> State | None:
        """The newest that is intact."""
        return next(filter(None, map(self._load, reversed(self._task_files()))), None)

    def of_candidate(self, number: int) -> State | None:
        """After so many tasks of the search trial that trained as this ranked one would."""
        return self._load(task_checkpoint(self._candidate_key, number)) if self._candidate_key else None

    def of_trial(self, key: str, number: int) -> State | None:
        return self._load(task_checkpoint(key, number))

    def copy_earlier(self, key: str, number: int) -> None:
        """What another trial stored before its task `number` takes the place of this one's files."""
        self._storage.delete_folder(self._folder)
        for name in self._storage.names(trial_folder(key)):
            if (of_task := re.search(r"-(\d+)\.", name)) and int(of_task[1]) < number:
                # That trial may be running, and have dropped the file since.
                with suppress(FileNotFoundError):
                    self._storage.copy(f"{trial_folder(key)}/{name}", f"{self._folder}/{name}")

    def save_task(self, number: int, state: State, kept: Collection[int], stands_alone: bool, is_last: bool) -> None:
        """`kept` are the tasks whose checkpoints stay. Unless it `stands_alone`, this one may rely on them."""
        name = task_checkpoint(self._key, number)
        staying = {task_checkpoint(self._key, task) for task in kept}
        if number in kept and not stands_alone:
            state = self._without_repeats(number, state, may_rely=number - 1 in kept)
        self._save(name, state)
        self._storage.delete(f"{self._folder}/{_UNFINISHED}")
        # The one before stays while training goes on, in case this one is damaged.
        for older in [file for file in self._task_files() if file < name][: None if is_last else -1]:
            if older not in staying:
                self._storage.delete(older)

    def unfinished(self, task: int) -> State | None:
        state = self._load(f"{self._folder}/{_UNFINISHED}")
        return state if state and state["task"] == task else None

    def is_due(self) -> bool:
        pause = max(self._every_seconds, _PAUSE_PER_SECOND_SAVING * self._last_cost) if self._every_seconds else 0
        return time.monotonic() - self._last_saved >= pause

    def save_unfinished(self, task: int, state: State) -> None:
        self._save(f"{self._folder}/{_UNFINISHED}", state | {"task": task})

    def first_task(self) -> State | None:
        return self._load(self._first_task)

    def save_first_task(self, state: State) -> None:
        self._save(self._first_task, state)

    def _without_repeats(self, number: int, state: State, may_rely: bool) -> State:
        """Weights that the task left as they were stay in the checkpoint that first had them."""
        earlier = (self._holdings.pop(number - 1, {}) or self._stored_holdings(number - 1)) if may_rely else {}
        network = copy.copy(state["learner"]["network"])
        own = posixpath.basename(task_checkpoint(self._key, number))
        homes = {name: held.home for name, held in earlier.items() if is_same(held.value, network.get(name))}
        self._holdings = {number: {name: _Holding(value, homes.get(name, own)) for name, value in network.items()}}
        for name in homes:
            del network[name]
        return state | {"learner": state["learner"] | {"network": network}, _HOMES: homes} if earlier else state

    def _stored_holdings(self, number: int) -> dict[str, _Holding]:
        """It reads every checkpoint that holds a weight, so it is done only on resuming."""
        name = task_checkpoint(self._key, number)
        if not (state := self._load(name)):
            return {}
        homes = state.get(_HOMES, {})
        own = posixpath.basename(name)
        return {key: _Holding(value, homes.get(key, own)) for key, value in state["learner"]["network"].items()}

    def _task_files(self) -> list[str]:
        return [f"{self._folder}/{name}" for name in self._storage.names(self._folder) if name.startswith("task-")]

    def _save(self, name: str, state: State) -> None:
        # What an edited file has influenced must not be stored under the key of the unedited one.
        for plugin in self._plugins:
            plugin.refuse_edits()
        started = time.monotonic()
        # Through memory, because torch turns a full disk into an error that does not name it.
        data = serialise(state | {"format": migrations.FORMAT})
        self._last_cost = time.monotonic() - started + self._storage.write(name, data)
        self._last_saved = time.monotonic()
        self._seconds += self._last_cost

    def _load(self, name: str) -> State | None:
        return load_checkpoint(self._storage, name)


def load_checkpoint(storage: Storage, name: str) -> State | None:
    """`None` if the file is missing or damaged, or one is that holds some of its weights."""
    if not (state := _read(storage, name)):
        return None
    homes = state.get(_HOMES, {})
    for home in set(homes.values()):
        earlier = _read(storage, posixpath.join(posixpath.dirname(name), home))
        held = earlier["learner"]["network"] if earlier else {}
        wanted = [key for key in homes if homes[key] == home]
        if not held.keys() >= set(wanted):
            return None
        state["learner"]["network"].update({key: held[key] for key in wanted})
    return migrations.checkpoint(state)


def is_same(first: object, second: object) -> bool:
    """Whether both are tensors with the same bits. It stops at the first that differs."""
    if not isinstance(first, Tensor) or not isinstance(second, Tensor):
        return False
    bits = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}.get(first.element_size())
    return bits is not None and first.dtype == second.dtype and torch.equal(first.view(bits), second.view(bits))


def _read(storage: Storage, name: str) -> State | None:
    try:
        data = storage.read(name)
    except FileNotFoundError:
        return None
    try:
        return deserialise(data) if is_intact(io.BytesIO(data)) else None
    except (RuntimeError, ValueError) as error:
        # torch reads parts of the index that Python does not. It reports a lack of memory with the same type.
        if "allocate memory" in str(error):
            raise
        return None


def snapshot(value: Any) -> Any:
    """A copy on the CPU, just as a checkpoint would give it back."""
    if type(value) is Tensor:
        return value.detach().to("cpu", copy=True)
    if type(value) in (dict, OrderedDict):
        copied = type(value)((snapshot(key), snapshot(item)) for key, item in value.items())
        if hasattr(value, "_metadata"):
            copied._metadata = value._metadata
        return copied
    if type(value) in (list, tuple):
        return type(value)(map(snapshot, value))
    return value if type(value) in (str, int, float, bool, NoneType) else deserialise(serialise({"": value}))[""]


def serialise(state: State) -> memoryview:
    buffer = io.BytesIO()
    torch.save(state, buffer)
    return buffer.getbuffer()


def deserialise(data: bytes | memoryview) -> State:
    try:
        return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise TypeError("A checkpoint holds an object. A part's state must be tensors and plain data.") from None
