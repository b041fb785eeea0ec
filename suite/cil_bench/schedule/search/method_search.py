"""One method's search. Its state is a function of the stored records, so it resumes like any trial."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from cil_bench.base.errors import InputError
from cil_bench.evaluation.metrics import summarise
from cil_bench.schedule.search.halving import continues, rungs
from cil_bench.schedule.search.sampling import Answers, needed_history, propose
from cil_bench.spec.schema import Search
from cil_bench.spec.search.grid import candidate_count
from cil_bench.spec.search.space import Space
from cil_bench.spec.trial import Trial
from cil_bench.spec.values import Values
from cil_bench.store.records import Failure, Record
from cil_bench.worker.jobs import Job


@dataclass
class Attempt:
    params: Values
    trial: Trial
    scores: list[float] = field(default_factory=list)
    """The search's metric on validation images, after each task."""
    failure: Failure | None = None
    status: Literal["pending", "finished", "stopped", "diverged", "failed"] = "pending"
    tasks: int = 0
    """How many tasks count. The record may know more, if another search took the same trial further."""

    @property
    def score(self) -> float | None:
        return self.scores[self.tasks - 1] if self.tasks and self.status in ("finished", "stopped") else None


class MethodSearch:
    def __init__(
        self,
        space: Space,
        settings: Search,
        make_trial: Callable[[Values], Trial],
        stored: Callable[[str], Record | None],
        answers: Answers | None = None,
    ) -> None:
        self.space = space
        self.settings = settings
        self._make_trial = make_trial
        self._stored = stored
        self._answers = answers
        self.size = candidate_count(space, settings)
        self.attempts: list[Attempt] = []
        self._refusal: str | None = None

    @property
    def has_ended(self) -> bool:
        is_full = len(self.attempts) == self.size or self._obstacle is not None
        return is_full and all(attempt.status != "pending" for attempt in self.attempts)

    @property
    def winner(self) -> Attempt | None:
        return self._best() if self.has_ended and not self._obstacle else None

    @property
    def failure(self) -> str | None:
        if not self.has_ended or self.winner:
            return None
        return self._obstacle or "every search trial diverged or was stopped. Narrow the search space."

    @property
    def _obstacle(self) -> str | None:
        """Divergence is a candidate's own fault. Any other failure would make the choice depend on luck."""
        for number, attempt in enumerate(self.attempts, 1):
            if attempt.status == "failed" and attempt.failure:
                return f"search trial {number} failed: {attempt.failure.cause}"
        return self._refusal

    def has_lost(self, key: str) -> bool:
        """Whether that trial is out, however the others end."""
        best = self._best()
        same = [attempt for attempt in self.attempts if attempt.trial.key == key]
        return all(attempt is not best and attempt.status not in ("pending", "failed") for attempt in same)

    def _best(self) -> Attempt | None:
        """Of equals, `max` keeps the earlier."""
        finished = [attempt for attempt in self.attempts if attempt.status == "finished"]
        return max(finished, key=lambda attempt: attempt.score or 0.0, default=None)

    def learn(self, record: Record) -> None:
        for attempt in self.attempts:
            if attempt.trial.key == record.trial.key:
                self._update(attempt, record)

    def advance(self) -> list[Job]:
        """Decides whatever the known scores allow, and returns the jobs that the search is waiting for."""
        jobs = self._judge()
        while self._propose():
            jobs = self._judge()
        return jobs

    def _update(self, attempt: Attempt, record: Record) -> None:
        steps = [step.tasks for step in record.steps]
        # Rounded, so that equal accuracies tie however their sums were ordered.
        scores = [summarise(steps[: count + 1])[self.settings.metric] for count in range(len(steps))]
        attempt.scores = [round(score or 0.0, 12) for score in scores]
        attempt.failure = record.failure

    def _propose(self) -> bool:
        before = len(self.attempts)
        while len(self.attempts) < self.size and not self._obstacle:
            history = self.attempts[: needed_history(self.space, self.settings, len(self.attempts))]
            if len(history) > before or any(attempt.status == "pending" for attempt in history):
                break
            # The sampler sees a candidate that did not finish as the worst possible.
            scores = [(attempt.score or 0.0) if attempt.status == "finished" else 0.0 for attempt in history]
            earlier = [attempt.params for attempt in self.attempts]
            params = propose(self.space, self.settings, earlier, scores, self._answers)
            try:
                attempt = Attempt(params, self._make_trial(params))
            except InputError as error:
                self._refusal = f"search trial {len(self.attempts) + 1} cannot work: {error}"
                break
            if record := self._stored(attempt.trial.key):
                self._update(attempt, record)
                # A failure of an earlier run may have been the machine's, so it is tried again.
                attempt.failure = record.failure if record.failure and record.failure.diverged else None
            self.attempts.append(attempt)
        return len(self.attempts) > before

    def _judge(self) -> list[Job]:
        jobs: list[Job] = []
        asha = self.settings.asha
        at_rung: dict[int, list[float]] = {}
        # The lowest rung whose score is still awaited from an earlier candidate. No verdict is given from there on.
        awaited = float("inf")
        for attempt in self.attempts:
            attempt.status = "pending"
            for rung in rungs(asha, len(attempt.trial.tasks)):
                if len(attempt.scores) < rung:
                    if attempt.failure:
                        attempt.status = "diverged" if attempt.failure.diverged else "failed"
                    else:
                        jobs.append(Job(trial=attempt.trial, tasks=rung))
                        awaited = min(awaited, rung)
                    break
                attempt.tasks, score = rung, attempt.scores[rung - 1]
                if asha is None or rung == len(attempt.trial.tasks):
                    attempt.status = "finished"
                    break
                if rung >= awaited:
                    break
                earlier = at_rung.setdefault(rung, [])
                goes_on = continues(score, earlier, asha.reduction)
                earlier.append(score)
                if not goes_on:
                    attempt.status = "stopped"
                    break
        return jobs
