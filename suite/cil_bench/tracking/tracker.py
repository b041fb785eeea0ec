"""Feeds MLflow from a thread of its own, so that a slow or absent server never holds up training."""

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

from cil_bench.base.errors import InputError
from cil_bench.spec.metrics import MetricDescription
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Candidate, Manifest, Row
from cil_bench.tracking.ranked_order import sync_ranking
from cil_bench.tracking.run_names import RunNames
from cil_bench.tracking.summary_runs import study_run, summaries
from cil_bench.tracking.table_columns import VIEW_NAME, ranking_view
from cil_bench.tracking.trial_runs import candidate_run, row_identity, search_run, trial_run
from cil_leaderboard import Leaderboard

if TYPE_CHECKING:
    from cil_bench.tracking.mlflow_store import MlflowStore

_RETRY_SECONDS = 3.0
# Updates of one trial that arrive within this time are sent as one.
_GATHER_SECONDS = 2.0
# After an interruption, the thread gets this long to send what is left.
_PATIENCE_SECONDS = 5.0
# The thread starts at the first result, or after this long. Importing MLflow and creating its store any sooner would
# take the cores from the workers as they start.
_START_BY_SECONDS = 30.0


class Tracker:
    """Queues updates for MLflow, and sends them from a thread while `running` is entered.

    An update reads its record only when it is sent, so a later update of the same run replaces one that still waits.
    """

    def __init__(self, uri: str | None, folder: OutputFolder, say: Callable[[str], None]) -> None:
        """Refuses a `uri` that cannot be reached. Without one, the store is the output folder's own."""
        if not find_spec("mlflow"):
            raise InputError("MLflow is not installed. Install it, or pass --tracking-uri none.")
        if uri:
            check_store(uri)
        self._uri = uri
        self._folder = folder
        self._say = say
        self._queue: dict[object, Callable[[MlflowStore], object]] = {}
        self._queue_lock = threading.Lock()
        self._has_news = threading.Event()
        self._is_closing = threading.Event()
        self._warnings: set[str] = set()
        self._has_nothing_to_send = False
        self._store: MlflowStore | None = None
        self._metrics: list[MetricDescription] = []
        self._names: RunNames

    @contextmanager
    def running(self, manifest: Manifest) -> Iterator[None]:
        """Sends updates in the background. On leaving, it waits for one last try, and says so if any are left."""
        self._metrics = manifest.metrics
        self._names = RunNames(manifest)
        thread = threading.Thread(target=self._send_until_closed, args=[manifest], daemon=True)
        thread.start()
        was_interrupted = True
        try:
            yield
            was_interrupted = False
        finally:
            self._is_closing.set()
            self._has_news.set()
            thread.join(_PATIENCE_SECONDS if was_interrupted else None)
            if not self.is_complete:
                self._say("MLflow lacks some results. They are safe in the folder; the same command sends them.")

    def send(self, rows: Sequence[Row], candidates: Sequence[Candidate], key: str | None) -> None:
        """Queues the trial `key` among the rows and one method's search trials, or all of them if `key` is None."""
        if key:
            self._has_news.set()
        with self._queue_lock:
            for row in rows:
                if row.key and key in (None, row.key):
                    self._queue[row_identity(row)] = partial(self._sync_row, row)
            for candidate in candidates:
                if key in (None, candidate.key):
                    name = (candidate.setting, candidate.method, candidate.trial)
                    self._queue[name] = partial(self._sync_candidate, candidate, candidates)

    def send_overview(self, manifest: Manifest, leaderboard: Leaderboard) -> None:
        """Queues the study's run and the methods' summaries. The trials must have been queued before."""
        with self._queue_lock:
            for row in manifest.earlier:
                self._queue[row_identity(row)] = partial(self._mark_earlier, row)
            self._queue["overview"] = partial(self._sync_overview, manifest, leaderboard)

    def spare_own_store(self) -> None:
        """Notes that the output folder's own store already holds all that is queued, so MLflow need not be imported."""
        if self._uri is None and not self._has_news.is_set():
            self._has_nothing_to_send = True

    @property
    def is_complete(self) -> bool:
        """Whether the store has all that was queued."""
        return self._has_nothing_to_send or not self._queue

    @property
    def has_warned(self) -> bool:
        """Whether the user was told of a fault in the store, such as artifacts that could not be written."""
        return bool(self._warnings)

    @property
    def experiment_id(self) -> str | None:
        """The study's experiment, once the store has been reached."""
        return self._store.experiment_id if self._store else None

    def _sync_row(self, row: Row, store: "MlflowStore") -> None:
        if record := self._folder.record(row.key):
            store.sync(trial_run(row, record, self._metrics, self._names))

    def _sync_candidate(self, candidate: Candidate, search: Sequence[Candidate], store: "MlflowStore") -> None:
        if record := self._folder.record(candidate.key):
            parent = search_run(search, self._names)
            run = candidate_run(candidate, record, parent)
            store.sync(replace(parent, started=run.started, ended=run.ended))
            store.sync(run)

    def _mark_earlier(self, row: Row, store: "MlflowStore") -> None:
        store.mark_earlier(row_identity(row))

    def _sync_overview(self, manifest: Manifest, leaderboard: Leaderboard, store: "MlflowStore") -> None:
        method_summaries = list(summaries(self._folder, manifest, leaderboard))
        sync_ranking(store, method_summaries, study_run(self._folder, manifest, leaderboard))
        store.save_view(VIEW_NAME, ranking_view(manifest, leaderboard.metric.column))

    def _send_until_closed(self, manifest: Manifest) -> None:
        """Runs in the thread: it sends what is queued every few seconds, and once more after the tracker has closed."""
        self._has_news.wait(_START_BY_SECONDS)
        if self._has_nothing_to_send:
            return
        was_failing = False
        while True:
            is_last_try = self._is_closing.is_set()
            error = self._send_queued(manifest)
            if error and not was_failing:
                self._say(without_password(f"MLflow cannot be written, and will catch up: {first_line(error)}"))
            if is_last_try:
                return
            was_failing = error is not None
            self._is_closing.wait(_RETRY_SECONDS if error else _GATHER_SECONDS)

    def _send_queued(self, manifest: Manifest) -> Exception | None:
        """Tries each queued update once, and returns the last error. One that fails stays queued, and holds up none."""
        last_error = None
        try:
            store = self._connected_store(manifest)
            with self._queue_lock:
                names = list(self._queue)
            for name in names:
                update = self._queue[name]
                try:
                    update(store)
                except Exception as rejection:
                    last_error = rejection
                    # Connecting anew shows whether the store is gone, and which of the last writes arrived.
                    self._store = None
                    store = self._connected_store(manifest)
                    continue
                with self._queue_lock:
                    # A newer update may have taken this one's place meanwhile.
                    if self._queue[name] is update:
                        del self._queue[name]
        except Exception as failure_to_connect:
            last_error = failure_to_connect
        return last_error

    def _connected_store(self, manifest: Manifest) -> "MlflowStore":
        # This imports MLflow, which takes seconds.
        from cil_bench.tracking.mlflow_store import MlflowStore

        if self._store is None:
            self._store = MlflowStore(self._uri, self._folder.path, manifest.name, manifest.id, self._warn_once)
        return self._store

    def _warn_once(self, text: str) -> None:
        if text not in self._warnings:
            self._warnings.add(text)
            self._say(without_password(text))


def check_store(uri: str) -> None:
    """Refuses a tracking URI whose store cannot be reached."""
    # This imports MLflow, which takes seconds.
    from cil_bench.tracking.mlflow_store import check_reachable

    try:
        check_reachable(uri)
    except Exception as error:
        fix = "Start the server, or name a store such as sqlite:///runs.db."
        raise InputError(without_password(f"--tracking-uri {uri}: {first_line(error)} {fix}")) from None


def first_line(error: Exception) -> str:
    """Returns the start of an error's message as a sentence. MLflow's messages can fill a screen."""
    message = str(error).strip()
    if not message:
        message = type(error).__name__
    line = message.splitlines()[0][:300]
    return line.rstrip(".") + "."


def without_password(text: str) -> str:
    """Hides the password of each URI in the text."""
    return re.sub(r"(://[^/:@\s]*):[^@\s]*@", r"\1:…@", text)
