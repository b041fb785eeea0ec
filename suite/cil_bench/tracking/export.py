"""Replays an output folder's records into an MLflow store."""

from collections.abc import Callable
from urllib.parse import urlsplit

from cil_bench.report.rebuild import whole_report
from cil_bench.report.study_report import Presentation
from cil_bench.store.folder import OutputFolder
from cil_bench.tracking.table_columns import ranking_path
from cil_bench.tracking.tracker import Tracker
from cil_leaderboard import RANKED_BY
from cil_leaderboard.tables.legend import ranked_by


def export_study(folder: OutputFolder, uri: str | None, say: Callable[[str], None]) -> str | None:
    """Sends the folder's results, and returns their experiment's id if all arrived.

    Without `uri`, the store is the folder's own.
    """
    manifest = folder.planned_manifest()
    tracker = Tracker(uri, folder, say)
    with folder.locked():
        report = whole_report(folder, manifest)
        pages = folder.path / "leaderboard"
        stored_metric = stored_ranking_metric(folder)
        metric = stored_metric if stored_metric in report.rankable else RANKED_BY
        if metric != stored_metric or not (pages / "index.html").exists():
            report.write_leaderboard(pages, Presentation(metric))
        with tracker.running(manifest):
            tracker.send(manifest.rows, candidates=[], key=None)
            for candidates in report.sources[0].candidates_of.values():
                tracker.send(rows=[], candidates=candidates, key=None)
            tracker.send_overview(manifest, report.leaderboard(metric))
    return tracker.experiment_id if tracker.is_complete else None


def link_to(uri: str, experiment_id: str) -> str | None:
    """Returns the address of the ranking on the server at `uri`, without its sign-in. A database has none."""
    parts = urlsplit(uri)
    if parts.scheme not in ("http", "https"):
        return None
    host = parts.netloc.rpartition("@")[2]
    return f"{parts.scheme}://{host}{parts.path.rstrip('/')}/{ranking_path(experiment_id)}"


def stored_ranking_metric(folder: OutputFolder) -> str | None:
    """Returns the metric that the folder's leaderboard is ranked by. MLflow shows that page, so it must rank alike."""
    page = folder.path / "leaderboard" / "leaderboard.md"
    return ranked_by(page.read_text("utf-8", "replace")) if page.exists() else None
