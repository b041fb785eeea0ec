"""Decides which job runs next."""

from cil_bench.worker.jobs import Job

MAX_LOSSES = 3


class Agenda:
    """Gives out the longest jobs first, and holds back those whose first task another job is training."""

    def __init__(self, stored_first_tasks: set[str] | None) -> None:
        """`None` means that first tasks are not shared."""
        self.waiting: dict[str, Job] = {}
        self.running: dict[str, Job] = {}
        self._stored = stored_first_tasks
        self._priority: dict[str, tuple[bool, float]] = {}
        self._losses: dict[str, int] = {}

    @property
    def is_empty(self) -> bool:
        return not self.waiting and not self.running

    def add(self, job: Job, cost: float) -> None:
        key = job.trial.key
        if key not in self.running and key not in self.waiting:
            self.waiting[key] = job
            # Searches go first, because other jobs wait for them.
            self._priority[key] = (job.trial.scored_on == "validation", cost)

    def take(self) -> Job | None:
        busy: set[str] = set()
        if self._stored is not None:
            busy = {job.trial.first_task_key for job in self.running.values()} - self._stored
        ready = (key for key, job in self.waiting.items() if job.trial.first_task_key not in busy)
        key = max(ready, key=self._priority.__getitem__, default=None)
        if key is None:
            return None
        self.running[key] = self.waiting.pop(key)
        return self.running[key]

    def first_task_stored(self, job: Job) -> None:
        if self._stored is not None:
            self._stored.add(job.trial.first_task_key)

    def close(self, job: Job) -> None:
        del self.running[job.trial.key]

    def retry(self, job: Job) -> bool:
        """Puts back a job whose worker died, unless that keeps happening."""
        key = job.trial.key
        self._losses[key] = self._losses.get(key, 0) + 1
        if self._losses[key] >= MAX_LOSSES:
            return False
        self.put_back(job)
        return True

    def put_back(self, job: Job) -> None:
        self.waiting[job.trial.key] = self.running.pop(job.trial.key)

    def forgive(self, job: Job) -> None:
        """A job that finishes a task is not what kills its workers."""
        self._losses.pop(job.trial.key, None)
