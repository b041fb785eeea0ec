"""Chooses the columns, and their widths, with which MLflow's table of runs opens."""

from typing import Any

from cil_bench.store.records import Manifest
from cil_bench.tracking.run_names import RunNames
from cil_leaderboard.inputs.metrics import with_chance

VIEW_NAME = "ranking"
_MAIN_METRICS = ("final_acc", "forgetting", "iou")
_FURTHER_METRICS = ("avg_inc_acc", "stored_bytes", "flops")
# These are MLflow's names for its own columns.
_NAME_COLUMN = "attributes.`Run Name`"
_CREATED_COLUMN = "runDateAndNestInfo"
_DURATION_COLUMN = "Duration"
_PIXELS_PER_LETTER = 7
_PIXELS_AROUND_A_NAME = 110
_PIXELS_AROUND_A_HEADING = 45
_MOST_LETTERS = 40


def ranking_view(manifest: Manifest, metric: str) -> dict[str, Any]:
    """Returns the view, in MLflow's form, of a study that is ranked by `metric`."""
    columns = _columns(manifest, metric)
    return {
        "selectedColumns": columns,
        "columnOrder": [_NAME_COLUMN, *columns, _DURATION_COLUMN, _CREATED_COLUMN],
        "columnWidths": _widths(manifest, columns),
    }


def ranking_path(experiment_id: str) -> str:
    """Returns the end of the address that opens the experiment in its saved view, whatever a browser remembers."""
    # Without the workflow's type, a fresh browser opens MLflow's GenAI view, which hides the runs.
    return f"#/experiments/{experiment_id}/runs?workflowType=machine_learning&viewStateShareKey={VIEW_NAME}"


def _columns(manifest: Manifest, metric: str) -> list[str]:
    """Returns the columns, with those first that a laptop's screen has room for. MLflow hides those that no run has."""
    columns = [_tag("rank"), *map(_metric, with_chance([metric, *_MAIN_METRICS])), _tag("track")]
    if any(row.memory for row in manifest.rows):
        columns.append(_tag("memory"))
    columns += [_metric(name) for name in (f"{metric}_ci95", *_FURTHER_METRICS)]
    columns += [_metric(added.name) for added in manifest.metrics if not added.is_detail]
    columns += [_metric("validation_score"), _tag("chosen"), _tag("searched")]
    columns += [_tag("caveats"), _tag("origin"), _tag("ranked_by"), _tag("current")]
    return list(dict.fromkeys(columns))


def _widths(manifest: Manifest, columns: list[str]) -> dict[str, int]:
    """Returns each column's width in pixels. Most are as wide as their headings, and some as their longest values."""
    letters = {}
    for column in columns:
        _, heading, _ = column.split("`")
        letters[column] = max(len(heading), len("0.123")) if column.startswith("metrics") else len(heading)
    letters[_tag("track")] = len("exemplar_free")
    letters[_tag("searched")] = 36
    letters[_tag("caveats")] = 60
    if _tag("memory") in columns:
        letters[_tag("memory")] = len("20,000 in all")
    widths = {column: _PIXELS_AROUND_A_HEADING + _PIXELS_PER_LETTER * count for column, count in letters.items()}

    longest_suffix = ", search trial 10" if manifest.candidates else ", seed 10"
    names = RunNames(manifest)
    run_names = [
        f"{manifest.name}, study",
        *(names.of(row.setting, row.method) + longest_suffix for row in manifest.rows),
    ]
    name_letters = min(max(map(len, run_names)), _MOST_LETTERS)
    widths[_NAME_COLUMN] = _PIXELS_AROUND_A_NAME + _PIXELS_PER_LETTER * name_letters
    return widths


def _tag(name: str) -> str:
    return f"tags.`{name}`"


def _metric(name: str) -> str:
    return f"metrics.`{name}`"
