"""Intervals over seeds, and paired comparisons of methods that share them."""

import numpy as np
from numpy.typing import ArrayLike

# Student's distribution and its inverse. scipy.stats wraps them, and takes a second to import.
from scipy.special import stdtr, stdtrit

LEVEL = 0.05


def half_width(deviation: ArrayLike, seeds: ArrayLike) -> np.ndarray:
    """Of Student's 95% interval for a mean. NaN for fewer than two seeds."""
    seeds = np.asarray(seeds, dtype=float)
    return stdtrit(seeds - 1, 1 - LEVEL / 2) * np.asarray(deviation) / np.sqrt(seeds.clip(min=1))


def paired_tests(differences: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For (pairs, seeds) with NaN where a seed is not shared: the seeds, mean, half-width and two-sided p-value.

    Differences without any spread say nothing about chance, so they get a p-value of 1.
    """
    seeds = np.isfinite(differences).sum(1)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.nansum(differences, 1) / seeds
        deviation = np.sqrt(np.nansum((differences - mean[:, None]) ** 2, 1) / (seeds - 1))
        p_values = 2 * stdtr(seeds - 1, -np.abs(mean) / deviation * np.sqrt(seeds))
    interval = half_width(deviation, seeds)
    return seeds, mean, interval, np.where(_can_test(seeds, interval), p_values, 1.0)


def _can_test(seeds: np.ndarray, interval: np.ndarray) -> np.ndarray:
    return (seeds > 1) & (interval > 1e-11)


def holm(p_values: np.ndarray) -> np.ndarray:
    order = p_values.argsort()
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


def against_leader(p_values: np.ndarray) -> np.ndarray:
    """Corrects the two-sided p-values of a leader against each rival that it is ahead of.

    Any of the k methods might have led, so each gets a one-sided test at 1/k of the level. No more is needed, because
    a winner must pass against all its rivals. A method that is not the best then wins in at most 5% of studies.
    """
    return (p_values / 2 * (len(p_values) + 1)).clip(max=1)


def compare(scores: np.ndarray) -> dict[str, np.ndarray]:
    """Every pair of rows of (methods, seeds), starting with those of the first row."""
    first, second = np.triu_indices(len(scores), 1)
    seeds, difference, interval, p_values = paired_tests(scores[first] - scores[second])
    return {
        "first": first,
        "second": second,
        "seeds": seeds,
        "difference": difference,
        "difference_ci95": interval,
        "is_tested": _can_test(seeds, interval),
        "p": p_values,
        "p_holm": holm(p_values),
    }
