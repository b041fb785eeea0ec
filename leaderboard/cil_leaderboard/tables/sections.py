"""The leaderboard's sections, each with one table: of a contest, or of all the contests of a sweep."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pandas as pd

from cil_leaderboard.inputs.metrics import Metric
from cil_leaderboard.inputs.tracks import by_track
from cil_leaderboard.statistics.contests import Contest, by_sweep
from cil_leaderboard.tables.cells import Table
from cil_leaderboard.tables.measured import has_equal_seeds, measured
from cil_leaderboard.tables.notes import listed, notes, verdict
from cil_leaderboard.tables.published import published_table
from cil_leaderboard.tables.reproduction import reproduction
from cil_leaderboard.tables.sweeps import Sweep, sweeps


@dataclass(frozen=True)
class Section:
    title: str
    description: str
    contests: list[Contest]
    measured: Table
    verdicts: list[str]
    notes: list[str]
    reproduction: Table | None
    published: Table | None
    sweeps: list[Sweep]


def sections(contests: list[Contest], ranked_by: Metric) -> list[Section]:
    return [_section(group, ranked_by) for group in by_sweep(contests)]


def _section(contests: list[Contest], ranked_by: Metric) -> Section:
    is_sweep = len(contests) > 1
    says_seeds = has_equal_seeds(pd.concat([contest.lines for contest in contests]))
    facts = {contest: _facts(contest, says_seeds) for contest in contests}
    shared = [fact for fact in facts[contests[0]] if all(fact in own for own in facts.values())]
    rest = {contest: _sentence(fact for fact in own if fact not in shared) for contest, own in facts.items()}
    claimed = reproduction(contests)
    return Section(
        title=contests[0].study if is_sweep else contests[0].title,
        description=(_sentence(shared) + " Methods are ranked and tested within each setting." * is_sweep).strip(),
        contests=contests,
        measured=measured(contests, ranked_by),
        verdicts=_merged({contest: _verdicts(contest, ranked_by) for contest in contests}),
        notes=_merged({contest: [rest[contest], *notes(contest.lines, contest.rows)] for contest in contests}),
        reproduction=claimed,
        published=None if claimed else published_table(contests),
        sweeps=sweeps(contests),
    )


def _facts(contest: Contest, says_seeds: bool) -> list[str]:
    facts = []
    lines = contest.lines
    rows = contest.rows
    if len(known := rows[rows.split != ""]):
        facts = [f"Tasks × classes: {known.split.iloc[0]}", f"{known.image_size.iloc[0]} px"]
    if backbone := rows.backbone.iloc[0]:
        facts.append(backbone)
    if says_seeds:
        facts.append(f"{lines.seeds.iloc[0]} seed{'s' * int(lines.seeds.iloc[0] > 1)}")
    if lines.tuning.nunique() == 1:
        tuning = lines.tuning.iloc[0]
        facts.append(tuning if tuning == "not tuned" else f"each method tuned by {tuning}")
    return facts


def _sentence(facts: Iterable[str]) -> str:
    text = "; ".join(facts)
    return text + "." * bool(text)


def _verdicts(contest: Contest, ranked_by: Metric) -> Iterator[str]:
    for _, of_track in by_track(contest.lines):
        yield verdict(of_track, ranked_by, contest.lines.drop(of_track.index))


def _merged(said: dict[Contest, Iterable[str]]) -> list[str]:
    """What holds for only some of a sweep's settings names them."""
    concerned: dict[str, dict[str, None]] = defaultdict(dict)
    for contest, texts in said.items():
        for text in filter(None, texts):
            concerned[text][contest.label] = None
    return [text if len(of) == len(said) else f"With {listed(list(of))}: {text}" for text, of in concerned.items()]
