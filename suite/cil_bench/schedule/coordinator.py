"""Hands out a study's jobs, stores what comes back, and lets the searches act on it. This runs on the driver."""

import time
from collections import defaultdict
from collections.abc import Callable

from cil_bench.schedule.job_queue import MAX_WORKER_DEATHS, JobQueue
from cil_bench.schedule.method_trials import MethodTrials
from cil_bench.schedule.metric_jobs import MetricJobs
from cil_bench.schedule.prefix_cache import PrefixCache
from cil_bench.schedule.progress import Progress
from cil_bench.schedule.search.cleanup import SearchCleanup
from cil_bench.spec.trial import Trial
from cil_bench.store.checkpoint_names import first_task_checkpoint, trial_folder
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
        self._storage = storage
        self._keeps_tasks = keeps_tasks
        self._on_record = on_record
        self._on_progress = on_progress
        catalogue = methods[0].setting.resolver.catalogue
        self._prefixes = PrefixCache(StoredTrials(folder, catalogue), storage, shares_first_tasks)
        self.queue = JobQueue(self._prefixes.stored_first_tasks() if shares_first_tasks else None)
        self._cleanup = SearchCleanup(storage, keeps_tasks)
        self._metric_jobs = MetricJobs(catalogue.metric_descriptions.values(), storage, progress.say)
        # These are the keys of the trials that are trained anew, and of the trials and first tasks cleared for that.
        self._anew: set[str] = set()
        self._cleared: set[str] = set()
        # Both are by a trial's key. Several methods can come to the very same trial, which then runs once.
        self._methods_of: dict[str, list[MethodTrials]] = defaultdict(list)
        self._running_records: dict[str, Record] = {}
        self._next_publication = 0.0
        for method in methods:
            self._queue_next_jobs(method)
        self._metric_jobs.tell_of_lost_checkpoints()
        self._publish()

    def take(self) -> Job | None:
        """Returns the job that should run next, or `None` if none can start now."""
        job = self.queue.take()
        if not job:
            return None
        trial = job.trial
        if trial.key in self._anew:
            self._clear(trial)
        self._running_records[trial.key] = self._folder.record(trial.key) or Record(trial=trial)
        self.progress.start(job, self._title(trial), self._methods_of[trial.key][0])
        # They are looked up only now, so that they include what this run has stored while the job waited.
        prefixes = self._prefixes.prefixes_of(trial)
        if trial.key in self._anew:
            prefixes = [prefix for prefix in prefixes if prefix.tasks == 0]
        return job.model_copy(update={"prefixes": prefixes})

    def report(self, job: Job, event: Event) -> None:
        """Stores what is new in a running job's event, and shows its progress."""
        record = self._running_records[job.trial.key]
        # While features are extracted, the trials that wait for this one's first task can help with them instead.
        if event.first_task_stored or event.results or event.features_due:
            self.queue.release_first_task(job)
        if event.failure and job.lacking_metrics:
            # The trial itself is finished, and stays so.
            problem = f"its metrics could not be measured: {event.failure.cause}\n{event.failure.frames}"
            self.progress.say(f"{self._title(job.trial)}: {problem}".rstrip())
            return
        if event.failure:
            self._store(Record(trial=job.trial, steps=record.steps, failure=event.failure, attempt=record.attempt))
            return
        if event.metrics:
            self._store(self._metric_jobs.with_measured(record, event.metrics))
        if event.results and len(event.results) > len(record.steps):
            self.queue.forget_worker_deaths(job)
            self._store(Record(trial=job.trial, steps=event.results, attempt=record.attempt))
        self.progress.update(job, event)

    def close(self, job: Job) -> None:
        """Ends a job that ran to its end, or to a failure that it has reported. A search may queue more for it."""
        record = self._running_records.pop(job.trial.key)
        self.queue.close(job)
        self.progress.end(job, record)
        if record.is_finished and job.trial.scored_on == "test":
            self._metric_jobs.tell_of_errors(record, self._title(job.trial))
            # Tasks that it trained earlier, or took over from another trial, may lack a metric.
            self._queue_metrics(self._methods_of[job.trial.key][0], job.trial, record, retries_errors=False)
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
            # A search that is not chosen advances too, since that finds the winner among its stored trials.
            jobs = method.search.advance()
            for job in jobs if method.chosen_seeds else []:
                self._enqueue(method, job.model_copy(update={"keeps_every_task": method.searches_a_ranked_stream}))
        if method.settle():
            for trial in method.chosen(method.trials):
                self._queue_seed(method, trial)
        self._on_record(method.rows(), method.candidates(), None)
        if method.chosen_seeds:
            self.progress.count(method, self.queue)

    def _queue_seed(self, method: MethodTrials, trial: Trial) -> None:
        """Queues a ranked trial's training, or if that is finished, the measuring of the metrics that it lacks."""
        record = self._folder.record(trial.key)
        is_due_anew = method.trains_again and trial.key not in self._cleared
        if is_due_anew:
            self._anew.add(trial.key)
        if record and record.is_finished and not is_due_anew:
            self._queue_metrics(method, trial, record, retries_errors=True)
        else:
            self._enqueue(method, Job(trial=trial, tasks=len(trial.tasks), keeps_trained_tasks=self._keeps_tasks))

    def _queue_metrics(self, method: MethodTrials, trial: Trial, record: Record, retries_errors: bool) -> None:
        if job := self._metric_jobs.job_for(trial, record, retries_errors):
            self._enqueue(method, job)

    def _clear(self, trial: Trial) -> None:
        """Discards what is stored of a trial, once. This waits until it starts, so Ctrl-C spares those still queued."""
        if trial.key in self._cleared:
            return
        if record := self._folder.record(trial.key):
            self._folder.keep_replaced(record)
            self._store(Record(trial=trial, attempt=record.attempt + 1))
        self._storage.delete_folder(trial_folder(trial.key))
        if trial.first_task_key not in self._cleared:
            self._storage.delete(first_task_checkpoint(trial.first_task_key))
        self._cleared |= {trial.key, trial.first_task_key}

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
            self._folder.save_record(Record(trial=trial, steps=record.steps, attempt=record.attempt))
        if trial.key in self._anew:
            return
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
