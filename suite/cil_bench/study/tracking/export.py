"""Replays an output folder's records into an MLflow store."""

from collections import defaultdict
from collections.abc import Callable

from cil_bench.study.folder import OutputFolder
from cil_bench.study.rebuild import whole_findings
from cil_bench.study.reports import Presentation
from cil_bench.study.tracking.tracker import Tracker
from cil_leaderboard import Leaderboard


def export_study(folder: OutputFolder, uri: str | None, say: Callable[[str], None]) -> bool:
    """Says whether everything arrived. Without `uri`, the store is the folder's own."""
    manifest = folder.planned_manifest()
    tracker = Tracker(uri, folder, say)
    with folder.locked():
        findings, pages = whole_findings(folder, manifest), folder.path / "leaderboard"
        if not (pages / "index.html").exists():
            findings.write_leaderboard(pages, Presentation())
        searches = defaultdict(list)
        for candidate in manifest.candidates:
            searches[candidate.setting, candidate.method].append(candidate)
        with tracker.running(manifest):
            tracker.send(manifest.rows, [], None)
            for candidates in searches.values():
                tracker.send([], candidates, None)
            tracker.send_overview(manifest, Leaderboard(manifest.name, findings.tables.results).ranking)
    return tracker.is_complete
