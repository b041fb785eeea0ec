"""The driver's side of a run: hands out jobs, stores what comes back, and lets searches act on it."""

import time
from collections import defaultdict
from collections.abc import Callable

from cil_bench.schedule.job_queue import MAX_LOSSES, Agenda
from cil_bench.schedule.method_trials import MethodTrials
from cil_bench.schedule.prefix_cache import Forerunners
from cil_bench.schedule.progress import Progress
from cil_bench.schedule.search.method_search import Attempt
from cil_bench.spec.trial import Trial
from cil_bench.store.checkpoint_names import FIRST_TASKS, trial_folder
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Candidate, Failure, Record, Row
from cil_bench.store.storage import Storage
from cil_bench.store.stored_trials import StoredTrials
from cil_bench.worker.jobs import Event, Job

_PAUSE_PER_SECOND_PUBLISHING = 50


class Coordinator:
    def __init__(
        self,
        methods: list[MethodTrials],
        folder: OutputFolder,
        storage: Storage,
        progress: Progress,
        share: bool,
        on_record: Callable[[list[Row], list[Candidate], str | None], None],
        on_progress: Callable[[list[Row], list[Candidate]], object],
        keeps_tasks: bool = True,
    ) -> None:
        """`on_record` hears of one method's trial by its key, or of all its trials; `on_progress`, of the study."""
        self.methods = methods
        self.progress = progress
        self._folder = folder
        self._storage = storage
        self._keeps_tasks = keeps_tasks
        self._on_record = on_record
        self._on_progress = on_progress
        self.agenda = Agenda({name.removesuffix(".pt") for name in storage.names(FIRST_TASKS)} if share else None)
        self._interested: dict[str, dict[MethodTrials, None]] = defaultdict(dict)
        self._records: dict[str, Record] = {}
        self._pruned: set[str] = set()
        self._next_publication = 0.0
        catalogue = methods[0].setting.resolver.catalogue
        self._forerunners = Forerunners(StoredTrials(folder, catalogue), storage)
        for method in methods:
            self._advance(method)
        self._publish()

    def take(self) -> Job | None:
        job = self.agenda.take()
        if job:
            self._records[job.trial.key] = self._folder.record(job.trial.key) or Record(trial=job.trial)
            self.progress.start(job, self._title(job.trial), next(iter(self._interested[job.trial.key])))
        return job

    def report(self, job: Job, event: Event) -> None:
        record = self._records[job.trial.key]
        # Trials that wait for this one's first task can help with its features instead.
        if event.first_task_stored or event.steps or event.features_due:
            self.agenda.first_task_stored(job)
        if event.failure:
            self._store(Record(trial=job.trial, steps=record.steps, failure=event.failure))
            return
        if event.steps and len(event.steps) > len(record.steps):
            self.agenda.forgive(job)
            self._store(Record(trial=job.trial, steps=event.steps))
        self.progress.update(job, event)

    def close(self, job: Job) -> None:
        """The job ran to its end, or to a failure that it has reported."""
        record = self._records.pop(job.trial.key)
        self.agenda.close(job)
        self.progress.end(job, record)
        for method in list(self._interested[job.trial.key]):
            if method.search and not method.trials:
                method.search.learn(record)
                self._advance(method)
                self._prune_losers(method)
        if time.monotonic() >= self._next_publication:
            self._publish()

    def lose(self, job: Job, reason: str) -> None:
        """The job's worker died. Another continues from its last checkpoint."""
        if self.agenda.retry(job):
            self.progress.interrupt(job, f"its worker died ({reason})")
            return
        cause = f"its worker died {MAX_LOSSES} times in a row, perhaps for lack of memory: {reason}"
        self.report(job, Event(failure=Failure(cause=cause)))
        self.close(job)

    def put_back(self, job: Job, reason: str | None = None) -> None:
        """The job has stopped without fault, to go on with other resources."""
        self.agenda.put_back(job)
        self.progress.interrupt(job, reason)

    def rows(self) -> list[Row]:
        return [row for method in self.methods for row in method.rows()]

    def candidates(self) -> list[Candidate]:
        return [candidate for method in self.methods for candidate in method.candidates()]

    def prune_searches(self) -> None:
        """Deletes the checkpoints that only finished searches needed. Their scores stay in the records."""
        if not all(method.search.winner for method in self.methods if method.search):
            return
        ranked = {trial.first_task_key for method in self.methods for trial in method.trials}
        for method in self.methods:
            for attempt in method.search.attempts if method.search else []:
                self._prune(method, attempt)
                if attempt.trial.first_task_key not in ranked:
                    self._storage.delete(f"{FIRST_TASKS}/{attempt.trial.first_task_key}.pt")

    def _prune_losers(self, method: MethodTrials) -> None:
        """At once, since they hold a checkpoint for every task."""
        if not method.search or not method.searches_a_ranked_stream:
            return
        for attempt in method.search.attempts:
            key = attempt.trial.key
            rivals = () if key in self._pruned else {method, *self._interested[key]}
            if rivals and all(not other.search or other.search.has_lost(key) for other in rivals):
                self._prune(method, attempt)
                self._pruned.add(key)

    def _prune(self, method: MethodTrials, attempt: Attempt) -> None:
        """Its last checkpoint stays if an appended task would go on from there."""
        folder = trial_folder(attempt.trial.key)
        if not (self._keeps_tasks and method.search_may_continue and attempt.status in ("finished", "stopped")):
            self._storage.delete_folder(folder)
            return
        for name in [name for name in self._storage.names(folder) if name.startswith("task-")][:-1]:
            self._storage.delete(f"{folder}/{name}")

    def _advance(self, method: MethodTrials) -> None:
        if method.search:
            for job in method.search.advance():
                self._queue(method, job.model_copy(update={"keeps_every_task": method.searches_a_ranked_stream}))
        if method.settle():
            for trial in method.trials:
                record = self._folder.record(trial.key)
                if not record or not record.is_finished:
                    self._queue(method, Job(trial=trial, tasks=len(trial.tasks), keeps_trained_tasks=self._keeps_tasks))
        self._on_record(method.rows(), method.candidates(), None)
        self.progress.count(method, self.agenda)

    def _queue(self, method: MethodTrials, job: Job) -> None:
        is_new = not self._interested[job.trial.key]
        self._interested[job.trial.key][method] = None
        record = self._folder.record(job.trial.key) if is_new else None
        if record and record.failure:
            # It is being tried again, so it is no longer shown as failed.
            self._folder.save_record(Record(trial=job.trial, steps=record.steps))
        forerunners = self._forerunners.of(job.trial)
        if is_new:
            self.progress.expect(job.trial, max([len(record.steps) if record else 0, *forerunners.values()]))
        self.agenda.add(job.model_copy(update={"forerunners": forerunners}), method.cost(job.trial))

    def _store(self, record: Record) -> None:
        self._folder.save_record(record)
        self._records[record.trial.key] = record
        for method in self._interested[record.trial.key]:
            self._on_record(method.rows(), method.candidates(), record.trial.key)

    def _publish(self) -> None:
        started = time.monotonic()
        self._on_progress(self.rows(), self.candidates())
        self._next_publication = started + _PAUSE_PER_SECOND_PUBLISHING * (time.monotonic() - started)

    def _title(self, trial: Trial) -> str:
        method = next(iter(self._interested[trial.key]))
        several_settings = self.methods[0].setting is not self.methods[-1].setting
        name = f"{method.setting.name}, " * several_settings + method.label
        if trial.scored_on == "test":
            return f"{name}, seed {trial.seed}"
        return f"{name}, search trial {next(c.trial for c in method.candidates() if c.key == trial.key)}"
