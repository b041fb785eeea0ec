"""Runs specs and reads their results from Python. Heavy imports stay inside the functions."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from cil_bench.run import RunOptions, run_study

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Results:
    """An output folder's tables. Each has the columns of the CSV file of its name."""

    folder: Path
    leaderboard: "pd.DataFrame"
    results: "pd.DataFrame"
    accuracy: "pd.DataFrame"
    classes: "pd.DataFrame"
    drift: "pd.DataFrame"
    search: "pd.DataFrame"
    is_complete: bool
    """False if a trial failed or has not finished; `results.status` says which."""


def run(
    spec: str | os.PathLike[str] | Mapping[str, Any],
    out: str | os.PathLike[str] | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    executor: Literal["ray", "inline"] = "ray",
    address: str | None = None,
    tracking_uri: str | None = None,
) -> Results:
    """As `cil-bench run`. `spec` is a file, a shipped spec's name or a mapping, and `overrides` has dotted keys.

    Raises `InputError` for bad input. A trial that fails raises nothing.
    """
    from rich.console import Console

    from cil_bench.plan.planner import plan_of
    from cil_bench.spec.document import load_document, overridden, parse_document
    from cil_bench.store.folder import default_folder

    sets = [f"{key}={_as_yaml(value)}" for key, value in (overrides or {}).items()]
    if isinstance(spec, Mapping):
        document, name = overridden(parse_document(_as_yaml(spec), "the spec", Path.cwd()), sets), "study"
    else:
        document, name = load_document(Path(spec), sets), Path(spec).stem
    plan = plan_of(document, name)
    folder = None if out is None else os.fspath(out)
    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    run_study(plan, RunOptions(folder, executor, address, tracking_uri), console)
    return load(folder or default_folder(plan.spec.name))


def load(folder: str | os.PathLike[str]) -> Results:
    """Reads an output folder without changing it, and without torch."""
    from cil_bench.report.rebuild import whole_report
    from cil_bench.store.remote_folder import open_folder
    from cil_leaderboard import Leaderboard

    stored = open_folder(os.fspath(folder))
    report = whole_report(stored, stored.planned_manifest())
    board = Leaderboard(report.title, report.tables.results)
    return Results(
        stored.path, board.ranking, **vars(report.tables), search=report.search, is_complete=board.is_complete
    )


def _as_yaml(value: object) -> str:
    """JSON is YAML. Paths, ranges and NumPy's values become plain ones."""

    def plain(item: Any) -> object:
        if isinstance(item, Mapping | range):
            return dict(item) if isinstance(item, Mapping) else list(item)
        return item.tolist() if hasattr(item, "tolist") else str(item)

    return json.dumps(value, default=plain, ensure_ascii=False)
