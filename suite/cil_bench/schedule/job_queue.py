"""Decides which job runs next."""

from collections import Counter
from typing import NamedTuple

from cil_bench.worker.jobs import Job

# A trial fails once its worker has died this often without finishing a task.
MAX_WORKER_DEATHS = 3


class _Priority(NamedTuple):
    """Orders the jobs. Searches go first, because other jobs wait for them; then the most costly job does."""

    is_search: bool
    cost: float


class JobQueue:
    """Gives out the longest jobs first, and holds back those whose first task another job is training.

    Args:
        stored_first_tasks: The keys of the first tasks that are stored, or `None` if first tasks are not shared.

    Attributes:
        waiting: The jobs that have not been given out, by their trials' keys.
        running: The jobs that have been given out, likewise.
    """

    def __init__(self, stored_first_tasks: set[str] | None) -> None:
        self.waiting: dict[str, Job] = {}
        self.running: dict[str, Job] = {}
        self._released_first_tasks = stored_first_tasks
        self._priorities: dict[str, _Priority] = {}
        self._worker_deaths: Counter[str] = Counter()

    @property
    def is_empty(self) -> bool:
        return not self.waiting and not self.running

    def has(self, key: str) -> bool:
        """Says whether the trial with this key has a job that waits or runs."""
        return key in self.waiting or key in self.running

    def add(self, job: Job, cost: float) -> None:
        """Queues the job, unless its trial already has one."""
        key = job.trial.key
        if not self.has(key):
            self.waiting[key] = job
            self._priorities[key] = _Priority(is_search=job.trial.scored_on == "validation", cost=cost)

    def take(self) -> Job | None:
        """Gives out the next job, or `None` if none can start now."""
        in_training = self._first_tasks_in_training()
        ready = [key for key, job in self.waiting.items() if job.trial.first_task_key not in in_training]
        if not ready:
            return None
        chosen = max(ready, key=lambda key: self._priorities[key])
        self.running[chosen] = self.waiting.pop(chosen)
        return self.running[chosen]

    def release_first_task(self, job: Job) -> None:
        """Stops holding back the jobs that have the same first task as this one."""
        if self._released_first_tasks is not None:
            self._released_first_tasks.add(job.trial.first_task_key)

    def close(self, job: Job) -> None:
        """Forgets a job that has ended."""
        del self.running[job.trial.key]

    def retry(self, job: Job) -> bool:
        """Puts back a job whose worker died, and returns true. If that keeps happening, it returns false."""
        self._worker_deaths[job.trial.key] += 1
        if self._worker_deaths[job.trial.key] >= MAX_WORKER_DEATHS:
            return False
        self.put_back(job)
        return True

    def put_back(self, job: Job) -> None:
        """Lets a job that was given out wait again."""
        self.waiting[job.trial.key] = self.running.pop(job.trial.key)

    def forget_worker_deaths(self, job: Job) -> None:
        """Starts the count anew, since a job that finishes a task is not what kills its workers."""
        self._worker_deaths.pop(job.trial.key, None)

    def _first_tasks_in_training(self) -> set[str]:
        if self._released_first_tasks is None:
            return set()
        return {job.trial.first_task_key for job in self.running.values()} - self._released_first_tasks
