"""Proposes candidates. Each depends only on the seed, its position, and the scores of earlier ones."""

import random
from collections.abc import Sequence

from cil_bench.identity import derive_seed
from cil_bench.spec.grid import grid_points, is_exhaustive, rounded, value_at
from cil_bench.spec.schema import Search
from cil_bench.spec.space import Choice, Space
from cil_bench.spec.values import Values

OPTUNA_RANDOM_START = 4


def needed_history(space: Space, search: Search, position: int) -> int:
    """How many of the first candidates must have ended before this one can be proposed."""
    if search.algorithm != "optuna" or is_exhaustive(space, search) or position < OPTUNA_RANDOM_START:
        return 0
    return max(0, position - search.parallel + 1)


def propose(space: Space, search: Search, earlier: Sequence[Values], scores: Sequence[float]) -> Values:
    """The candidate after `earlier`. `scores` belong to the first `needed_history` of them."""
    if is_exhaustive(space, search):
        return grid_points(space, search.trials)[len(earlier)]
    seed = derive_seed(search.seed, "search", len(earlier))
    draws = random.Random(seed)
    params = _ask_optuna(space, earlier, scores, seed) if scores else None
    while params is None or params in earlier:
        params = {key: value_at(domain, draws.random()) for key, domain in space.items()}
    return params


def _ask_optuna(space: Space, earlier: Sequence[Values], scores: Sequence[float], seed: int) -> Values:
    import optuna
    from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    distributions: dict[str, BaseDistribution] = {}
    for key, domain in space.items():
        if isinstance(domain, Choice):
            # By position, because Optuna cannot hold lists or mappings as choices.
            distributions[key] = CategoricalDistribution(range(len(domain.values)))
        elif domain.whole:
            distributions[key] = IntDistribution(int(domain.low), int(domain.high))
        else:
            distributions[key] = FloatDistribution(domain.low, domain.high, log=domain.log)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=1))
    for params, score in zip(earlier, scores, strict=False):
        told = {key: d.values.index(params[key]) if isinstance(d, Choice) else params[key] for key, d in space.items()}
        study.add_trial(optuna.trial.create_trial(params=told, distributions=distributions, value=score))
    asked = study.ask(distributions).params
    return {
        key: d.values[asked[key]] if isinstance(d, Choice) else asked[key] if d.whole else rounded(d, asked[key])
        for key, d in space.items()
    }
