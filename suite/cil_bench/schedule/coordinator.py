"""Hands out a study's jobs, stores what comes back, and lets the searches act on it. This runs on the driver."""

import time
from collections import defaultdict
from collections.abc import Callable

from cil_bench.schedule.job_queue import MAX_WORKER_DEATHS, JobQueue
from cil_bench.schedule.method_trials import MethodTrials
from cil_bench.schedule.prefix_cache import PrefixCache
from cil_bench.schedule.progress import Progress
from cil_bench.schedule.search.cleanup import SearchCleanup
from cil_bench.spec.trial import Trial
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Candidate, Failure, Record, Row
from cil_bench.store.storage import Storage
from cil_bench.store.stored_trials import StoredTrials
from cil_bench.worker.jobs import Event, Job

# Waiting this many times as long as the tables took to write keeps their cost near 2%.
_PAUSE_PER_SECOND_PUBLISHING = 50


class Coordinator:
    """Decides what an executor runs. That calls `take`, then `report` for each event, then `close`.

    Args:
        on_record: It gets one method's rows and candidates, and the key of the trial whose record has just been stored.
            The key is `None` when any of that method's trials may have changed.
        on_progress: It gets the rows and candidates of the whole study, now and then.
        keeps_tasks: Whether checkpoints of earlier tasks stay on the disk. It is false under `--keep last`.
    """

    def __init__(
        self,
        methods: list[MethodTrials],
        folder: OutputFolder,
        storage: Storage,
        progress: Progress,
        shares_first_tasks: bool,
        on_record: Callable[[list[Row], list[Candidate], str | None], None],
        on_progress: Callable[[list[Row], list[Candidate]], object],
        keeps_tasks: bool = True,
    ) -> None:
        self.methods = methods
        self.progress = progress
        self._folder = folder
        self._keeps_tasks = keeps_tasks
        self._on_record = on_record
        self._on_progress = on_progress
        catalogue = methods[0].setting.resolver.catalogue
        self._prefixes = PrefixCache(StoredTrials(folder, catalogue), storage, shares_first_tasks)
        self.queue = JobQueue(self._prefixes.stored_first_tasks() if shares_first_tasks else None)
        self._cleanup = SearchCleanup(storage, keeps_tasks)
        # Both are by a trial's key. Several methods can come to the very same trial, which then runs once.
        self._methods_of: dict[str, list[MethodTrials]] = defaultdict(list)
        self._running_records: dict[str, Record] = {}
        self._next_publication = 0.0
        for method in methods:
            self._queue_next_jobs(method)
        self._publish()

    def take(self) -> Job | None:
        """Returns the job that should run next, or `None` if none can start now."""
        job = self.queue.take()
        if not job:
            return None
        trial = job.trial
        self._running_records[trial.key] = self._folder.record(trial.key) or Record(trial=trial)
        self.progress.start(job, self._title(trial), self._methods_of[trial.key][0])
        # They are looked up only now, so that they include what this run has stored while the job waited.
        return job.model_copy(update={"prefixes": self._prefixes.prefixes_of(trial)})

    def report(self, job: Job, event: Event) -> None:
        """Stores what is new in a running job's event, and shows its progress."""
        record = self._running_records[job.trial.key]
        # While features are extracted, the trials that wait for this one's first task can help with them instead.
        if event.first_task_stored or event.results or event.features_due:
            self.queue.release_first_task(job)
        if event.failure:
            self._store(Record(trial=job.trial, steps=record.steps, failure=event.failure))
            return
        if event.results and len(event.results) > len(record.steps):
            self.queue.forget_worker_deaths(job)
            self._store(Record(trial=job.trial, steps=event.results))
        self.progress.update(job, event)

    def close(self, job: Job) -> None:
        """Ends a job that ran to its end, or to a failure that it has reported. A search may queue more for it."""
        record = self._running_records.pop(job.trial.key)
        self.queue.close(job)
        self.progress.end(job, record)
        for method in list(self._methods_of[job.trial.key]):
            if method.search and not method.trials:
                method.search.learn(record)
                self._queue_next_jobs(method)
                self._cleanup.clear_losers(method, self._methods_of)
        if time.monotonic() >= self._next_publication:
            self._publish()

    def lose(self, job: Job, reason: str) -> None:
        """Queues a job again whose worker died, or fails it if that keeps happening."""
        if self.queue.retry(job):
            self.progress.interrupt(job, f"its worker died ({reason})")
            return
        cause = f"its worker died {MAX_WORKER_DEATHS} times in a row, perhaps for lack of memory: {reason}"
        self.report(job, Event(failure=Failure(cause=cause)))
        self.close(job)

    def put_back(self, job: Job, reason: str | None = None) -> None:
        """Queues a job again that has stopped without fault, to go on with other resources."""
        self.queue.put_back(job)
        self.progress.interrupt(job, reason)

    def rows(self) -> list[Row]:
        """Returns a row for each method and seed of the study."""
        return [row for method in self.methods for row in method.rows()]

    def candidates(self) -> list[Candidate]:
        """Returns the candidates of all searches, as far as they have been proposed."""
        return [candidate for method in self.methods for candidate in method.candidates()]

    def clear_finished_searches(self) -> None:
        """Deletes the checkpoints that only the searches needed, if all of them have a winner."""
        self._cleanup.clear_finished(self.methods)

    def _queue_next_jobs(self, method: MethodTrials) -> None:
        """Queues what the method's search waits for, or its unfinished seeds once their settings are known."""
        if method.search:
            for job in method.search.advance():
                self._enqueue(method, job.model_copy(update={"keeps_every_task": method.searches_a_ranked_stream}))
        if method.settle():
            for trial in method.trials:
                record = self._folder.record(trial.key)
                if not record or not record.is_finished:
                    job = Job(trial=trial, tasks=len(trial.tasks), keeps_trained_tasks=self._keeps_tasks)
                    self._enqueue(method, job)
        self._on_record(method.rows(), method.candidates(), None)
        self.progress.count(method, self.queue)

    def _enqueue(self, method: MethodTrials, job: Job) -> None:
        methods = self._methods_of[job.trial.key]
        if not methods:
            self._note_new_trial(job.trial)
        if method not in methods:
            methods.append(method)
        self.queue.add(job, method.cost(job.trial))

    def _note_new_trial(self, trial: Trial) -> None:
        """Clears a failure of an earlier run, as the trial is tried again, and tells the display what is stored."""
        record = self._folder.record(trial.key)
        if record and record.failure:
            self._folder.save_record(Record(trial=trial, steps=record.steps))
        own_tasks = len(record.steps) if record else 0
        self.progress.expect(trial, max(own_tasks, self._prefixes.tasks_stored(trial)))

    def _store(self, record: Record) -> None:
        key = record.trial.key
        self._folder.save_record(record)
        self._running_records[key] = record
        self._prefixes.add(record)
        for method in self._methods_of[key]:
            self._on_record(method.rows(), method.candidates(), key)

    def _publish(self) -> None:
        started = time.monotonic()
        self._on_progress(self.rows(), self.candidates())
        seconds = time.monotonic() - started
        self._next_publication = started + _PAUSE_PER_SECOND_PUBLISHING * seconds

    def _title(self, trial: Trial) -> str:
        """Returns the trial's name in the progress display, such as "lwf, seed 0"."""
        method = self._methods_of[trial.key][0]
        has_several_settings = self.methods[0].setting is not self.methods[-1].setting
        name = f"{method.setting.name}, {method.label}" if has_several_settings else method.label
        if trial.scored_on == "test":
            return f"{name}, seed {trial.seed}"
        number = next(candidate.trial for candidate in method.candidates() if candidate.key == trial.key)
        return f"{name}, search trial {number}"
