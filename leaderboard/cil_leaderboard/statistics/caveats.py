"""Gathers each line's caveats: the reasons why its figures may not mean what they seem to.

A caveat that every method of a contest has is said of the setting. Any other gives its methods a mark.
"""

import json
from collections import defaultdict

import pandas as pd

from cil_leaderboard.statistics.contests import CONTEST_COLUMNS


def caveats_of_each(results: pd.DataFrame) -> pd.Series:
    """Returns a list for each row of the results: its leaked images, the plan's warnings, and its parts' notes."""
    leaked_in_setting = results.leaked_images.fillna(0).groupby(results.setting).transform("max")
    as_json = results.cautions.astype(object).fillna("[]")
    found = []
    for leaked, cautions, notes in zip(leaked_in_setting, as_json, results.notes, strict=True):
        of_leak = [f"{leaked:,.0f} of the test images are also training images."] if leaked else []
        found.append([*of_leak, *json.loads(cautions), *filter(None, [notes])])
    return pd.Series(found, index=results.index, dtype=object)


def merged_caveats(of_seeds: pd.Series) -> str:
    """Returns the distinct caveats of a method's seeds as a JSON list, which is how leaderboard.csv holds them."""
    distinct = dict.fromkeys(caveat for caveats in of_seeds for caveat in caveats)
    return json.dumps(list(distinct), ensure_ascii=False)


def methods_by_caveat(lines: pd.DataFrame) -> dict[str, list[str]]:
    """Returns the methods that have each caveat of one contest. The list is empty if all of them have it."""
    methods_of = defaultdict(list)
    for method, caveats in zip(lines.method, lines.caveats, strict=True):
        for caveat in json.loads(caveats):
            methods_of[caveat].append(method)
    return {caveat: [] if len(methods) == len(lines) else methods for caveat, methods in methods_of.items()}


def has_own_caveat(lines: pd.DataFrame) -> pd.Series:
    """Tells for each line whether it has a caveat that some other method of its contest lacks."""
    is_marked = pd.Series(False, index=lines.index)
    for _, of_contest in lines.groupby(CONTEST_COLUMNS, sort=False):
        marked = {method for methods in methods_by_caveat(of_contest).values() for method in methods}
        is_marked[of_contest.index] = of_contest.method.isin(marked)
    return is_marked
