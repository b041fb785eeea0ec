"""Which checkpoints the prefix cache offers a trial. Nothing is trained here."""

from types import SimpleNamespace

import pytest

from cil_bench.schedule.prefix_cache import PrefixCache
from cil_bench.store.checkpoint_names import first_task_checkpoint, task_checkpoint


def cache_of(*trials, shares_first_tasks=False):
    """Returns a cache in whose storage each of these trials has finished."""
    records = {trial.key: SimpleNamespace(trial=trial, steps=trial.tasks) for trial in trials}
    storage = SimpleNamespace(names=lambda folder: list(records))
    return PrefixCache(SimpleNamespace(record=records.get), storage, shares_first_tasks)


def offered(cache, trial):
    return [(prefix.checkpoint, prefix.is_from_search) for prefix in cache.prefixes_of(trial)]


@pytest.fixture
def trial(study):
    return study.trials()[0]


def test_the_longest_prefix_comes_first_and_the_first_tasks_epochs_last(trial):
    shorter = trial.changed(tasks=trial.tasks[:2])
    cache = cache_of(shorter, trial, trial.changed(seed=1), shares_first_tasks=True)
    assert [prefix.checkpoint for prefix in cache.prefixes_of(trial)] == [
        task_checkpoint(shorter.key, 2),
        task_checkpoint(shorter.key, 1),
        first_task_checkpoint(trial.first_task_key),
    ]
    assert cache.tasks_stored(trial) == 2


def test_equal_tasks_after_an_unequal_one_are_not_offered(trial):
    first, second, third = trial.tasks
    other = trial.changed(tasks=[first, second[::-1], third])
    assert offered(cache_of(other), trial) == [(task_checkpoint(other.key, 1), False)]


def test_a_search_trial_is_offered_nothing_that_has_met_test_images(trial):
    assert not offered(cache_of(trial), trial.as_candidate())


def test_a_ranked_trial_finds_its_search_trial_under_an_older_key(trial):
    cache = cache_of(trial.as_candidate().changed(stored_key="older"))
    assert offered(cache, trial) == [(task_checkpoint("older", number), True) for number in (3, 2, 1)]
    assert cache.tasks_stored(trial) == 0
