"""The columns with which MLflow's table of runs opens."""

import json
from typing import Any

from cil_bench.base.hashing import digest
from cil_bench.store.records import Manifest
from cil_leaderboard.inputs.metrics import with_chance

VIEW = "ranking"
_NAME = "tags.`mlflow.runName`"
_CREATED = "attributes.start_time"
_DURATION = "Duration"
_METRICS = ("final_acc", "avg_inc_acc", "forgetting", "iou", "stored_bytes", "flops")
_MOST_RUNS_ON_A_PAGE = 500
# In pixels.
_LETTER = 7
_AROUND_A_NAME = 110
_AROUND_A_HEADING = 45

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
    """Rank, track and the metric that ranks come first. A column that no run has is not shown."""
    first, *rest = with_chance([metric, f"{metric}_ci95", *_METRICS])
    settings = {row.setting for row in manifest.rows}
    budget = ["memory"] if any(row.memory for row in manifest.rows) else []
    names = {"tags": ["rank", "track", *budget], "metrics": [first, *rest[: 1 + (metric == "iou")]]}
    columns = [f"{kind}.`{name}`" for kind, of_kind in names.items() for name in of_kind]
    columns += ["tags.`ranked_by`", *["tags.`setting`"] * (len(settings) > 1)]
    columns += ["metrics.`validation_score`", "tags.`chosen`", "tags.`searched`"]
    columns = list(
        dict.fromkeys([*columns, *(f"metrics.`{name}`" for name in rest), "tags.`origin`", "tags.`current`"])
    )
    letters = {column: len(column.split("`")[1]) for column in columns}
    letters |= {"tags.`track`": len("exemplar_free"), "tags.`setting`": min(max(map(len, settings)), 60)}
    letters |= {"tags.`searched`": 36} | {f"tags.`{name}`": len("20,000 in all") for name in budget}
    widths = {column: _AROUND_A_HEADING + _LETTER * count for column, count in letters.items()}
    suffix = ", search trial 10" if manifest.candidates else ", seed 10"
    longest = max(len(f"{manifest.name}, study"), *(len(row.method + suffix) for row in manifest.rows))
    widths[_NAME] = _AROUND_A_NAME + _LETTER * min(longest, 60)
    return {"selectedColumns": columns, "columnOrder": [_NAME, *columns, _DURATION, _CREATED], "columnWidths": widths}


def seeding_script(experiment_id: str, view: dict[str, Any]) -> str:
    key = f'MLflowLocalStorage-1.1-ExperimentPage-["{experiment_id}"]-ReactComponentState'
    return _SCRIPT % json.dumps([key, digest(view), view, _MOST_RUNS_ON_A_PAGE])
