"""Shows trials done, each running trial's task and epoch, and the time left."""

import threading
import time
from dataclasses import dataclass
from typing import NamedTuple, Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from cil_bench.base.wording import clock_time, counted
from cil_bench.evaluation.metrics import as_ranked, summarise
from cil_bench.schedule.job_queue import JobQueue
from cil_bench.schedule.method_trials import MethodTrials
from cil_bench.schedule.time_left import TimeLeft
from cil_bench.spec.trial import Trial
from cil_bench.store.activity import Activity, SearchState
from cil_bench.store.records import Record
from cil_bench.worker.jobs import Event, Job

_LOG_EVERY_SECONDS = 30
_MAX_LINES = 12


class _ExtractionStart(NamedTuple):
    time: float
    images_done: int


@dataclass
class _Running:
    """Holds what is shown of a running job. Its `stage` is empty until its first event."""

    title: str
    method: MethodTrials
    stage: str = ""
    task: int = 0
    reused_tasks: int = 0
    training_since: float | None = None
    extraction_start: _ExtractionStart | None = None


class _Workload(NamedTuple):
    """Counts one method's trials.

    Attributes:
        total: All of them, finished or not.
        unfinished: By their keys, those that are known and have not ended.
        unplanned: How many cannot be described yet, because they wait for the search.
        stand_ins: Trials that are like the unplanned ones, for the time left.
    """

    total: int
    unfinished: dict[str, Trial]
    unplanned: int
    stand_ins: list[Trial]


class Progress:
    """Redraws in a terminal. In a log it prints a line for each trial that ends, and its status now and then.

    Without `may_redraw` it treats a terminal as a log, which leaves the screen to a debugger.

    Attributes:
        slots: How many trials can run at once. The executor sets it.
    """

    def __init__(self, console: Console, shares_first_tasks: bool, may_redraw: bool = True) -> None:
        self.console = console
        self.shares_first_tasks = shares_first_tasks
        self.slots = 1
        self._redraws = may_redraw and console.is_terminal
        self._shown_frames: set[str] = set()
        self._time_left = TimeLeft(shares_first_tasks)
        self._live = Live(
            self, console=console, transient=True, refresh_per_second=1, redirect_stdout=False, redirect_stderr=False
        )
        # The display and the heartbeat read all this from threads of their own.
        self._lock = threading.RLock()
        self._running: dict[str, _Running] = {}
        self._workloads: dict[MethodTrials, _Workload] = {}
        self._searches: dict[MethodTrials, SearchState] = {}
        self._logged = time.monotonic()

    def __enter__(self) -> Self:
        if self._redraws:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._redraws:
            self._live.stop()

    def __rich__(self) -> Text:
        with self._lock:
            indented = [f"  {line}" for line in self._running_lines()]
            return Text("\n".join([self.summary(), *indented]))

    def say(self, message: str) -> None:
        """Prints a message above the display."""
        self.console.print(message, soft_wrap=True)

    def count(self, method: MethodTrials, queue: JobQueue) -> None:
        """Takes note of which of a method's trials are still to come."""
        workload = _workload_of(method, queue)
        with self._lock:
            self._workloads[method] = workload
            if method.search:
                self._searches[method] = SearchState(
                    setting=method.setting.name,
                    method=method.label,
                    candidates=method.candidates(),
                    keys={trial.seed: trial.key for trial in method.trials},
                    failure=method.search.failure,
                )

    def expect(self, trial: Trial, tasks_done: int) -> None:
        """Notes that so many of a queued trial's tasks are stored already."""
        with self._lock:
            self._time_left.reach(trial, tasks_done)

    def start(self, job: Job, title: str, method: MethodTrials) -> None:
        """Notes that a job has been given to a worker."""
        with self._lock:
            self._running[job.trial.key] = _Running(title, method)

    def activity(self) -> Activity:
        """Returns what `cil-bench status` shows of this run."""
        with self._lock:
            stages = {key: running.stage for key, running in self._running.items() if running.stage}
            # Ray is given one job more than it has room for, and that one is not starting yet.
            for key in self._running:
                if key not in stages and len(stages) < self.slots:
                    stages[key] = "starting"
            return Activity(stages=stages, searches=list(self._searches.values()), seconds_left=self._seconds_left())

    def update(self, job: Job, event: Event) -> None:
        """Shows a running job's newest event."""
        now = time.monotonic()
        with self._lock:
            running = self._running[job.trial.key]
            begins_extracting = event.features_due > 0 and running.extraction_start is None
            if job.lacking_metrics:
                running.stage = f"metrics after task {event.task}"
            elif event.features_due:
                running.stage = _extraction_stage(running, event, now)
            else:
                self._note_training(running, job.trial, event, now)
                running.stage = _training_stage(job.trial, event)
        is_due = now - self._logged >= _LOG_EVERY_SECONDS
        if not self._redraws and (begins_extracting or is_due):
            self._logged = now
            self.say(" | ".join([self.summary(), *self._running_lines()]))

    def _note_training(self, running: _Running, trial: Trial, event: Event, now: float) -> None:
        """Tells the estimate of the time left how far the trial has come, and how long that took."""
        share_done = event.share_done
        if share_done is None:
            share_done = event.epoch / max(event.epochs, 1)
        tasks_done = event.task + share_done
        is_trained_here = not event.reused_tasks and not running.method.will_adopt(trial)
        if running.training_since and is_trained_here:
            self._time_left.advance(running.method, trial, tasks_done, now - running.training_since, running.task)
        else:
            self._time_left.reach(trial, tasks_done)
        # Results that come before any epoch were restored from a checkpoint, so they do not start the clock.
        if running.training_since or event.results is None:
            running.training_since = now
        running.task = event.task
        if event.reused_tasks:
            running.reused_tasks = event.reused_tasks

    def interrupt(self, job: Job, reason: str | None) -> None:
        """Notes that a job has stopped and will go on later. A `reason` is printed."""
        with self._lock:
            title = self._running.pop(job.trial.key).title
        if reason:
            self.say(f"{title}: {reason}. Continuing from the last checkpoint.")

    def end(self, job: Job, record: Record) -> None:
        """Notes that a job has ended, and prints the outcome unless its trial only waits for the search's verdict."""
        with self._lock:
            running = self._running.pop(job.trial.key)
            if not record.is_finished and not record.failure:
                return
            for workload in self._workloads.values():
                workload.unfinished.pop(job.trial.key, None)
        if record.failure:
            outcome = f"failed: {record.failure.cause}"
        elif job.lacking_metrics:
            outcome = "its metrics were measured on its checkpoints"
        else:
            accuracy = summarise([result.tasks for result in record.steps])["final_acc"] or 0.0
            outcome = f"final {job.trial.scored_on} accuracy {as_ranked(accuracy)}"
        reuse = f", with {counted(running.reused_tasks, 'task')} from before" if running.reused_tasks else ""
        self.say(f"[{self._done_of_total()}] {running.title}: {outcome}{reuse}")
        # A bug fails every seed in the same place.
        if record.failure and record.failure.frames and record.failure.frames not in self._shown_frames:
            self._shown_frames.add(record.failure.frames)
            self.say(record.failure.frames)

    def summary(self) -> str:
        """Returns words such as "3/8 trials done, about 4:10 left"."""
        with self._lock:
            done = f"{self._done_of_total()} trials done"
            seconds = self._seconds_left()
            return f"{done}, {_left(seconds)}" if seconds else done

    def _seconds_left(self) -> float | None:
        # They go by key, since several methods can come to the same trial.
        planned: dict[str, tuple[MethodTrials, Trial]] = {}
        stand_ins = []
        for method, workload in self._workloads.items():
            planned |= {key: (method, trial) for key, trial in workload.unfinished.items()}
            stand_ins += [(method, trial) for trial in workload.stand_ins]
        to_train = [(method, trial) for method, trial in planned.values() if not method.will_adopt(trial)]
        return self._time_left.seconds(to_train + stand_ins, self.slots)

    def _done_of_total(self) -> str:
        total = sum(workload.total for workload in self._workloads.values())
        to_come = sum(len(workload.unfinished) + workload.unplanned for workload in self._workloads.values())
        return f"{total - to_come}/{total}"

    def _running_lines(self) -> list[str]:
        lines = [f"{running.title}: {running.stage}" for running in self._running.values() if running.stage]
        return lines[:_MAX_LINES]


