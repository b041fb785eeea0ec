"""Makes the table of `cil-bench ui` open on the ranking, where MLflow's saved view falls short."""

import json
from typing import Any

from cil_bench.base.hashing import digest

_MOST_RUNS_ON_A_PAGE = 500
# An address that states a filter and an order overrules those that the browser remembers from another study.
_QUERY = (
    "workflowType=machine_learning&searchFilter=&orderByKey=attributes.start_time&orderByAsc=false"
    "&startTime=ALL&lifecycleFilter=Active"
)

# MLflow forgets a view that a link names once the page is reloaded. It remembers the one in the browser's storage,
# which several studies share, as they are served on one port. The user's own changes to that one stay.
_SCRIPT = """(() => {
  const [key, edition, view, pageSize] = %s;
  // The assistant's panel would open over a third of the table.
  localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] ??= "true";
  // A run's page would switch to MLflow's GenAI view, whose menu does not lead back to the runs.
  localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
  if (localStorage.getItem(`${key}-edition`) === edition) return;
  const own = JSON.parse(localStorage.getItem(key) ?? "{}");
  const both = (name) => [...new Set([...view[name], ...(own[name] ?? [])])];
  const columnWidths = { ...own.columnWidths, ...view.columnWidths };
  const merged = { ...own, selectedColumns: both("selectedColumns"), columnOrder: both("columnOrder"), columnWidths };
  localStorage.setItem(key, JSON.stringify(merged));
  localStorage.setItem(`${key}-edition`, edition);
  localStorage["runs_page.page_size_v0"] ??= pageSize;
})();"""


def opening_path(experiment_id: str) -> str:
    """Returns the end of the address that shows the experiment's runs unfiltered, and in their ranked order."""
    return f"#/experiments/{experiment_id}/runs?{_QUERY}"


def view_script(experiment_id: str, view: dict[str, Any]) -> str:
    """Returns JavaScript that adds the view to the one that the browser remembers for the experiment."""
    storage_key = f'MLflowLocalStorage-1.1-ExperimentPage-["{experiment_id}"]-ReactComponentState'
    return _SCRIPT % json.dumps([storage_key, digest(view), view, _MOST_RUNS_ON_A_PAGE])
