"""Keeps everything that is derived from the records up to date: the manifest, tables, leaderboard and MLflow."""

from collections.abc import Sequence
from pathlib import Path

from cil_bench.study.entrant import Entrant
from cil_bench.study.folder import Manifest, OutputFolder, Row
from cil_bench.study.plan import Plan
from cil_bench.study.reports import Presentation, write_reports
from cil_bench.study.search.tuned_spec import write_tuned_spec
from cil_bench.study.tracking.tracker import Tracker
from cil_leaderboard import Leaderboard


class Publisher:
    def __init__(self, folder: OutputFolder, manifest: Manifest, tracker: Tracker | None) -> None:
        self.folder, self.manifest, self._tracker = folder, manifest, tracker
        known = {_identity(row): row for row in [*manifest.earlier, *manifest.rows]}
        self._finished_before = [row for row in known.values() if (r := folder.record(row.key)) and r.is_finished]

    def track(self, entrant: Entrant, key: str | None = None) -> None:
        """Sends one of an entrant's trials to MLflow, or all of them."""
        if self._tracker:
            self._tracker.send(entrant.rows(), entrant.candidates(), key)

    def write_files(self, entrants: Sequence[Entrant], with_plots: bool = False) -> Leaderboard:
        rows = [row for entrant in entrants for row in entrant.rows()]
        current = set(map(_identity, rows))
        self.manifest = self.manifest.model_copy(
            update={
                "rows": rows,
                "candidates": [candidate for entrant in entrants for candidate in entrant.candidates()],
                "earlier": [row for row in self._finished_before if _identity(row) not in current],
            }
        )
        self.folder.save_manifest(self.manifest)
        return write_reports(self.folder, self.manifest, Presentation(plots=None if with_plots else 0, pdf=True))

    def write_tuned_specs(self, plan: Plan, entrants: Sequence[Entrant]) -> list[Path]:
        written = []
        for number, setting in enumerate(plan.settings, 1):
            searches = {e.index: e.search for e in entrants if e.setting is setting and e.search}
            winners = {index: search.winner.params for index, search in searches.items() if search.winner}
            if searches and len(winners) == len(searches):
                written.append(self.folder.path / ("tuned.yaml" if len(plan.settings) == 1 else f"tuned-{number}.yaml"))
                write_tuned_spec(plan, setting, winners, written[-1])
        return written


def _identity(row: Row) -> tuple[str, str, str | None]:
    return row.setting, row.method, row.key
