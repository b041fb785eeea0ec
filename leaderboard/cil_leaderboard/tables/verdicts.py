"""Says in words whether a track has a winner, and whom its leader beats."""

import pandas as pd

from cil_leaderboard.inputs.metrics import Metric
from cil_leaderboard.inputs.tracks import BOUND, by_track, track_title
from cil_leaderboard.statistics.contests import Contest
from cil_leaderboard.statistics.ranking import MAX_COMPARED
from cil_leaderboard.statistics.significance import SIGNIFICANCE_LEVEL
from cil_leaderboard.tables.wording import listed

_SMALLEST_SHOWN_P = 0.001


def verdicts(contest: Contest, metric: Metric) -> list[str]:
    """Returns a verdict for each of the contest's tracks that needs one."""
    found = []
    for _, lines in by_track(contest.lines):
        track = lines.track.iloc[0]
        ranked = lines.dropna(subset="rank")
        other_tracks = contest.lines.drop(lines.index)
        if track == BOUND or (ranked.empty and other_tracks.empty):
            continue
        verdict = f"{track_title(track, lines.memory.iloc[0])}: {_about_the_leader(ranked, metric)}"
        untested = _untested_methods(lines, other_tracks)
        if untested and ranked.is_tested.any():
            verdict += f" Not tested against {' or '.join(untested)}."
        found.append(verdict)
    return found


def _about_the_leader(ranked: pd.DataFrame, metric: Metric) -> str:
    """Says how the first of a track's ranked lines fared in the tests against the others."""
    if ranked.empty:
        return "no test was possible, as no method is ranked."
    leader = ranked.method.iloc[0]
    if len(ranked) == 1:
        return f"no test was possible, as only {leader} is ranked."
    if len(ranked) > MAX_COMPARED:
        return f"no winner, as over {MAX_COMPARED} methods are not tested in pairs."
    if ranked.seeds.max() < 2:
        return "no winner, as no test is possible on one seed."

    rivals = ranked.iloc[1:]
    tested = rivals[rivals.is_tested]
    beaten = tested.method[(tested.p_vs_leader < SIGNIFICANCE_LEVEL) & ~tested.beats_leader]
    if ranked.winner.iloc[0]:
        largest_p = max(tested.p_vs_leader.max(), _SMALLEST_SHOWN_P)
        return f"{leader} beats {listed(beaten)} on {metric.column} (corrected p ≤ {largest_p:.3f})."

    too_close = tested.method[tested.p_vs_leader >= SIGNIFICANCE_LEVEL]
    untestable = rivals.method[~rivals.is_tested]
    sentences = [f"no single winner on {metric.column}."]
    if len(beaten):
        sentences.append(f"{leader} beats {listed(beaten)}.")
    if tested.beats_leader.any():
        sentences.append(f"On the seeds that they share, it loses to {listed(tested.method[tested.beats_leader])}.")
    if len(too_close):
        sentences.append(f"These seeds cannot separate {leader} from {listed(too_close)}.")
    if len(untestable):
        reason = "that needs two shared seeds whose differences vary"
        sentences.append(f"No test of {leader} against {listed(untestable)} was possible: {reason}.")
    return " ".join(sentences)


def _untested_methods(lines: pd.DataFrame, other_tracks: pd.DataFrame) -> list[str]:
    """Names the methods of the table that a track's leader did not meet, as in `icarl, der (another track)`."""
    track = lines.track.iloc[0]
    by_reason = {
        "no rank": lines.method[lines["rank"].isna()],
        "another budget": other_tracks.method[other_tracks.track == track],
        "another track": other_tracks.method[~other_tracks.track.isin([track, BOUND])],
    }
    return [f"{listed(methods)} ({reason})" for reason, methods in by_reason.items() if len(methods)]
