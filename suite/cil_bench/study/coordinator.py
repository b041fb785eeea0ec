"""The driver's side of a run: hands out jobs, stores what comes back, and lets searches act on it."""

import time
from collections import defaultdict

from cil_bench.spec.trial import Trial
from cil_bench.study.agenda import MAX_LOSSES, Agenda
from cil_bench.study.entrant import Entrant
from cil_bench.study.folder import Record
from cil_bench.study.jobs import FIRST_TASKS, Event, Failure, Job, trial_folder
from cil_bench.study.progress import Progress
from cil_bench.study.publisher import Publisher
from cil_bench.study.storage import Storage

_PAUSE_PER_SECOND_PUBLISHING = 50


class Coordinator:
    def __init__(
        self, entrants: list[Entrant], publisher: Publisher, storage: Storage, progress: Progress, share: bool
    ) -> None:
        self.entrants, self.progress = entrants, progress
        self._publisher, self._folder, self._storage = publisher, publisher.folder, storage
        self.agenda = Agenda({name.removesuffix(".pt") for name in storage.names(FIRST_TASKS)} if share else None)
        self._interested: dict[str, dict[Entrant, None]] = defaultdict(dict)
        self._records: dict[str, Record] = {}
        self._next_publication = 0.0
        for entrant in entrants:
            self._advance(entrant)
        self._publish()

    def take(self) -> Job | None:
        job = self.agenda.take()
        if job:
            self._records[job.trial.key] = self._folder.record(job.trial.key) or Record(trial=job.trial)
            self.progress.start(job, self._title(job.trial))
        return job

    def report(self, job: Job, event: Event) -> None:
        record = self._records[job.trial.key]
        if event.first_task_stored or event.steps:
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
        for entrant in list(self._interested[job.trial.key]):
            if entrant.search and not entrant.trials:
                entrant.search.learn(record)
                self._advance(entrant)
        if time.monotonic() >= self._next_publication:
            self._publish()

    def lose(self, job: Job, reason: str) -> None:
        """The job's worker died. Another continues from its last checkpoint."""
        if self.agenda.retry(job):
            self.progress.interrupt(job, reason)
            return
        cause = f"its worker died {MAX_LOSSES} times in a row, perhaps for lack of memory: {reason}"
        self.report(job, Event(failure=Failure(cause=cause)))
        self.close(job)

    def prune_searches(self) -> None:
        """Deletes the checkpoints that only finished searches needed. Their scores stay in the records."""
        searches = [entrant.search for entrant in self.entrants if entrant.search]
        if not all(search.winner for search in searches):
            return
        ranked = {trial.first_task_key for entrant in self.entrants for trial in entrant.trials}
        for trial in (attempt.trial for search in searches for attempt in search.attempts):
            self._storage.delete_folder(trial_folder(trial.key))
            if trial.first_task_key not in ranked:
                self._storage.delete(f"{FIRST_TASKS}/{trial.first_task_key}.pt")

    def _advance(self, entrant: Entrant) -> None:
        if entrant.search:
            for job in entrant.search.advance():
                self._queue(entrant, job)
        if entrant.settle():
            for trial in entrant.trials:
                record = self._folder.record(trial.key)
                if not record or not record.is_finished:
                    self._queue(entrant, Job(trial=trial, tasks=len(trial.tasks)))
        self._publisher.track(entrant)
        self.progress.count(entrant, self.agenda)

    def _queue(self, entrant: Entrant, job: Job) -> None:
        is_new = not self._interested[job.trial.key]
        self._interested[job.trial.key][entrant] = None
        record = self._folder.record(job.trial.key) if is_new else None
        if record and record.failure:
            # It is being tried again, so it is no longer shown as failed.
            self._folder.save_record(Record(trial=job.trial, steps=record.steps))
        self.agenda.add(job, entrant.cost(job.trial))

    def _store(self, record: Record) -> None:
        self._folder.save_record(record)
        self._records[record.trial.key] = record
        for entrant in self._interested[record.trial.key]:
            self._publisher.track(entrant, record.trial.key)

    def _publish(self) -> None:
        started = time.monotonic()
        self._publisher.write_files(self.entrants)
        self._next_publication = started + _PAUSE_PER_SECOND_PUBLISHING * (time.monotonic() - started)

    def _title(self, trial: Trial) -> str:
        entrant = next(iter(self._interested[trial.key]))
        several_settings = self.entrants[0].setting is not self.entrants[-1].setting
        name = f"{entrant.setting.name}, " * several_settings + entrant.method.label
        if trial.scored_on == "test":
            return f"{name}, seed {trial.seed}"
        return f"{name}, search trial {next(c.trial for c in entrant.candidates() if c.key == trial.key)}"
