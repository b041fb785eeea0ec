"""Replays an output folder's records into an MLflow store."""

from collections.abc import Callable

from cil_bench.report.rebuild import whole_report
from cil_bench.report.study_report import Presentation
from cil_bench.store.folder import OutputFolder
from cil_bench.tracking.tracker import Tracker
from cil_leaderboard import RANKED_BY, Leaderboard
from cil_leaderboard.tables.legend import ranked_by


def export_study(folder: OutputFolder, uri: str | None, say: Callable[[str], None]) -> bool:
    """Says whether everything arrived. Without `uri`, the store is the folder's own."""
    manifest = folder.planned_manifest()
    tracker = Tracker(uri, folder, say)
    with folder.locked():
        report = whole_report(folder, manifest)
        pages = folder.path / "leaderboard"
        metric = stored_ranking(folder)
        if not (pages / "index.html").exists() or not metric:
            report.write_leaderboard(pages, Presentation(metric or RANKED_BY))
        with tracker.running(manifest):
            tracker.send(manifest.rows, [], None)
            for candidates in report.sources[0].candidates_of.values():
                tracker.send([], candidates, None)
            tracker.send_overview(manifest, Leaderboard(manifest.name, report.tables.results, metric or RANKED_BY))
    return tracker.is_complete


def stored_ranking(folder: OutputFolder) -> str | None:
    """The metric that the folder's leaderboard is ranked by. MLflow shows that page, so it must rank alike."""
    page = folder.path / "leaderboard" / "leaderboard.md"
    return ranked_by(page.read_text("utf-8", "replace")) if page.exists() else None
