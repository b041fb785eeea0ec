"""Feeds MLflow from a thread of its own, so that a slow or absent server never holds up training."""

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

from cil_bench.base.errors import InputError
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Candidate, Manifest, Row
from cil_bench.tracking.ranked_order import sync_ranking
from cil_bench.tracking.summary_runs import study_run, summaries
from cil_bench.tracking.table_columns import VIEW, ranking_view
from cil_bench.tracking.trial_runs import candidate_run, ranked_run, row_identity, search_run
from cil_leaderboard import Leaderboard

if TYPE_CHECKING:
    from cil_bench.tracking.mlflow_store import MlflowStore

_RETRY_SECONDS = 3.0
# Updates of one trial that arrive within this time are sent as one.
_GATHER_SECONDS = 2.0
_PATIENCE_WHEN_INTERRUPTED = 5.0
# Importing MLflow and creating its store would take the cores from the workers as they start.
_START_BY_SECONDS = 30.0


class Tracker:
    def __init__(self, uri: str | None, folder: OutputFolder, say: Callable[[str], None]) -> None:
        if not find_spec("mlflow"):
            raise InputError("MLflow is not installed. Install it, or pass --tracking-uri none.")
        self._uri = uri
        self._folder = folder
        self._say = say
        self._pending: dict[object, Callable[[MlflowStore], object]] = {}
        self._lock = threading.Lock()
        self._has_news = threading.Event()
        self._closing = threading.Event()
        self._warnings: set[str] = set()
        self._is_spared = False
        if uri:
            from cil_bench.tracking.mlflow_store import check_reachable

            try:
                check_reachable(uri)
            except Exception as error:
                fix = "Start the server, or name a store such as sqlite:///runs.db."
                raise InputError(_without_password(f"--tracking-uri {uri}: {_first_line(error)} {fix}")) from None

    @contextmanager
    def running(self, manifest: Manifest) -> Iterator[None]:
        thread = threading.Thread(target=self._serve, args=[manifest], daemon=True)
        thread.start()
        patience: float | None = _PATIENCE_WHEN_INTERRUPTED
        try:
            yield
            patience = None
        finally:
            self._closing.set()
            self._has_news.set()
            thread.join(patience)
            if not self.is_complete:
                self._say("MLflow lacks some results. They are safe in the folder; the same command sends them.")

    def send(self, rows: Sequence[Row], candidates: Sequence[Candidate], key: str | None) -> None:
        """Queues the trial `key` of one method, or all its trials."""
        if key:
            self._has_news.set()
        with self._lock:
            for row in rows:
                if row.key and key in (None, row.key):
                    self._pending[row_identity(row)] = partial(self._sync_row, row)
            for candidate in candidates:
                if key in (None, candidate.key):
                    name = (candidate.setting, candidate.method, candidate.trial)
                    self._pending[name] = partial(self._sync_candidate, candidate, candidates)

    def send_overview(self, manifest: Manifest, leaderboard: Leaderboard) -> None:
        """Queues the study's run and the methods' summaries. The trials must have been queued before."""
        with self._lock:
            for row in manifest.earlier:
                self._pending[row_identity(row)] = partial(self._mark_earlier, row)
            self._pending["overview"] = partial(self._sync_overview, manifest, leaderboard)

    def spare_own_store(self) -> None:
        """The output folder's store is known to hold all that is queued."""
        if self._uri is None and not self._has_news.is_set():
            self._is_spared = True

    @property
    def is_complete(self) -> bool:
        return self._is_spared or not self._pending

    @property
    def has_warned(self) -> bool:
        return bool(self._warnings)

    def _warn_once(self, text: str) -> None:
        if text not in self._warnings:
            self._warnings.add(text)
            self._say(_without_password(text))

    def _sync_overview(self, manifest: Manifest, leaderboard: Leaderboard, store: "MlflowStore") -> None:
        study = self._folder, manifest, leaderboard
        sync_ranking(store, list(summaries(*study)), study_run(*study))
        store.save_view(VIEW, ranking_view(manifest, leaderboard.metric.column))

    def _mark_earlier(self, row: Row, store: "MlflowStore") -> None:
        store.mark_earlier(row_identity(row))

    def _sync_row(self, row: Row, store: "MlflowStore") -> None:
        if record := self._folder.record(row.key):
            store.sync(ranked_run(row, record))

    def _sync_candidate(self, candidate: Candidate, search: Sequence[Candidate], store: "MlflowStore") -> None:
        if record := self._folder.record(candidate.key):
            parent = search_run(search)
            run = candidate_run(candidate, record, parent)
            store.sync(replace(parent, started=run.started, ended=run.ended))
            store.sync(run)

    def _serve(self, manifest: Manifest) -> None:
        self._has_news.wait(_START_BY_SECONDS)
        if self._is_spared:
            return
        from cil_bench.tracking.mlflow_store import MlflowStore

        connect = cache(lambda: MlflowStore(self._uri, self._folder.path, manifest.name, manifest.id, self._warn_once))
        was_failing = False
        while True:
            is_last_try = self._closing.is_set()
            error = self._drain(connect, connect.cache_clear)
            if error and not was_failing:
                self._say(_without_password(f"MLflow cannot be written, and will catch up: {_first_line(error)}"))
            if is_last_try:
                return
            was_failing = error is not None
            self._closing.wait(_RETRY_SECONDS if error else _GATHER_SECONDS)

    def _drain(self, connect: Callable[[], "MlflowStore"], disconnect: Callable[[], None]) -> Exception | None:
        """Sends what is queued. A run that the store rejects does not hold up the others."""
        error = None
        try:
            store = connect()
            with self._lock:
                names = list(self._pending)
            for name in names:
                action = self._pending[name]
                try:
                    action(store)
                except Exception as rejection:
                    error = rejection
                    # Connecting anew shows whether the store is gone, and which of the last writes arrived.
                    disconnect()
                    store = connect()
                    continue
                with self._lock:
                    if self._pending[name] is action:
                        del self._pending[name]
        except Exception as absence:
            error = absence
        return error


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300].rstrip(".") + "."


def _without_password(text: str) -> str:
    return re.sub(r"(://[^/:@\s]*):[^@\s]*@", r"\1:…@", text)
