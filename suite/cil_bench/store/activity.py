"""Writes what a run is doing now to its output folder, where `status` reads it. The file goes when the run ends."""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from pydantic import ValidationError

from cil_bench.base.files import write_text
from cil_bench.plugin import Model
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Candidate

ACTIVITY = ".activity.json"
WRITE_EVERY_SECONDS = 2.0
# A large study writes less often, so that this takes a hundredth of one core at most.
_PAUSE_PER_SECOND_WRITING = 100
# A heartbeat may be this late, which covers a bucket's delay, and clocks that differ a little.
_GRACE_SECONDS = 60.0


class SearchState(Model):
    """Says how far one method's search has come. The manifest has this too, but is written less often."""

    setting: str
    method: str
    candidates: list[Candidate]
    keys: dict[int, str]
    """The keys of the ranked trials by seed, once the search has ended."""
    failure: str | None


class Activity(Model):
    """Says what a run is doing at one moment."""

    stages: dict[str, str]
    """How far each running trial has come, by its key."""
    searches: list[SearchState]
    seconds_left: float | None


class Heartbeat(Model):
    """Holds a run's activity, with the process that wrote it and the Unix time at which it will write again."""

    activity: Activity
    host: str
    pid: int
    written_at: float
    next_at: float

    @property
    def is_alive(self) -> bool:
        """Tells whether the run still seems to be going. One that was killed leaves its last heartbeat behind."""
        import psutil

        if self.host == socket.gethostname() and not psutil.pid_exists(self.pid):
            return False
        return time.time() < self.next_at + _GRACE_SECONDS


def last_heartbeat(folder: OutputFolder) -> Heartbeat | None:
    """Returns the heartbeat in the folder, or `None` if there is none or it is damaged."""
    try:
        return Heartbeat.model_validate_json((folder.path / ACTIVITY).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


@contextmanager
def writing_heartbeats(folder: OutputFolder, activity: Callable[[], Activity]) -> Iterator[None]:
    """Writes `activity()` every few seconds while the block runs. A thread does it, as an epoch may take an hour."""
    stop = threading.Event()

    def beat(pause: float) -> None:
        now = time.time()
        host = socket.gethostname()
        heartbeat = Heartbeat(activity=activity(), host=host, pid=os.getpid(), written_at=now, next_at=now + pause)
        # A full disk is reported by whoever writes results.
        with suppress(OSError):
            write_text(folder.path / ACTIVITY, heartbeat.model_dump_json())

    def keep_beating() -> None:
        pause = WRITE_EVERY_SECONDS
        while not stop.wait(pause):
            started = time.thread_time()
            beat(pause)
            seconds_writing = time.thread_time() - started
            pause = max(WRITE_EVERY_SECONDS, _PAUSE_PER_SECOND_WRITING * seconds_writing)

    beat(WRITE_EVERY_SECONDS)
    thread = threading.Thread(target=keep_beating, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        (folder.path / ACTIVITY).unlink(missing_ok=True)
