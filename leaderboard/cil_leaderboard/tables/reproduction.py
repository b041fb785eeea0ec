"""Sets the figures that a spec should reproduce beside the measured ones."""

import json
from typing import Any

import pandas as pd

from cil_leaderboard.inputs.metrics import fraction, metric_of
from cil_leaderboard.statistics.contests import Contest
from cil_leaderboard.tables.cells import MISSING, Cell, Column, Table, Track

_COLUMNS = [
    Column("Method", is_number=False),
    Column("Metric", is_number=False),
    Column("Published", "As its source prints it. It was not measured here.", lower_first=False),
    Column("Measured", "The mean over this study's seeds.", lower_first=False),
    Column("Difference", "Measured minus published."),
    Column("Tolerance", "The largest difference that counts as reproduced, as the spec states it."),
    Column("Verdict", "Given only if the whole protocol was run.", is_number=False),
    Column("Source", is_number=False),
]


def reproduction(contests: list[Contest]) -> Table | None:
    """A sweep's settings each head a block of it."""
    blocks = [Track(contest.label * (len(contests) > 1), found) for contest in contests if (found := _lines(contest))]
    return Table(_COLUMNS, blocks) if blocks else None


def _lines(contest: Contest) -> list[list[Cell]]:
    by_method = contest.lines.set_index("method")
    found = []
    for method, stated in contest.rows.dropna(subset="claims").groupby("method", sort=False).claims:
        # Merged folders may each have run a part of the protocol. The one that departs least speaks for them.
        claims = min(map(json.loads, stated), key=lambda claims: len(claims[0]["departure"]))
        found += [_line(claim, by_method.loc[method]) for claim in claims]
    return found


def _line(claim: dict[str, Any], line: pd.Series) -> list[Cell]:
    measured = line.get(claim["metric"])
    published = claim["value"]
    obstacle = claim["departure"] or ("it is not finished" if line.status != "finished" else "")
    obstacle = obstacle or ("the metric was not measured" if pd.isna(measured) else "")
    if obstacle:
        # A number beside the published one would invite the comparison that the run does not allow.
        compared = [Cell(MISSING)] * 2
        verdict = Cell(f"none: {obstacle}")
    else:
        difference = measured - published
        chance = f" (chance {fraction(line.iou_chance)})" if claim["metric"] == "iou" else ""
        compared = [Cell(fraction(measured) + chance, measured), Cell(f"{difference:+z.3f}", difference)]
        is_met = round(abs(difference), 9) <= claim["tolerance"]
        verdict = Cell("reproduced" if is_met else f"missed, {'above' if difference > 0 else 'below'}")
    return [
        Cell(claim["method"]),
        Cell(metric_of(claim["metric"]).title),
        Cell(fraction(published), published),
        *compared,
        Cell(fraction(claim["tolerance"]), claim["tolerance"]),
        verdict,
        Cell(". ".join(filter(None, [claim["source"].rstrip("."), claim["note"]]))),
    ]
