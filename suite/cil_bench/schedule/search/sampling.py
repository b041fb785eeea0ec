"""Proposes candidates. Each depends only on the seed, its position, and the scores of earlier ones."""

import random
from collections.abc import Sequence
from typing import Any

from cil_bench.base.hashing import derive_seed, digest
from cil_bench.spec.schema import Search
from cil_bench.spec.search.grid import grid_points, is_exhaustive, rounded, value_at
from cil_bench.spec.search.space import Choice, Range, Space
from cil_bench.spec.values import Values
from cil_bench.store.records import Candidate

OPTUNA_RANDOM_START = 4

# Optuna's proposals are kept by a digest of what it was asked. Its versions answer differently, so a study asks once.
Answers = dict[str, Values]


def needed_history(space: Space, search: Search, position: int) -> int:
    """Returns how many of the first candidates must have ended before the one at `position` can be proposed."""
    if search.algorithm != "optuna" or is_exhaustive(space, search) or position < OPTUNA_RANDOM_START:
        return 0
    return max(0, position - search.parallel + 1)


def sampler_score(status: str, score: float | None) -> float:
    """Returns a candidate's score as the sampler sees it: one that did not finish counts as the worst possible."""
    if status != "finished" or score is None:
        return 0.0
    return score


def propose(
    space: Space, search: Search, earlier: Sequence[Values], scores: Sequence[float], answers: Answers | None = None
) -> Values:
    """Returns the candidate that follows `earlier`. `scores` belong to the first `needed_history` of them."""
    if is_exhaustive(space, search):
        return grid_points(space, search.trials)[len(earlier)]
    seed = derive_seed(search.seed, "search", len(earlier))
    draws = random.Random(seed)
    answers = {} if answers is None else answers
    params = None
    if scores:
        question = _question(space, search, earlier, scores)
        if not answers.get(question):
            answers[question] = _ask_optuna(space, earlier, scores, seed)
        params = answers[question]
    # A random draw serves where Optuna is not asked, and where it repeats an earlier candidate.
    while params is None or params in earlier:
        params = {key: value_at(domain, draws.random()) for key, domain in space.items()}
    return params


def proposals_behind(recorded: Sequence[Candidate], space: Space, search: Search) -> Answers:
    """Works out Optuna's answers from a search's recorded candidates, for a folder that did not keep them.

    The result is empty unless the candidates came from this very search.
    """
    if search.algorithm != "optuna" or is_exhaustive(space, search):
        return {}
    params = [candidate.params for candidate in recorded]
    if not all(_is_in(values, space) for values in params):
        return {}
    # This very search begins with known random draws, and then departs from them.
    positions = range(min(len(params), search.trials))
    is_random_draw = [propose(space, search, params[:position], []) == params[position] for position in positions]
    if not all(is_random_draw[:OPTUNA_RANDOM_START]) or all(is_random_draw):
        return {}
    scores = [sampler_score(candidate.status, candidate.validation_score) for candidate in recorded]
    answers = {}
    for position, answer in enumerate(params):
        known_scores = scores[: needed_history(space, search, position)]
        if known_scores:
            answers[_question(space, search, params[:position], known_scores)] = answer
    return answers


def _is_in(params: Values, space: Space) -> bool:
    """Says whether the values have the space's keys, and lie among its choices."""
    choices = {key: domain.values for key, domain in space.items() if isinstance(domain, Choice)}
    return params.keys() == space.keys() and all(params[key] in values for key, values in choices.items())


def _question(space: Space, search: Search, earlier: Sequence[Values], scores: Sequence[float]) -> str:
    """Returns a digest of all that Optuna's next proposal depends on."""
    return digest({key: vars(domain) for key, domain in space.items()}, search.seed, earlier, scores)


def _ask_optuna(space: Space, earlier: Sequence[Values], scores: Sequence[float], seed: int) -> Values:
    """Tells a new Optuna study the scored candidates, and returns the one that its TPE sampler proposes next."""
    import optuna
    from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    distributions: dict[str, BaseDistribution] = {}
    for key, domain in space.items():
        if isinstance(domain, Choice):
            # Optuna chooses a position, because it cannot hold lists or mappings as choices.
            distributions[key] = CategoricalDistribution(range(len(domain.values)))
        elif domain.whole:
            distributions[key] = IntDistribution(int(domain.low), int(domain.high))
        else:
            distributions[key] = FloatDistribution(domain.low, domain.high, log=domain.log)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=1))
    for params, score in zip(earlier, scores, strict=False):
        told = {key: _for_optuna(domain, params[key]) for key, domain in space.items()}
        study.add_trial(optuna.trial.create_trial(params=told, distributions=distributions, value=score))
    asked = study.ask(distributions).params
    return {key: _from_optuna(domain, asked[key]) for key, domain in space.items()}


def _for_optuna(domain: Choice | Range, value: Any) -> Any:
    return domain.values.index(value) if isinstance(domain, Choice) else value


def _from_optuna(domain: Choice | Range, value: Any) -> Any:
    if isinstance(domain, Choice):
        return domain.values[value]
    return value if domain.whole else rounded(domain, value)
