"""The trials that a method still needs, as far as that can be known before its search has ended."""

from collections.abc import Iterator
from dataclasses import dataclass

from cil_bench.schedule.method_trials import MethodTrials
from cil_bench.schedule.prefix_cache import PrefixCache
from cil_bench.schedule.search.halving import rungs
from cil_bench.schedule.search.method_search import MethodSearch
from cil_bench.spec.trial import Trial
from cil_bench.store.folder import OutputFolder


@dataclass(frozen=True)
class Expected:
    trial: Trial
    chances: list[float]
    """For each task, how likely it is to be run. It is 0 for one that is stored, and lower under ASHA."""
    is_adopted: bool = False
    """It only scores what the search's winner has trained."""
    is_provisional: bool = False
    """Another trial like it will run in its place."""


def expected_trials(method: MethodTrials, folder: OutputFolder, prefixes: PrefixCache) -> list[Expected]:
    def open_tasks(trial: Trial) -> list[float]:
        record = folder.record(trial.key)
        done = len(record.steps) if record else 0
        done = done if done == len(trial.tasks) else max(done, prefixes.tasks_stored(trial))
        return [float(task >= done) for task in range(len(trial.tasks))]

    expected = []
    search = method.search
    if search:
        search.advance()
        if search.failure:
            return []
        for trial, is_provisional in _candidates(search):
            chances = zip(open_tasks(trial), _survival(search, len(trial.tasks)), strict=True)
            expected.append(Expected(trial, [a * b for a, b in chances], is_provisional=is_provisional))
    for trial in method.likely_trials():
        expected.append(Expected(trial, open_tasks(trial), method.will_adopt(trial)))
    return [entry for entry in expected if any(entry.chances)]


def _candidates(search: MethodSearch) -> Iterator[tuple[Trial, bool]]:
    """Those that Optuna has yet to propose are taken to be like the earlier ones."""
    yield from ((attempt.trial, False) for attempt in search.attempts if attempt.status == "pending")
    for number in range(len(search.attempts), search.size) if not search.has_ended else ():
        yield search.attempts[number % len(search.attempts)].trial, True


def _survival(search: MethodSearch, tasks: int) -> list[float]:
    """The first candidate always goes on, and of the others one in `reduction` at each rung."""
    asha = search.settings.asha
    passed = [sum(rung <= task for rung in rungs(asha, tasks)) for task in range(tasks)]
    return [(1 + (search.size - 1) / (asha.reduction if asha else 1) ** count) / search.size for count in passed]
