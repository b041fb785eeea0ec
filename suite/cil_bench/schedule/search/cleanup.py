"""Deletes the checkpoints of search trials that nothing needs any more. Their scores stay in the records."""

from collections.abc import Mapping, Sequence

from cil_bench.schedule.method_trials import MethodTrials
from cil_bench.schedule.search.method_search import Attempt
from cil_bench.store.checkpoint_names import first_task_checkpoint, trial_folder
from cil_bench.store.storage import Storage


class SearchCleanup:
    """Clears a study's storage as its searches go on. `keeps_tasks` is false under `--keep last`."""

    def __init__(self, storage: Storage, keeps_tasks: bool) -> None:
        self._storage = storage
        self._keeps_tasks = keeps_tasks
        self._cleared_losers: set[str] = set()

    def clear_losers(self, method: MethodTrials, methods_of: Mapping[str, Sequence[MethodTrials]]) -> None:
        """Clears the trials that can no longer win, if they hold a checkpoint for every task.

        Args:
            methods_of: By a trial's key, the methods that have asked for it. It must have lost in all their searches.
        """
        if not method.search or not method.searches_a_ranked_stream:
            return
        for attempt in method.search.attempts:
            key = attempt.trial.key
            if key in self._cleared_losers:
                continue
            searches = [other.search for other in [method, *methods_of.get(key, [])] if other.search]
            if all(search.has_lost(key) for search in searches):
                self._clear(method, attempt)
                self._cleared_losers.add(key)

    def clear_finished(self, methods: Sequence[MethodTrials]) -> None:
        """Clears every search trial, and the first tasks that no ranked trial has, once all searches have a winner."""
        if not all(method.search.winner for method in methods if method.search):
            return
        ranked_first_tasks = {trial.first_task_key for method in methods for trial in method.trials}
        for method in methods:
            if not method.search:
                continue
            for attempt in method.search.attempts:
                self._clear(method, attempt)
                if attempt.trial.first_task_key not in ranked_first_tasks:
                    self._storage.delete(first_task_checkpoint(attempt.trial.first_task_key))

    def _clear(self, method: MethodTrials, attempt: Attempt) -> None:
        """Deletes a search trial's checkpoints, except its last if an appended task would go on from there."""
        folder = trial_folder(attempt.trial.key)
        keeps_last = self._keeps_tasks and method.search_may_continue and attempt.status in ("finished", "stopped")
        if not keeps_last:
            self._storage.delete_folder(folder)
            return
        after_tasks = [name for name in self._storage.names(folder) if name.startswith("task-")]
        for name in after_tasks[:-1]:
            self._storage.delete(f"{folder}/{name}")
