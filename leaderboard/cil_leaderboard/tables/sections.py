"""Assembles the leaderboard's sections. Each shows one contest, or all the contests of a sweep."""

from collections import defaultdict
from dataclasses import dataclass

import pandas as pd

from cil_leaderboard.inputs.metrics import AddedMetrics, Metric
from cil_leaderboard.inputs.tracks import BOUND
from cil_leaderboard.statistics.contests import Contest, by_sweep
from cil_leaderboard.tables.cells import Table
from cil_leaderboard.tables.measured import has_equal_seeds, measured_table
from cil_leaderboard.tables.notes import notes
from cil_leaderboard.tables.published import published_table
from cil_leaderboard.tables.reproduction import reproduction_table
from cil_leaderboard.tables.sweeps import Sweep, sweeps
from cil_leaderboard.tables.verdicts import verdicts
from cil_leaderboard.tables.wording import joined, listed, seeds_in_words


@dataclass(frozen=True)
class Section:
    """A heading of the leaderboard with all that stands under it.

    Attributes:
        title: The heading.
        description: The facts that all its contests share, such as the tasks' sizes and the backbone.
        contests: One contest, or those of a sweep.
        measured: The table of measured results.
        verdicts: The sentences on each track's winner.
        notes: What a reader must know before quoting the table.
        reproduction: The published values that the spec should reproduce, beside the measured ones.
        published: What papers have published for the same protocol, if the spec itself states nothing.
        sweeps: The data of a plot for each swept axis.
    """

    title: str
    description: str
    contests: list[Contest]
    measured: Table
    verdicts: list[str]
    notes: list[str]
    reproduction: Table | None
    published: Table | None
    sweeps: list[Sweep]


def sections(contests: list[Contest], ranked_by: Metric, added: AddedMetrics) -> list[Section]:
    """Returns a section for each sweep, and for each contest that is in none."""
    return [_section(group, ranked_by, added) for group in by_sweep(contests)]


def _section(contests: list[Contest], ranked_by: Metric, added: AddedMetrics) -> Section:
    is_sweep = len(contests) > 1
    with_seeds = has_equal_seeds(pd.concat([contest.lines for contest in contests]))
    facts_of = {contest: _facts(contest, with_seeds) for contest in contests}

    # The facts that all contests share stand above the table, and the others in its notes.
    shared_facts = facts_of[contests[0]]
    for facts in facts_of.values():
        shared_facts = [fact for fact in shared_facts if fact in facts]
    description = _as_sentence(shared_facts)
    if is_sweep:
        description = joined([description, "Methods are ranked and tested within each setting."])
    notes_of = {}
    for contest, facts in facts_of.items():
        own_facts = [fact for fact in facts if fact not in shared_facts]
        notes_of[contest] = [_as_sentence(own_facts), *notes(contest)]

    reproduction = reproduction_table(contests)
    return Section(
        title=contests[0].study if is_sweep else contests[0].title,
        description=description.strip(),
        contests=contests,
        measured=measured_table(contests, ranked_by, added),
        verdicts=_said_once({contest: verdicts(contest, ranked_by) for contest in contests}),
        notes=_said_once(notes_of),
        reproduction=reproduction,
        published=None if reproduction else published_table(contests),
        sweeps=sweeps(contests),
    )


def _facts(contest: Contest, with_seeds: bool) -> list[str]:
    """Returns short phrases on what all of a contest's methods share, such as `32 px` and `3 seeds`."""
    facts = []
    # A trial that has not started has no split yet.
    started = contest.rows[contest.rows.split != ""]
    if len(started):
        # The bound may be offline beside methods that are online, so a ranked row speaks for the stream.
        ranked_first = started.sort_values("track", key=lambda tracks: tracks == BOUND, kind="stable")
        facts.append(f"Tasks × classes: {ranked_first.split.iloc[0]}")
        facts.append(f"{started.image_size.iloc[0]} px")
    if backbone := contest.rows.backbone.iloc[0]:
        facts.append(backbone)
    if with_seeds:
        facts.append(seeds_in_words(contest.lines.seeds.iloc[0]))
    if contest.lines.tuning.nunique() == 1:
        tuning = contest.lines.tuning.iloc[0]
        facts.append(tuning if tuning == "not tuned" else f"each method tuned by {tuning}")
    return facts


def _as_sentence(facts: list[str]) -> str:
    return "; ".join(facts) + "." if facts else ""


def _said_once(sentences_of: dict[Contest, list[str]]) -> list[str]:
    """Returns each of the contests' sentences once. One that holds for only some of the contests names them."""
    labels_of: dict[str, list[str]] = defaultdict(list)
    for contest, sentences in sentences_of.items():
        for sentence in sentences:
            if sentence and contest.label not in labels_of[sentence]:
                labels_of[sentence].append(contest.label)
    merged = []
    for sentence, labels in labels_of.items():
        holds_for_all = len(labels) == len(sentences_of)
        merged.append(sentence if holds_for_all else f"With {listed(labels)}: {sentence}")
    return merged
