"""Writes and reads a trial's checkpoints: one after each task, and one within the task under way."""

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
from cil_bench.spec.user_plugin import UserPlugin
from cil_bench.store import migrations
from cil_bench.store.checkpoint_names import task_checkpoint, trial_folder
from cil_bench.store.storage import Storage

State = dict[str, Any]

# Waiting this many times as long as a checkpoint took keeps their cost near 3%.
_PAUSE_PER_SECOND_SAVING = 33
_UNFINISHED = "unfinished.pt"
# Under this key, a checkpoint lists the weights that it leaves out, each with the name of the file that has it.
_WEIGHTS_ELSEWHERE = "weights_elsewhere"
_INTEGER_OF_BYTES = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


class _StoredWeight(NamedTuple):
    """Holds a weight of the network, and the name of the checkpoint file that has its values."""

    value: Tensor
    file: str


class Checkpoints:
    """Manages the checkpoints of the trial with this key. `every_seconds` is the least time between those in a task."""

    def __init__(self, storage: Storage, key: str, every_seconds: float, plugins: Collection[UserPlugin] = ()) -> None:
        self._plugins = plugins
        self._storage = storage
        self._key = key
        self._every_seconds = every_seconds
        self._folder = trial_folder(key)
        self._unfinished = f"{self._folder}/{_UNFINISHED}"
        self._last_saved_at = time.monotonic()
        self._seconds_of_last_save = 0.0
        self._unreported_seconds = 0.0
        # This has one entry at most: the weights of the last task that was saved, under that task's number.
        self._saved_weights: dict[int, dict[str, _StoredWeight]] = {}

    def take_seconds(self) -> float:
        """Returns the time spent saving since this was last asked."""
        seconds = self._unreported_seconds
        self._unreported_seconds = 0.0
        return seconds

    def latest_task(self) -> State | None:
        """Returns the newest checkpoint after a task that is intact."""
        for name in reversed(self._task_files()):
            if checkpoint := load_checkpoint(self._storage, name):
                return checkpoint
        return None

    def save_task(self, number: int, state: State, kept: Collection[int], stands_alone: bool, is_last: bool) -> None:
        """Writes the checkpoint after task `number`, and deletes the older ones that are no longer needed.

        Args:
            kept: The tasks whose checkpoints stay, counting from 1.
            stands_alone: Whether this one must hold all weights. If not, it may leave unchanged ones to the kept.
            is_last: Whether the trial has no further task.
        """
        name = task_checkpoint(self._key, number)
        if number in kept and not stands_alone:
            state = self._without_unchanged_weights(number, state, is_previous_kept=number - 1 in kept)
        self._save(name, state)
        self._storage.delete(self._unfinished)
        older = [file for file in self._task_files() if file < name]
        if not is_last:
            # The one before stays while training goes on, in case this one is damaged.
            older = older[:-1]
        staying = {task_checkpoint(self._key, task) for task in kept}
        for file in older:
            if file not in staying:
                self._storage.delete(file)

    def unfinished(self, task: int) -> State | None:
        """Returns the checkpoint within `task`, counting from 0, if there is one."""
        state = load_checkpoint(self._storage, self._unfinished)
        return state if state and state["task"] == task else None

    def is_due(self) -> bool:
        """Says whether it is time for another checkpoint within the task."""
        if not self._every_seconds:
            return True
        pause = max(self._every_seconds, _PAUSE_PER_SECOND_SAVING * self._seconds_of_last_save)
        return time.monotonic() - self._last_saved_at >= pause

    def save_unfinished(self, task: int, state: State) -> None:
        """Replaces the checkpoint within the task under way."""
        self._save(self._unfinished, state | {"task": task})

    def save_shared(self, name: str, state: State) -> None:
        """Writes a checkpoint that lies outside the trial's folder, for other trials to go on from."""
        self._save(name, state)

    def copy_files_before(self, checkpoint: str, number: int) -> None:
        """Replaces this trial's files by what another stored before `checkpoint`, the one after its task `number`."""
        other_folder = posixpath.dirname(checkpoint)
        self._storage.delete_folder(self._folder)
        self._saved_weights = {}
        for name in self._storage.names(other_folder):
            # A task's checkpoint and its prototypes' source images both have its number in their names.
            numbered = re.search(r"-(\d+)\.", name)
            if numbered and int(numbered[1]) < number:
                # That trial may be running, and have dropped the file since.
                with suppress(FileNotFoundError):
                    self._storage.copy(f"{other_folder}/{name}", f"{self._folder}/{name}")

    def _without_unchanged_weights(self, number: int, state: State, is_previous_kept: bool) -> State:
        """Returns the state without the weights that the task left as they were. Earlier checkpoints have those."""
        earlier = self._weights_after(number - 1) if is_previous_kept else {}
        own_file = posixpath.basename(task_checkpoint(self._key, number))
        network = copy.copy(state["learner"]["network"])
        elsewhere = {name: old.file for name, old in earlier.items() if is_same(old.value, network.get(name))}
        self._saved_weights = {number: _with_files(network, elsewhere, own_file)}
        if not earlier:
            return state
        for name in elsewhere:
            del network[name]
        return state | {"learner": state["learner"] | {"network": network}, _WEIGHTS_ELSEWHERE: elsewhere}

    def _weights_after(self, number: int) -> dict[str, _StoredWeight]:
        if remembered := self._saved_weights.pop(number, None):
            return remembered
        # This reads every checkpoint that holds a weight, and is needed only on resuming.
        name = task_checkpoint(self._key, number)
        state = load_checkpoint(self._storage, name)
        if not state:
            return {}
        return _with_files(state["learner"]["network"], state.get(_WEIGHTS_ELSEWHERE, {}), posixpath.basename(name))

    def _task_files(self) -> list[str]:
        return [f"{self._folder}/{name}" for name in self._storage.names(self._folder) if name.startswith("task-")]

    def _save(self, name: str, state: State) -> None:
        # What an edited file has influenced must not be stored under the key of the unedited one.
        for plugin in self._plugins:
            plugin.refuse_edits()
        started = time.monotonic()
        # It goes through memory, because torch turns a full disk into an error that does not name it.
        data = serialise(state | {"format": migrations.FORMAT})
        seconds = time.monotonic() - started
        seconds += self._storage.write(name, data)
        self._seconds_of_last_save = seconds
        self._unreported_seconds += seconds
        self._last_saved_at = time.monotonic()


