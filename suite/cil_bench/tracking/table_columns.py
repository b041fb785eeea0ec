"""Chooses the columns, and their widths, with which MLflow's table of runs opens."""

import json
from typing import Any

from cil_bench.base.hashing import digest
from cil_bench.store.records import Manifest
from cil_leaderboard.inputs.metrics import with_chance

VIEW_NAME = "ranking"
_METRICS = ("final_acc", "avg_inc_acc", "forgetting", "iou", "stored_bytes", "flops")
_MOST_RUNS_ON_A_PAGE = 500
# These are MLflow's names for its own columns.
_NAME_COLUMN = "tags.`mlflow.runName`"
_CREATED_COLUMN = "attributes.start_time"
_DURATION_COLUMN = "Duration"
_PIXELS_PER_LETTER = 7
_PIXELS_AROUND_A_NAME = 110
_PIXELS_AROUND_A_HEADING = 45
_MOST_LETTERS = 60

# MLflow forgets a view that a link names once the page is reloaded. It remembers the one in the browser's storage,
# which several studies share, as they are served on one port. The user's own changes to that one stay.
_SCRIPT = """(() => {
  const [key, edition, view, pageSize] = %s;
  if (localStorage.getItem(`${key}-edition`) === edition) return;
  const own = JSON.parse(localStorage.getItem(key) ?? "{}");
  const both = (name) => [...new Set([...view[name], ...(own[name] ?? [])])];
  const columnWidths = { ...own.columnWidths, ...view.columnWidths };
  const merged = { ...own, selectedColumns: both("selectedColumns"), columnOrder: both("columnOrder"), columnWidths };
  localStorage.setItem(key, JSON.stringify(merged));
  localStorage.setItem(`${key}-edition`, edition);
  localStorage["runs_page.page_size_v0"] ??= pageSize;
})();"""


def ranking_view(manifest: Manifest, metric: str) -> dict[str, Any]:
    """Returns the view, in MLflow's form, of a study that is ranked by `metric`."""
    columns = _columns(manifest, metric)
    return {
        "selectedColumns": columns,
        "columnOrder": [_NAME_COLUMN, *columns, _DURATION_COLUMN, _CREATED_COLUMN],
        "columnWidths": _widths(manifest, columns),
    }


def view_script(experiment_id: str, view: dict[str, Any]) -> str:
    """Returns JavaScript that adds the view to the one that the browser remembers for the experiment."""
    storage_key = f'MLflowLocalStorage-1.1-ExperimentPage-["{experiment_id}"]-ReactComponentState'
    return _SCRIPT % json.dumps([storage_key, digest(view), view, _MOST_RUNS_ON_A_PAGE])


def _columns(manifest: Manifest, metric: str) -> list[str]:
    """Returns the columns, with rank, track and the metric that ranks first. MLflow hides those that no run has."""
    columns = [_tag("rank"), _tag("track")]
    if any(row.memory for row in manifest.rows):
        columns.append(_tag("memory"))
    columns += [_metric(name) for name in with_chance([metric, f"{metric}_ci95"])]
    columns.append(_tag("ranked_by"))
    if len({row.setting for row in manifest.rows}) > 1:
        columns.append(_tag("setting"))
    columns += [_metric("validation_score"), _tag("chosen"), _tag("searched")]
    columns += [_metric(name) for name in with_chance(_METRICS)]
    columns += [_metric(added.name) for added in manifest.metrics if not added.is_detail]
    columns += [_tag("origin"), _tag("current")]
    return list(dict.fromkeys(columns))


def _widths(manifest: Manifest, columns: list[str]) -> dict[str, int]:
    """Returns each column's width in pixels. Most are as wide as their headings, and some as their longest values."""
    letters = {}
    for column in columns:
        _, heading, _ = column.split("`")
        letters[column] = len(heading)
    letters[_tag("track")] = len("exemplar_free")
    letters[_tag("setting")] = min(max(len(row.setting) for row in manifest.rows), _MOST_LETTERS)
    letters[_tag("searched")] = 36
    if _tag("memory") in columns:
        letters[_tag("memory")] = len("20,000 in all")
    widths = {column: _PIXELS_AROUND_A_HEADING + _PIXELS_PER_LETTER * count for column, count in letters.items()}

    longest_suffix = ", search trial 10" if manifest.candidates else ", seed 10"
    run_names = [f"{manifest.name}, study", *(row.method + longest_suffix for row in manifest.rows)]
    name_letters = min(max(map(len, run_names)), _MOST_LETTERS)
    widths[_NAME_COLUMN] = _PIXELS_AROUND_A_NAME + _PIXELS_PER_LETTER * name_letters
    return widths


def _tag(name: str) -> str:
    return f"tags.`{name}`"


def _metric(name: str) -> str:
    return f"metrics.`{name}`"
