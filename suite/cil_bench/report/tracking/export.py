"""Replays an output folder's records into an MLflow store."""

from collections import defaultdict
from collections.abc import Callable

from cil_bench.report.rebuild import whole_report
from cil_bench.report.reports import Presentation
from cil_bench.report.tracking.tracker import Tracker
from cil_bench.store.folder import OutputFolder
from cil_leaderboard import Leaderboard


def export_study(folder: OutputFolder, uri: str | None, say: Callable[[str], None]) -> bool:
    """Says whether everything arrived. Without `uri`, the store is the folder's own."""
    manifest = folder.planned_manifest()
    tracker = Tracker(uri, folder, say)
    with folder.locked():
        report, pages = whole_report(folder, manifest), folder.path / "leaderboard"
        if not (pages / "index.html").exists():
            report.write_leaderboard(pages, Presentation())
        searches = defaultdict(list)
        for candidate in manifest.candidates:
            searches[candidate.setting, candidate.method].append(candidate)
        with tracker.running(manifest):
            tracker.send(manifest.rows, [], None)
            for candidates in searches.values():
                tracker.send([], candidates, None)
            tracker.send_overview(manifest, Leaderboard(manifest.name, report.tables.results).ranking)
    return tracker.is_complete
