"""Computes intervals over seeds, and paired t-tests of methods that share seeds."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

# These are Student's distribution and its inverse. scipy.stats wraps them, and takes a second to import.
from scipy.special import stdtr, stdtrit

# What is shown of the seeds' scatter. The first two end the names of the ranking's columns that hold it.
Spread = Literal["std", "ci95", "none"]

SIGNIFICANCE_LEVEL = 0.05
# An interval narrower than this comes from rounding alone.
_NO_SPREAD = 1e-11


class PairedTests(NamedTuple):
    """The outcome of paired t-tests. Each field has one value for each pair of methods.

    Attributes:
        seeds: How many seeds the pair shares.
        difference: The mean difference over those seeds.
        interval: The half-width of that mean's 95% interval.
        p_value: The two-sided p-value, without any correction.
    """

    seeds: np.ndarray
    difference: np.ndarray
    interval: np.ndarray
    p_value: np.ndarray


def half_width(deviation: ArrayLike, seeds: ArrayLike) -> np.ndarray:
    """Returns the half-width of Student's 95% interval for a mean, or NaN for fewer than two seeds."""
    seeds = np.asarray(seeds, dtype=float)
    quantile = stdtrit(seeds - 1, 1 - SIGNIFICANCE_LEVEL / 2)
    return quantile * np.asarray(deviation) / np.sqrt(seeds.clip(min=1))


def paired_tests(differences: np.ndarray) -> PairedTests:
    """Tests whether each row of `differences` (pairs, seeds) has a mean of zero. A seed that is not shared is NaN.

    Differences without any spread say nothing about chance, so they get a p-value of 1.
    """
    seeds = np.isfinite(differences).sum(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.nansum(differences, axis=1) / seeds
        squares = np.nansum((differences - mean[:, None]) ** 2, axis=1)
        deviation = np.sqrt(squares / (seeds - 1))
        t_statistic = np.abs(mean) / deviation * np.sqrt(seeds)
        p_values = 2 * stdtr(seeds - 1, -t_statistic)
    interval = half_width(deviation, seeds)
    return PairedTests(seeds, mean, interval, np.where(_can_test(seeds, interval), p_values, 1.0))


def _can_test(seeds: np.ndarray, interval: np.ndarray) -> np.ndarray:
    return (seeds > 1) & (interval > _NO_SPREAD)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Corrects p-values for their number by Holm's method, and returns them in the same order."""
    order = p_values.argsort()
    tests_left = np.arange(len(order), 0, -1)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(p_values[order] * tests_left)
    return corrected.clip(max=1)


def compare(scores: np.ndarray) -> dict[str, np.ndarray]:
    """Tests every pair of rows of `scores` (methods, seeds), starting with the pairs of the first row.

    It returns the numeric columns of pairs.csv, and under `first` and `second` the indices of each pair's rows.
    """
    first, second = np.triu_indices(len(scores), 1)
    tests = paired_tests(scores[first] - scores[second])
    return {
        "first": first,
        "second": second,
        "seeds": tests.seeds,
        "difference": tests.difference,
        "difference_ci95": tests.interval,
        "is_tested": _can_test(tests.seeds, tests.interval),
        "p": tests.p_value,
        "p_holm": holm(tests.p_value),
    }