def _with_files(network: State, elsewhere: dict[str, str], own_file: str) -> dict[str, _StoredWeight]:
    return {name: _StoredWeight(value, elsewhere.get(name, own_file)) for name, value in network.items()}


def load_checkpoint(storage: Storage, name: str) -> State | None:
    """Returns a checkpoint with all its weights, or `None` if a file that it needs is missing or damaged."""
    state = _read(storage, name)
    if not state:
        return None
    elsewhere = state.get(_WEIGHTS_ELSEWHERE, {})
    for file in set(elsewhere.values()):
        earlier = _read(storage, posixpath.join(posixpath.dirname(name), file))
        found = earlier["learner"]["network"] if earlier else {}
        wanted = [weight for weight in elsewhere if elsewhere[weight] == file]
        if not all(weight in found for weight in wanted):
            return None
        state["learner"]["network"].update({weight: found[weight] for weight in wanted})
    return migrations.checkpoint(state)


def is_same(first: object, second: object) -> bool:
    """Says whether both are tensors with the same bits. Unlike `==`, it takes a NaN to equal itself."""
    if not isinstance(first, Tensor) or not isinstance(second, Tensor) or first.dtype != second.dtype:
        return False
    integer = _INTEGER_OF_BYTES.get(first.element_size())
    return integer is not None and torch.equal(first.view(integer), second.view(integer))


def _read(storage: Storage, name: str) -> State | None:
    """Returns the content of one file, or `None` if it is missing or damaged."""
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
    """Returns a copy on the CPU, just as a checkpoint would give it back."""
    if type(value) is Tensor:
        return value.detach().to("cpu", copy=True)
    if type(value) in (dict, OrderedDict):
        copied = type(value)((snapshot(key), snapshot(item)) for key, item in value.items())
        # A state dict keeps its modules' versions in this attribute.
        if hasattr(value, "_metadata"):
            copied._metadata = value._metadata
        return copied
    if type(value) in (list, tuple):
        return type(value)(map(snapshot, value))
    if type(value) in (str, int, float, bool, NoneType):
        return value
    # Anything else makes the real round trip, which refuses what a checkpoint cannot hold.
    return deserialise(serialise({"value": value}))["value"]


def serialise(state: State) -> memoryview:
    """Returns the bytes of a checkpoint file."""
    buffer = io.BytesIO()
    torch.save(state, buffer)
    return buffer.getbuffer()


def deserialise(data: bytes | memoryview) -> State:
    """Reads the bytes of a checkpoint file onto the CPU, without running any code that they may hold."""
    try:
        return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise TypeError("A checkpoint holds an object. A part's state must be tensors and plain data.") from None
