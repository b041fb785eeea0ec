"""Writes the tables and the leaderboard."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from cil_bench.errors import InputError, suggestion
from cil_bench.files import write_bytes, write_text
from cil_bench.report.figures import stored_galleries
from cil_bench.report.tables import Tables, read_tables, search_table
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Manifest
from cil_leaderboard import RANKABLE, RANKED_BY, Leaderboard, Pictures, to_csv


@dataclass(frozen=True)
class Presentation:
    rank_by: str = RANKED_BY
    plots: int | None = None
    pdf: bool = False

    def __post_init__(self) -> None:
        if self.rank_by not in RANKABLE:
            raise InputError(f"--rank-by {self.rank_by}: there is no such metric. {suggestion(self.rank_by, RANKABLE)}")


@dataclass(frozen=True)
class Report:
    """Of one study, or of several merged."""

    title: str
    tables: Tables
    search: pd.DataFrame
    galleries: Mapping[str, Sequence[bytes]]

    @classmethod
    def read(cls, folder: OutputFolder, manifest: Manifest) -> "Report":
        tables, search = read_tables(folder, manifest.rows), search_table(manifest)
        return cls(manifest.name, tables, search, stored_galleries(folder, manifest.rows))

    def write_tables(self, target: Path) -> None:
        tables = vars(self.tables) | {
            "results": self.tables.results.query("status != 'pending'"),
            "search": self.search,
        }
        for name, table in tables.items():
            write_text(target / f"{name}.csv", to_csv(table))

    def write_leaderboard(self, target: Path, presentation: Presentation) -> Leaderboard:
        leaderboard, pictures = Leaderboard(self.title, self.tables.results, presentation.rank_by), None
        if presentation.plots != 0:
            formats = ["svg", "pdf"] if presentation.pdf else ["svg"]
            search = self.search[self.search.current.astype(bool)]
            pictures = Pictures(self.tables.accuracy, search, self.galleries, presentation.plots, formats)
        files = {target / name: content for name, content in leaderboard.files(pictures).items()}
        for path, content in files.items():
            write_bytes(path, content)
        # They would show other numbers than the tables.
        for stale in set(target.glob("plots/table-*")) - files.keys():
            stale.unlink()
        return leaderboard


def write_reports(
    folder: OutputFolder, manifest: Manifest, presentation: Presentation, report: Report | None = None
) -> Leaderboard:
    """Into the study's own folder."""
    report = report or Report.read(folder, manifest)
    report.write_tables(folder.path)
    if manifest.earlier:
        write_text(folder.path / "earlier.csv", to_csv(read_tables(folder, manifest.earlier).results))
    else:
        (folder.path / "earlier.csv").unlink(missing_ok=True)
    return report.write_leaderboard(folder.path / "leaderboard", presentation)