def _workload_of(method: MethodTrials, queue: JobQueue) -> _Workload:
    seeds = len(method.chosen_seeds)
    unfinished = {trial.key: trial for trial in method.trials if queue.has(trial.key)}
    search = method.search
    if not search:
        return _Workload(total=seeds, unfinished=unfinished, unplanned=0, stand_ins=[])
    total = seeds + search.size
    if search.has_ended:
        return _Workload(total, unfinished, unplanned=0, stand_ins=[])

    unfinished |= {attempt.trial.key: attempt.trial for attempt in search.attempts if attempt.status == "pending"}
    unproposed = search.size - len(search.attempts)
    stand_ins = []
    if search.attempts:
        # It is the first candidate's work under another key, so that none of it counts as done.
        like_the_first = search.attempts[0].trial.changed(engine=0, stored_key=None)
        stand_ins = [like_the_first] * unproposed
        stand_ins += [trial for trial in method.chosen(method.likely_trials()) if not method.will_adopt(trial)]
    return _Workload(total, unfinished, unplanned=unproposed + seeds, stand_ins=stand_ins)


def _training_stage(trial: Trial, event: Event) -> str:
    """Returns words such as "task 2/5, epoch 3/10"."""
    tasks = len(trial.tasks)
    stage = f"task {min(event.task + 1, tasks)}/{tasks}"
    return f"{stage}, epoch {event.epoch}/{event.epochs}" if event.epochs else stage


def _extraction_stage(running: _Running, event: Event, now: float) -> str:
    """Returns how many images have their features, and the time left. The rate includes other workers' images."""
    done = event.features_done
    due = event.features_due
    start = running.extraction_start or _ExtractionStart(now, done)
    # A second pass may follow, over the mirror images, and is timed anew.
    running.extraction_start = start if done < due else None
    stage = f"features of {done:,}/{due:,} images"
    if done <= start.images_done:
        return stage
    seconds_left = (due - done) * (now - start.time) / (done - start.images_done)
    return f"{stage}, {_left(seconds_left)}"


def _left(seconds: float) -> str:
    return f"about {clock_time(seconds)} left"
