"""Lists the trials that a study still needs, as far as that can be known before its searches have ended."""

from dataclasses import dataclass
from typing import NamedTuple

from cil_bench.schedule.method_trials import MethodTrials
from cil_bench.schedule.prefix_cache import PrefixCache
from cil_bench.schedule.search.halving import rungs
from cil_bench.schedule.search.method_search import MethodSearch
from cil_bench.spec.trial import Trial
from cil_bench.store.folder import OutputFolder
from cil_bench.store.storage import Storage
from cil_bench.store.stored_trials import StoredTrials


@dataclass(frozen=True)
class ExpectedTrial:
    """A trial that has yet to run. `chances` says how likely each task is to run, which is 0 if it is stored."""

    trial: Trial
    chances: list[float]
    # An adopted trial only scores what the search's winner has trained.
    is_adopted: bool = False
    # A provisional trial stands for one that the search has yet to propose.
    is_provisional: bool = False


class RemainingWork(NamedTuple):
    """Each method's expected trials, and the keys of the shared first tasks that they need not train."""

    trials: dict[MethodTrials, list[ExpectedTrial]]
    stored_first_tasks: set[str]


def remaining_work(methods: list[MethodTrials], folder: OutputFolder, storage: Storage) -> RemainingWork:
    """Returns what the folder lacks of these methods' trials."""
    prefixes = PrefixCache(StoredTrials(folder, methods[0].setting.resolver.catalogue), storage)
    trials = {method: _expected_trials(method, folder, prefixes) for method in methods}
    return RemainingWork(trials, prefixes.stored_first_tasks())


def _expected_trials(method: MethodTrials, folder: OutputFolder, prefixes: PrefixCache) -> list[ExpectedTrial]:
    def chances(trial: Trial, search: MethodSearch | None = None) -> list[float]:
        record = folder.record(trial.key)
        done = len(record.steps) if record else 0
        if done < len(trial.tasks):
            done = max(done, prefixes.tasks_stored(trial))
        tasks = len(trial.tasks)
        return [0.0 if task < done else _chance_to_reach(task, tasks, search) for task in range(tasks)]

    if not method.chosen_seeds:
        return []
    expected = []
    if search := method.search:
        search.advance()
        if search.failure:
            return []
        for attempt in search.attempts:
            if attempt.status == "pending":
                expected.append(ExpectedTrial(attempt.trial, chances(attempt.trial, search)))
        if not search.has_ended:
            # The trials that have yet to be proposed are taken to be like the earlier ones.
            for number in range(len(search.attempts), search.size):
                trial = search.attempts[number % len(search.attempts)].trial
                every_task = [_chance_to_reach(task, len(trial.tasks), search) for task in range(len(trial.tasks))]
                expected.append(ExpectedTrial(trial, every_task, is_provisional=True))
    for trial in method.chosen(method.likely_trials()):
        expected.append(ExpectedTrial(trial, chances(trial), is_adopted=method.will_adopt(trial)))
    return [entry for entry in expected if any(entry.chances)]


def _chance_to_reach(task: int, tasks: int, search: MethodSearch | None) -> float:
    """Under ASHA, a search's first trial always goes on, and of the others one in `reduction` passes each rung."""
    if not search or not search.settings.asha:
        return 1.0
    rungs_passed = sum(rung <= task for rung in rungs(search.settings.asha, tasks))
    survivors = 1 + (search.size - 1) / search.settings.asha.reduction**rungs_passed
    return survivors / search.size
