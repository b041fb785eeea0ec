"""Lists the trials that a method still needs, as far as that can be known before its search has ended."""

from dataclasses import dataclass

from cil_bench.schedule.method_trials import MethodTrials
from cil_bench.schedule.prefix_cache import PrefixCache
from cil_bench.schedule.search.halving import rungs
from cil_bench.schedule.search.method_search import MethodSearch
from cil_bench.spec.trial import Trial
from cil_bench.store.folder import OutputFolder


@dataclass(frozen=True)
class Expected:
    """Describes a trial that will probably run.

    Attributes:
        chances: For each task, how likely it is to be run. That is 0 for a stored task, and below 1 under ASHA.
        is_adopted: Whether it only scores what the search's winner has trained.
        is_provisional: Whether it stands in for a candidate that has yet to be proposed.
    """

    trial: Trial
    chances: list[float]
    is_adopted: bool = False
    is_provisional: bool = False


def expected_trials(method: MethodTrials, folder: OutputFolder, prefixes: PrefixCache) -> list[Expected]:
    """Returns the method's search trials and ranked trials that have tasks left. A failed search has none."""

    def expect(trial: Trial, chances: list[float], is_adopted: bool = False, is_provisional: bool = False) -> Expected:
        done = _tasks_done(trial, folder, prefixes)
        remaining = [0.0 if task < done else chance for task, chance in enumerate(chances)]
        return Expected(trial, remaining, is_adopted, is_provisional)

    expected = []
    if search := method.search:
        search.advance()
        if search.failure:
            return []
        for attempt in search.attempts:
            if attempt.status == "pending":
                expected.append(expect(attempt.trial, _chances_under_asha(search, attempt.trial)))
        for trial in _stand_ins(search):
            expected.append(expect(trial, _chances_under_asha(search, trial), is_provisional=True))
    for trial in method.likely_trials():
        certain = [1.0] * len(trial.tasks)
        expected.append(expect(trial, certain, is_adopted=method.will_adopt(trial)))
    return [entry for entry in expected if any(entry.chances)]


def _tasks_done(trial: Trial, folder: OutputFolder, prefixes: PrefixCache) -> int:
    """Returns how many of the trial's tasks are stored, by itself or by a trial that began as it does."""
    record = folder.record(trial.key)
    own = len(record.steps) if record else 0
    if own == len(trial.tasks):
        return own
    return max(own, prefixes.tasks_stored(trial))


def _stand_ins(search: MethodSearch) -> list[Trial]:
    """Returns one of the earlier candidates' trials for each that Optuna has yet to propose."""
    if search.has_ended:
        return []
    proposed = len(search.attempts)
    return [search.attempts[number % proposed].trial for number in range(proposed, search.size)]


def _chances_under_asha(search: MethodSearch, trial: Trial) -> list[float]:
    """Returns for each task the share of the candidates that reach it.

    The first candidate always goes on, and of the others one in `reduction` does at each rung.
    """
    asha = search.settings.asha
    reduction = asha.reduction if asha else 1
    tasks = len(trial.tasks)
    chances = []
    for task in range(tasks):
        rungs_passed = sum(rung <= task for rung in rungs(asha, tasks))
        survivors = 1 + (search.size - 1) / reduction**rungs_passed
        chances.append(survivors / search.size)
    return chances
