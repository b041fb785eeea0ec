"""Keeps everything that is derived from the records up to date: the manifest, tables, leaderboard and MLflow."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property

from cil_bench.commands.run.claim import ClaimedFolder
from cil_bench.report.analysis_figures import write_figures
from cil_bench.report.study_report import Presentation, Report, write_reports
from cil_bench.report.tuned_spec import write_tuned_specs
from cil_bench.report.up_to_date import UpToDateStamp
from cil_bench.schedule.outside_trials import OutsideRows
from cil_bench.store.cache.preparation import PreparedPlan
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Candidate, Row
from cil_bench.tracking.tracker import Tracker
from cil_leaderboard import Leaderboard


def make_tracker(tracking_uri: str | None, folder: OutputFolder, say: Callable[[str], None]) -> Tracker | None:
    """Returns what feeds MLflow, or `None` under `--tracking-uri none`. It refuses a server that does not answer."""
    return None if tracking_uri == "none" else Tracker(tracking_uri, folder, say)


class Publisher:
    """Writes a run's derived files and feeds MLflow. Where the last run left them as they should be, it does neither.

    Attributes:
        is_up_to_date: Whether the files and the folder's own MLflow store agree with the records. It turns false as
            soon as a record or the list of rows changes, and stays so for the rest of the run.
    """

    def __init__(
        self,
        claimed: ClaimedFolder,
        prepared: PreparedPlan,
        tracker: Tracker | None,
        tracking_uri: str | None,
        say: Callable[[str], None],
    ) -> None:
        self._folder = claimed.folder
        self._manifest = claimed.manifest
        self._plan = prepared.plan
        self._outside = OutsideRows(prepared, claimed.folder)
        self._tracker = tracker
        self._say = say
        self._stamp = UpToDateStamp(claimed.folder, self._plan, tracking_uri)
        self.is_up_to_date = not claimed.is_manifest_changed and self._stamp.holds()
        known_rows = {_identity(row): row for row in [*self._manifest.earlier, *self._manifest.rows]}
        self._finished_before = [row for row in known_rows.values() if self._is_finished(row)]
        self._searched_before = [*self._manifest.earlier_candidates, *self._manifest.candidates]

    def tracking(self) -> AbstractContextManager[None]:
        """Returns a context in which MLflow is fed. Leaving it waits until all that is queued has been sent."""
        return self._tracker.running(self._manifest) if self._tracker else nullcontext()

    def track(self, rows: list[Row], candidates: list[Candidate], key: str | None) -> None:
        """Queues for MLflow the trial `key` of one method, whose record is new. Without a key, all its trials go."""
        if key is not None:
            self.is_up_to_date = False
        if self._tracker:
            self._tracker.send(rows, candidates, key)

    def write_tables(self, rows: list[Row], candidates: list[Candidate]) -> Leaderboard:
        """Writes the manifest, the tables and the leaderboard without its plots, and returns the leaderboard."""
        rows = self._outside.among(rows)
        current_rows = {_identity(row) for row in rows}
        current_searches = {(candidate.setting, candidate.method) for candidate in candidates}
        lists = {
            "rows": rows,
            "candidates": candidates,
            # What the spec no longer asks for is kept, in lists of its own.
            "earlier": [row for row in self._finished_before if _identity(row) not in current_rows],
            "earlier_candidates": [
                candidate
                for candidate in self._searched_before
                if (candidate.setting, candidate.method) not in current_searches
            ],
        }
        if any(getattr(self._manifest, name) != entries for name, entries in lists.items()):
            self.is_up_to_date = False
        if self.is_up_to_date:
            return self._stored_leaderboard
        self._manifest = self._manifest.model_copy(update=lists)
        self._folder.save_manifest(self._manifest)
        return write_reports(self._folder, self._manifest, Presentation(plots=0))

    def finish(self, leaderboard: Leaderboard) -> None:
        """Writes what is too slow to keep up to date during the run, and says where the results are."""
        if not self.is_up_to_date:
            self._write_slow_files()
        if earlier := self._manifest.earlier:
            self._say(f"Results that this spec no longer asks for ({len(earlier)}) are kept in earlier.csv.")
        self._say(f"The leaderboard is in {self._folder}/leaderboard/index.html")
        if self._tracker:
            self._tracker.send([row for row in self._manifest.rows if row.trained_outside], candidates=[], key=None)
            self._tracker.send_overview(self._manifest, leaderboard)
            if self.is_up_to_date:
                self._tracker.spare_own_store()

    def mark_up_to_date(self, leaderboard: Leaderboard) -> None:
        """Lets the next run skip all this work, if every trial has finished and MLflow has taken everything."""
        tracker = self._tracker
        is_tracked = tracker is None or (tracker.is_complete and not tracker.has_warned)
        if leaderboard.is_complete and is_tracked:
            self._stamp.write()

    def _is_finished(self, row: Row) -> bool:
        record = self._folder.record(row.key)
        return record is not None and record.is_finished

    @cached_property
    def _stored_leaderboard(self) -> Leaderboard:
        return Report.read(self._folder, self._manifest).leaderboard()

    def _write_slow_files(self) -> None:
        """Writes the tuned specs, the figures and the leaderboard's plots."""
        folder = self._folder
        manifest = self._manifest
        wants_figures = self._plan.spec.figures
        for path in write_tuned_specs(self._plan, manifest.candidates, folder.path):
            self._say(f"The chosen settings are in {folder}/{path.name}")
        if figures := write_figures(folder, manifest, manifest.rows if wants_figures else []):
            places = dict.fromkeys(f"{folder}/{path.parent.name}" for path in figures)
            self._say(f"The figures are in {' and '.join(places)}")
        if wants_figures:
            write_reports(folder, manifest, Presentation(pdf=True))


def _identity(row: Row) -> tuple[str, str, str | None]:
    """Returns what tells a row from the others, across runs."""
    return row.setting, row.method, row.key
