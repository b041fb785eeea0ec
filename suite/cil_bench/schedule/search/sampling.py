"""Proposes candidates. Each depends only on the seed, its position, and the scores of earlier ones."""

import random
from collections.abc import Sequence

from cil_bench.base.hashing import derive_seed, digest
from cil_bench.spec.schema import Search
from cil_bench.spec.search.grid import grid_points, is_exhaustive, rounded, value_at
from cil_bench.spec.search.space import Choice, Space
from cil_bench.spec.values import Values
from cil_bench.store.records import Candidate

OPTUNA_RANDOM_START = 4

Answers = dict[str, Values]
"""Optuna's, by the question. Its versions answer differently, so a study asks each question only once."""


def needed_history(space: Space, search: Search, position: int) -> int:
    """How many of the first candidates must have ended before this one can be proposed."""
    if search.algorithm != "optuna" or is_exhaustive(space, search) or position < OPTUNA_RANDOM_START:
        return 0
    return max(0, position - search.parallel + 1)


def propose(
    space: Space, search: Search, earlier: Sequence[Values], scores: Sequence[float], answers: Answers | None = None
) -> Values:
    """The candidate after `earlier`. `scores` belong to the first `needed_history` of them."""
    if is_exhaustive(space, search):
        return grid_points(space, search.trials)[len(earlier)]
    seed = derive_seed(search.seed, "search", len(earlier))
    draws = random.Random(seed)
    answers = {} if answers is None else answers
    params = None
    if scores:
        question = _question(space, search, earlier, scores)
        params = answers[question] = answers.get(question) or _ask_optuna(space, earlier, scores, seed)
    while params is None or params in earlier:
        params = {key: value_at(domain, draws.random()) for key, domain in space.items()}
    return params


def proposals_behind(recorded: Sequence[Candidate], space: Space, search: Search) -> Answers:
    """Optuna's answers, from a search whose folder did not keep them. None unless it was this very search."""
    params = [candidate.params for candidate in recorded]
    if search.algorithm != "optuna" or is_exhaustive(space, search) or not all(_is_in(p, space) for p in params):
        return {}
    is_drawn = [propose(space, search, params[:n], []) == params[n] for n in range(min(len(params), search.trials))]
    if not all(is_drawn[:OPTUNA_RANDOM_START]) or all(is_drawn):
        return {}
    scores = [(c.validation_score or 0.0) if c.status == "finished" else 0.0 for c in recorded]
    asked = {n: scores[: needed_history(space, search, n)] for n in range(len(params))}
    return {_question(space, search, params[:n], known): params[n] for n, known in asked.items() if known}


def _is_in(params: Values, space: Space) -> bool:
    choices = {key: domain.values for key, domain in space.items() if isinstance(domain, Choice)}
    return params.keys() == space.keys() and all(params[key] in values for key, values in choices.items())


def _question(space: Space, search: Search, earlier: Sequence[Values], scores: Sequence[float]) -> str:
    return digest({key: vars(domain) for key, domain in space.items()}, search.seed, earlier, scores)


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
