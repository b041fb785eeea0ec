"""Proposes candidates. Each depends only on the seed, its position, and the scores of earlier ones."""

import itertools
import math
import random
from collections.abc import Sequence

from cil_bench.identity import derive_seed
from cil_bench.spec.schema import Search, Values
from cil_bench.spec.space import Choice, Range, Space

OPTUNA_RANDOM_START = 4


def candidate_count(space: Space, search: Search) -> int:
    """The budget, unless the space has fewer points."""
    return len(_grid(space, search.trials)) if _is_exhaustive(space, search) else search.trials


def needed_history(space: Space, search: Search, position: int) -> int:
    """How many of the first candidates must have ended before this one can be proposed."""
    if search.algorithm != "optuna" or _is_exhaustive(space, search) or position < OPTUNA_RANDOM_START:
        return 0
    return max(0, position - search.parallel + 1)


def propose(space: Space, search: Search, earlier: Sequence[Values], scores: Sequence[float]) -> Values:
    """The candidate after `earlier`. `scores` belong to the first `needed_history` of them."""
    if _is_exhaustive(space, search):
        return _grid(space, search.trials)[len(earlier)]
    seed = derive_seed(search.seed, "search", len(earlier))
    draws = random.Random(seed)
    params = _ask_optuna(space, earlier, scores, seed) if scores else None
    while params is None or params in earlier:
        params = {key: _at(domain, draws.random()) for key, domain in space.items()}
    return params


def grid_problem(space: Space, budget: int) -> str | None:
    smallest = math.prod(len(domain.values) if isinstance(domain, Choice) else 2 for domain in space.values())
    if smallest > budget:
        return f"this grid needs {smallest} trials, over the budget of {budget}. Raise search.trials, or shrink it."
    return None


def _size(domain: Choice | Range) -> float:
    if isinstance(domain, Choice):
        return len(domain.values)
    return domain.high - domain.low + 1 if domain.whole else math.inf


def _is_exhaustive(space: Space, search: Search) -> bool:
    return search.algorithm == "grid" or math.prod(map(_size, space.values())) <= search.trials


def _grid(space: Space, budget: int) -> list[Values]:
    """Ranges get as many evenly spaced points as the budget allows."""

    def sizes(points: int) -> list[int]:
        return [int(_size(d) if isinstance(d, Choice) else min(points, _size(d))) for d in space.values()]

    points = 2
    while sizes(points + 1) != sizes(points) and math.prod(sizes(points + 1)) <= budget:
        points += 1
    axes = [
        domain.values if isinstance(domain, Choice) else [_at(domain, n / max(size - 1, 1)) for n in range(size)]
        for domain, size in zip(space.values(), sizes(points), strict=True)
    ]
    return [dict(zip(space, values, strict=True)) for values in itertools.product(*axes)]


def _at(domain: Choice | Range, share: float) -> object:
    """The value that lies `share` of the way through a domain."""
    if isinstance(domain, Choice):
        return domain.values[int(share * len(domain.values))]
    if domain.whole:
        return int(min(domain.low + share * _size(domain), domain.high))
    low, high = domain.low, domain.high
    return _rounded(domain, low * (high / low) ** share if domain.log else low + share * (high - low))


def _rounded(domain: Range, value: float) -> float:
    """To six digits, which is readable in a spec and the same on every platform."""
    return min(max(float(f"{value:.6g}"), domain.low), domain.high)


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
        key: d.values[asked[key]] if isinstance(d, Choice) else asked[key] if d.whole else _rounded(d, asked[key])
        for key, d in space.items()
    }
