"""Writes a study's CSV tables and its leaderboard/ folder."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import pandas as pd

from cil_bench.base.errors import InputError, suggestion
from cil_bench.base.files import replacing, write_bytes, write_text
from cil_bench.report.analysis_figures import stored_galleries
from cil_bench.report.confusion_counts import summed_confusion
from cil_bench.report.csv_tables import Tables, read_tables, search_table, write_losses
from cil_bench.report.folder_rows import FolderRows
from cil_bench.report.paper_facts import paper_facts
from cil_bench.report.row_details import row_details
from cil_bench.store.folder import OutputFolder
from cil_bench.store.records import Manifest
from cil_leaderboard import RANKABLE, RANKED_BY, Leaderboard, PaperStyle, Pictures, to_csv
from cil_leaderboard.inputs.metrics import Metric, any_number, fraction, variant_columns


@dataclass(frozen=True)
class Presentation:
    """How a leaderboard is shown, as the flags of `cil-bench leaderboard` choose it.

    Attributes:
        rank_by: The metric that ranks.
        plots: How many of the first settings get plot files. With 0 there are no plots at all, and with None the
            leaderboard chooses.
        pdf: Whether the plots are saved as PDF besides SVG.
        paper: The choices for the table for a paper.
    """

    rank_by: str = RANKED_BY
    plots: int | None = None
    pdf: bool = False
    paper: PaperStyle = field(default_factory=PaperStyle)


@dataclass(frozen=True)
class Report:
    """The results of one study, or of several that have been merged.

    Attributes:
        title: The leaderboard's title.
        tables: The tables of the ranked trials.
        search: The table of the searches' trials.
        sources: The output folders that the rows come from.
    """

    title: str
    tables: Tables
    search: pd.DataFrame
    sources: Sequence[FolderRows]

    @classmethod
    def read(cls, folder: OutputFolder, manifest: Manifest) -> "Report":
        """Reads the report of one output folder from its records."""
        tables = read_tables(folder, manifest.rows, manifest)
        return cls(manifest.name, tables, search_table(manifest), [FolderRows(folder, manifest, manifest.rows)])

    @property
    def added_metrics(self) -> dict[str, Metric]:
        """The metrics that the folders' plug-ins add, by their columns."""
        return {
            metric.name: Metric(
                metric.name,
                metric.title,
                metric.definition,
                metric.lower_is_better,
                shown=fraction if metric.is_fraction else any_number,
                is_detail=metric.is_detail,
            )
            for source in self.sources
            for metric in source.manifest.metrics
        }

    @property
    def rankable(self) -> list[str]:
        """The columns by which it can be ranked."""
        return [*RANKABLE, *self.added_metrics]

    def check(self, presentation: Presentation) -> None:
        """Refuses a metric to rank by, or a column of the table for a paper, that these results do not have."""
        rank_by = presentation.rank_by
        if rank_by not in self.rankable:
            raise InputError(f"--rank-by {rank_by}: there is no such metric. {suggestion(rank_by, self.rankable)}")
        offered = [*self.rankable, *variant_columns(self.tables.results.columns)]
        for column in presentation.paper.columns:
            is_chance_beside_iou = column == "iou_chance" and "iou" in presentation.paper.columns
            if column not in offered and not is_chance_beside_iou:
                raise InputError(f"--columns {column}: there is no such metric. {suggestion(column, offered)}")

    def leaderboard(self, rank_by: str = RANKED_BY) -> Leaderboard:
        """Ranks the results."""
        return Leaderboard(self.title, self.tables.results, rank_by, self.added_metrics)

    def write_tables(self, target: Path) -> None:
        """Writes the CSV tables into the folder `target`."""
        tables = {
            "results.csv": self.tables.results.query("status != 'pending'"),
            "accuracy.csv": self.tables.accuracy,
            "classes.csv": self.tables.classes,
            "drift.csv": self.tables.drift,
            "anytime.csv": self.tables.anytime,
            "logged.csv": self.tables.logged,
            "metrics.csv": self.tables.metrics,
            "search.csv": self.search,
        }
        for name, table in tables.items():
            write_text(target / name, to_csv(table))
        with replacing(target / "losses.csv") as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            write_losses(self.sources, file)

    def write_leaderboard(self, target: Path, presentation: Presentation) -> Leaderboard:
        """Writes the leaderboard's files into the folder `target`, and returns the leaderboard."""
        leaderboard = self.leaderboard(presentation.rank_by)
        pictures = None if presentation.plots == 0 else self._pictures(presentation)
        facts = paper_facts([source.manifest for source in self.sources])
        contents = leaderboard.files(pictures, row_details(self.sources), presentation.paper, facts)
        for name, content in contents.items():
            write_bytes(target / name, content)
        # A plot that was not drawn again would show other numbers than the tables.
        written = {target / name for name in contents}
        for stale in set(printed_plots(target)) - written:
            stale.unlink()
        return leaderboard

    def _pictures(self, presentation: Presentation) -> Pictures:
        return Pictures(
            accuracy=self.tables.accuracy,
            search=self.search[self.search.current.astype(bool)],
            metrics=self.tables.metrics,
            galleries=stored_galleries(self.sources),
            tables=presentation.plots,
            formats=["svg", "pdf"] if presentation.pdf else ["svg"],
            confusion=partial(summed_confusion, self.sources),
        )


def printed_plots(leaderboard_folder: Path) -> list[Path]:
    """Returns the plot files that a leaderboard/ folder holds."""
    plots = leaderboard_folder / "plots"
    return sorted([*plots.glob("table-*"), *plots.glob("sweep-*")])


def write_reports(
    folder: OutputFolder, manifest: Manifest, presentation: Presentation, report: Report | None = None
) -> Leaderboard:
    """Writes the tables and the leaderboard into the study's own folder. Passing `report` saves reading it again."""
    if report is None:
        report = Report.read(folder, manifest)
    report.write_tables(folder.path)
    earlier_csv = folder.path / "earlier.csv"
    if manifest.earlier:
        earlier = read_tables(folder, manifest.earlier, manifest)
        write_text(earlier_csv, to_csv(earlier.results))
    else:
        earlier_csv.unlink(missing_ok=True)
    return report.write_leaderboard(folder.path / "leaderboard", presentation)
