"""What a run is doing now. It keeps this in its output folder, for `status`, and removes it when it ends."""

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
_PAUSE_PER_SECOND_WRITING = 100
# It covers a bucket's delay, and clocks that differ a little.
_GRACE_SECONDS = 60.0


class SearchState(Model):
    """The manifest has this too, but is written less often."""

    setting: str
    method: str
    candidates: list[Candidate]
    keys: dict[int, str]
    """By seed, the ranked trials, once the search has ended."""
    failure: str | None


class Activity(Model):
    stages: dict[str, str]
    """By the keys of the running trials, how far each has come."""
    searches: list[SearchState]
    seconds_left: float | None


class Heartbeat(Model):
    activity: Activity
    host: str
    pid: int
    written_at: float
    next_at: float

    @property
    def is_alive(self) -> bool:
        import psutil

        if self.host == socket.gethostname() and not psutil.pid_exists(self.pid):
            return False
        return time.time() < self.next_at + _GRACE_SECONDS


def last_heartbeat(folder: OutputFolder) -> Heartbeat | None:
    try:
        return Heartbeat.model_validate_json((folder.path / ACTIVITY).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


@contextmanager
def writing_heartbeats(folder: OutputFolder, activity: Callable[[], Activity]) -> Iterator[None]:
    """From a thread, since one epoch may take an hour."""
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
            pause = max(WRITE_EVERY_SECONDS, _PAUSE_PER_SECOND_WRITING * (time.thread_time() - started))

    beat(WRITE_EVERY_SECONDS)
    thread = threading.Thread(target=keep_beating, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        (folder.path / ACTIVITY).unlink(missing_ok=True)
