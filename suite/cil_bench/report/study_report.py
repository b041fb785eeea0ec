"""Writes the tables and the leaderboard."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import pandas as pd

from cil_bench.base.errors import InputError, suggestion
from cil_bench.base.files import replacing, write_bytes, write_text
from cil_bench.report.analysis_figures import stored_galleries
from cil_bench.report.csv_tables import Tables, read_tables, search_table
from cil_bench.report.folder_rows import Source, confusion, write_losses
from cil_bench.report.row_details import row_details
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Manifest
from cil_leaderboard import RANKABLE, RANKED_BY, Leaderboard, PaperStyle, Pictures, to_csv


@dataclass(frozen=True)
class Presentation:
    rank_by: str = RANKED_BY
    plots: int | None = None
    pdf: bool = False
    paper: PaperStyle = field(default_factory=PaperStyle)

    def __post_init__(self) -> None:
        if self.rank_by not in RANKABLE:
            raise InputError(f"--rank-by {self.rank_by}: there is no such metric. {suggestion(self.rank_by, RANKABLE)}")

    def check_columns(self, results: pd.DataFrame) -> None:
        offered = [*RANKABLE, *(column for column in results if column.startswith(f"{RANKED_BY}/"))]
        for column in self.paper.columns:
            if column not in offered and not (column == "iou_chance" and "iou" in self.paper.columns):
                raise InputError(f"--columns {column}: there is no such metric. {suggestion(column, offered)}")


@dataclass(frozen=True)
class Report:
    """Of one study, or of several merged."""

    title: str
    tables: Tables
    search: pd.DataFrame
    sources: Sequence[Source]

    @classmethod
    def read(cls, folder: OutputFolder, manifest: Manifest) -> "Report":
        tables = read_tables(folder, manifest.rows, manifest.name)
        search = search_table(manifest)
        return cls(manifest.name, tables, search, [Source(folder, manifest, manifest.rows)])

    def write_tables(self, target: Path) -> None:
        tables = vars(self.tables) | {
            "results": self.tables.results.query("status != 'pending'"),
            "search": self.search,
        }
        for name, table in tables.items():
            write_text(target / f"{name}.csv", to_csv(table))
        with replacing(target / "losses.csv") as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            write_losses(self.sources, file)

    def write_leaderboard(self, target: Path, presentation: Presentation) -> Leaderboard:
        leaderboard = Leaderboard(self.title, self.tables.results, presentation.rank_by)
        pictures = self._pictures(presentation) if presentation.plots != 0 else None
        contents = leaderboard.files(pictures, row_details(self.sources), presentation.paper)
        files = {target / name: content for name, content in contents.items()}
        for path, content in files.items():
            write_bytes(path, content)
        # They would show other numbers than the tables.
        for stale in set(printed_plots(target)) - files.keys():
            stale.unlink()
        return leaderboard

    def _pictures(self, presentation: Presentation) -> Pictures:
        return Pictures(
            self.tables.accuracy,
            self.search[self.search.current.astype(bool)],
            stored_galleries(self.sources),
            presentation.plots,
            ["svg", "pdf"] if presentation.pdf else ["svg"],
            partial(confusion, self.sources),
        )


def printed_plots(leaderboard: Path) -> list[Path]:
    return sorted(path for kind in ("table", "sweep") for path in leaderboard.glob(f"plots/{kind}-*"))


def write_reports(
    folder: OutputFolder, manifest: Manifest, presentation: Presentation, report: Report | None = None
) -> Leaderboard:
    """Into the study's own folder."""
    report = report or Report.read(folder, manifest)
    report.write_tables(folder.path)
    if manifest.earlier:
        write_text(folder.path / "earlier.csv", to_csv(read_tables(folder, manifest.earlier, manifest.name).results))
    else:
        (folder.path / "earlier.csv").unlink(missing_ok=True)
    return report.write_leaderboard(folder.path / "leaderboard", presentation)
