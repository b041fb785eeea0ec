"""Keeps everything that is derived from the records up to date: the manifest, tables, leaderboard and MLflow."""

from collections.abc import Callable
from functools import cached_property

from cil_bench.plan.settings import Plan
from cil_bench.report.analysis_figures import write_figures
from cil_bench.report.study_report import Presentation, Report, write_reports
from cil_bench.report.tuned_spec import write_tuned_specs
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Candidate, Manifest, Row
from cil_bench.tracking.tracker import Tracker
from cil_leaderboard import Leaderboard


class Publisher:
    def __init__(self, folder: OutputFolder, manifest: Manifest, tracker: Tracker | None, is_fresh: bool) -> None:
        """`is_fresh` says that the files, and the folder's own MLflow store, agree with `manifest`."""
        self._is_fresh = is_fresh
        self._folder = folder
        self._manifest = manifest
        self._tracker = tracker
        known = {_identity(row): row for row in [*manifest.earlier, *manifest.rows]}
        self._finished_before = [row for row in known.values() if (r := folder.record(row.key)) and r.is_finished]
        self._searched_before = [*manifest.earlier_candidates, *manifest.candidates]

    def track(self, rows: list[Row], candidates: list[Candidate], key: str | None) -> None:
        """Sends one of a method's trials to MLflow, or all of them."""
        self._is_fresh &= key is None
        if self._tracker:
            self._tracker.send(rows, candidates, key)

    def write_tables(self, rows: list[Row], candidates: list[Candidate]) -> Leaderboard:
        """With the manifest, and the leaderboard without its plots."""
        current = set(map(_identity, rows))
        earlier = [row for row in self._finished_before if _identity(row) not in current]
        searching = {(candidate.setting, candidate.method) for candidate in candidates}
        searched = [c for c in self._searched_before if (c.setting, c.method) not in searching]
        lists = {"rows": rows, "candidates": candidates, "earlier": earlier, "earlier_candidates": searched}
        self._is_fresh &= all(getattr(self._manifest, name) == entries for name, entries in lists.items())
        if self._is_fresh:
            return self._stored_leaderboard
        self._manifest = self._manifest.model_copy(update=lists)
        self._folder.save_manifest(self._manifest)
        return write_reports(self._folder, self._manifest, Presentation(plots=0))

    @cached_property
    def _stored_leaderboard(self) -> Leaderboard:
        return Leaderboard(self._manifest.name, Report.read(self._folder, self._manifest).tables.results)

    def finish(self, plan: Plan, leaderboard: Leaderboard, say: Callable[[str], None]) -> None:
        """Writes what is too slow to keep up to date during the run."""
        folder = self._folder
        manifest = self._manifest
        if not self._is_fresh:
            self._write_slow_files(plan, say)
        if manifest.earlier:
            say(f"Results that this spec no longer asks for ({len(manifest.earlier)}) are kept in earlier.csv.")
        say(f"The leaderboard is in {folder}/leaderboard/index.html")
        if self._tracker:
            self._tracker.send_overview(manifest, leaderboard)
            if self._is_fresh:
                self._tracker.spare_own_store()

    def _write_slow_files(self, plan: Plan, say: Callable[[str], None]) -> None:
        folder = self._folder
        manifest = self._manifest
        for path in write_tuned_specs(plan, manifest.candidates, folder.path):
            say(f"The chosen settings are in {folder}/{path.name}")
        if figures := write_figures(folder, manifest, manifest.rows if plan.spec.figures else []):
            say(f"The figures are in {' and '.join(dict.fromkeys(f'{folder}/{path.parent.name}' for path in figures))}")
        if plan.spec.figures:
            write_reports(folder, manifest, Presentation(pdf=True))


def _identity(row: Row) -> tuple[str, str, str | None]:
    return row.setting, row.method, row.key
