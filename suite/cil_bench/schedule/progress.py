"""Shows trials done, each running trial's task and epoch, and the time left."""

import threading
import time
from dataclasses import dataclass
from typing import Self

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


@dataclass
class _Running:
    title: str
    method: MethodTrials
    stage: str = ""
    task: int = 0
    reused_tasks: int = 0
    training_since: float | None = None
    extracting_since: tuple[float, int] | None = None
    """The time, and the images that were done by then."""


class Progress:
    """Redraws in a terminal. In a log it prints a line for each trial that ends, and its status now and then."""

    def __init__(self, console: Console, shares_first_tasks: bool) -> None:
        self.console = console
        self.shares_first_tasks = shares_first_tasks
        self.slots = 1
        """How many trials can run at once."""
        self._time_left = TimeLeft(shares_first_tasks)
        self._live = Live(
            self, console=console, transient=True, refresh_per_second=1, redirect_stdout=False, redirect_stderr=False
        )
        self._lock = threading.RLock()
        self._running: dict[str, _Running] = {}
        self._totals: dict[MethodTrials, int] = {}
        self._open: dict[MethodTrials, dict[str, Trial]] = {}
        self._unplanned: dict[MethodTrials, int] = {}
        self._stand_ins: dict[MethodTrials, list[Trial]] = {}
        """Trials like those that are not planned yet."""
        self._searches: dict[MethodTrials, SearchState] = {}
        self._logged = time.monotonic()

    def __enter__(self) -> Self:
        if self.console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.console.is_terminal:
            self._live.stop()

    def __rich__(self) -> Text:
        with self._lock:
            return Text("\n".join([self.summary(), *(f"  {line}" for line in self._running_lines())]))

    def say(self, message: str) -> None:
        self.console.print(message, soft_wrap=True)

    def count(self, method: MethodTrials, queue: JobQueue) -> None:
        """Takes note of which of a method's trials are still to come."""
        search = method.search
        seeds = len(method.setting.streams)
        attempts = search.attempts if search else []
        trials = [trial for trial in method.trials if queue.has(trial.key)]
        trials += [attempt.trial for attempt in attempts if attempt.status == "pending"]
        is_searching = bool(search and not search.has_ended)
        unproposed = search.size - len(attempts) if search and is_searching else 0
        seeds_to_train = (
            [trial for trial in method.likely_trials() if not method.will_adopt(trial)] if is_searching else []
        )
        with self._lock:
            self._totals[method] = seeds + (search.size if search else 0)
            self._open[method] = {trial.key: trial for trial in trials}
            self._unplanned[method] = unproposed + seeds * is_searching
            self._stand_ins[method] = [_unstarted(attempts[0].trial)] * unproposed + seeds_to_train if attempts else []
            if search:
                name = {"setting": method.setting.name, "method": method.label}
                keys = {t.seed: t.key for t in method.trials}
                self._searches[method] = SearchState(
                    **name, candidates=method.candidates(), keys=keys, failure=search.failure
                )

    def expect(self, trial: Trial, tasks_done: int) -> None:
        """So many of its tasks are stored."""
        with self._lock:
            self._time_left.reach(trial, tasks_done)

    def start(self, job: Job, title: str, method: MethodTrials) -> None:
        with self._lock:
            self._running[job.trial.key] = _Running(title, method)

    def activity(self) -> Activity:
        with self._lock:
            # Ray is given one job more than it has room for.
            started = sorted(self._running.items(), key=lambda pair: not pair[1].stage)
            stages = {
                key: job.stage or "starting" for n, (key, job) in enumerate(started) if job.stage or n < self.slots
            }
            return Activity(stages=stages, searches=list(self._searches.values()), seconds_left=self._seconds_left())

    def update(self, job: Job, event: Event) -> None:
        now = time.monotonic()
        with self._lock:
            running = self._running[job.trial.key]
            is_news = bool(event.features_due) and running.extracting_since is None
            running.stage = _extraction(running, event, now) if event.features_due else self._training(job, event, now)
        if not self.console.is_terminal and (is_news or now - self._logged >= _LOG_EVERY_SECONDS):
            self._logged = now
            self.say(" | ".join([self.summary(), *self._running_lines()]))

    def _training(self, job: Job, event: Event, now: float) -> str:
        trial = job.trial
        running = self._running[job.trial.key]
        tasks_done = event.task + (event.epoch / max(event.epochs, 1) if event.share_done is None else event.share_done)
        is_trained_here = not event.reused_tasks and not running.method.will_adopt(trial)
        if running.training_since and is_trained_here:
            self._time_left.advance(running.method, trial, tasks_done, now - running.training_since, running.task)
        else:
            self._time_left.reach(trial, tasks_done)
        if running.training_since or event.results is None:
            running.training_since = now
        running.task, running.reused_tasks = event.task, event.reused_tasks or running.reused_tasks
        epoch = f", epoch {event.epoch}/{event.epochs}" if event.epochs else ""
        return f"task {min(event.task + 1, len(trial.tasks))}/{len(trial.tasks)}{epoch}"

    def interrupt(self, job: Job, reason: str | None) -> None:
        with self._lock:
            title = self._running.pop(job.trial.key).title
        if reason:
            self.say(f"{title}: {reason}. Continuing from the last checkpoint.")

    def end(self, job: Job, record: Record) -> None:
        with self._lock:
            running = self._running.pop(job.trial.key)
            if not record.is_finished and not record.failure:
                return
            for trials in self._open.values():
                trials.pop(job.trial.key, None)
        if record.failure:
            outcome = f"failed: {record.failure.cause}"
        else:
            accuracy = summarise([step.tasks for step in record.steps])["final_acc"] or 0.0
            outcome = f"final {job.trial.scored_on} accuracy {as_ranked(accuracy)}"
        reuse = f", with {counted(running.reused_tasks, 'task')} from before" if running.reused_tasks else ""
        self.say(f"[{self._done()}/{sum(self._totals.values())}] {running.title}: {outcome}{reuse}")

    def summary(self) -> str:
        with self._lock:
            done = f"{self._done()}/{sum(self._totals.values())} trials done"
            return f"{done}, {_left(seconds)}" if (seconds := self._seconds_left()) else done

    def _seconds_left(self) -> float | None:
        planned = {key: (method, trial) for method, trials in self._open.items() for key, trial in trials.items()}
        to_train = [(method, trial) for method, trial in planned.values() if not method.will_adopt(trial)]
        stand_ins = [(method, trial) for method, trials in self._stand_ins.items() for trial in trials]
        return self._time_left.seconds(to_train + stand_ins, self.slots)

    def _done(self) -> int:
        return sum(self._totals.values()) - sum(map(len, self._open.values())) - sum(self._unplanned.values())

    def _running_lines(self) -> list[str]:
        return [f"{running.title}: {running.stage}" for running in self._running.values() if running.stage][:_MAX_LINES]


def _unstarted(trial: Trial) -> Trial:
    """The same work under another key."""
    return Trial.model_validate({name: getattr(trial, name) for name in Trial.model_fields} | {"engine": 0})


def _extraction(running: _Running, event: Event, now: float) -> str:
    """Its rate counts the images that other workers finish too."""
    done = event.features_done
    due = event.features_due
    since, before = running.extracting_since or (now, done)
    # A second pass may follow, over the mirror images.
    running.extracting_since = (since, before) if done < due else None
    stage = f"features of {done:,}/{due:,} images"
    return f"{stage}, {_left((due - done) * (now - since) / (done - before))}" if done > before else stage


def _left(seconds: float) -> str:
    return f"about {clock_time(seconds)} left"
