"""`run`, `load` and `tasks`, with which a program runs a spec, reads its results, or trains on its stream.

`import cil_bench` imports this module, and must be quick. So the slow imports stay inside the functions.
"""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from cil_bench.base.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import Console

    from cil_bench.commands.outside.task import Task
    from cil_bench.plan.settings import Plan


@dataclass(frozen=True, eq=False)
class Results:
    """A study's tables, as pandas DataFrames. `run` and `load` return it.

    ```python
    results = cil_bench.load("runs/birds")
    results.leaderboard[["method", "final_acc"]]
    ```

    Each table has the columns of the CSV file of its name.

    Attributes:
        folder: Where the study's files are on this machine.
        leaderboard: A row for each setting and method, with its rank and its means over the seeds.
        results: A row for each setting, method and seed, with its metrics and costs.
        accuracy: A row for each evaluation and each task seen by then. The column `step` numbers the evaluations.
        classes: A row for each class, with how many of its test images were right in each evaluation.
        drift: A row for each evaluation of a method that keeps class means, with how well they track the true ones.
        anytime: A row for each evaluation of a trial that has `evaluate_every`, with the images that had arrived.
        logged: A row for each number that a part has recorded with `ctx.log`.
        metrics: A row for each evaluation and each metric from a plug-in.
        search: A row for each search trial, with its values and its validation score.
        is_complete: False if a trial failed or has not finished. The column `status` of `results` says which.
    """

    folder: Path
    leaderboard: "pd.DataFrame"
    results: "pd.DataFrame"
    accuracy: "pd.DataFrame"
    classes: "pd.DataFrame"
    drift: "pd.DataFrame"
    search: "pd.DataFrame"
    is_complete: bool
    anytime: "pd.DataFrame"
    logged: "pd.DataFrame"
    metrics: "pd.DataFrame"


def run(
    spec: str | os.PathLike[str] | Mapping[str, Any],
    out: str | os.PathLike[str] | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    executor: Literal["ray", "inline"] = "ray",
    address: str | None = None,
    tracking_uri: str | None = None,
    keep: Literal["tasks", "last"] = "tasks",
    only: Mapping[str, Any] | None = None,
    again: bool = False,
) -> Results:
    """Runs whatever a study has not finished, as `cil-bench run` does, and returns its tables.

    A trial that fails raises nothing: look at `is_complete` in the result.

    Args:
        spec: A YAML file, a shipped spec's name, or a mapping with a spec's keys.
        out: The output folder, or its URI. By default it is `runs/<name>`.
        overrides: Values by dotted keys, as in `{"train.epochs": 2}`.
        executor: `inline` runs the trials one by one in this process, and gives the same numbers.
        address: A Ray cluster to join, as `HOST:PORT` or `auto`.
        tracking_uri: An MLflow server or store in place of the folder's own, or `none`.
        keep: `last` saves disk by keeping only each trial's last checkpoint.
        only: The trials to train, as in `{"method": "lwf", "seed": [0, 1]}`. The tables hold the others too.
        again: Whether those trials are trained anew, even if they are finished.

    Raises:
        InputError: If the spec, the data or an argument is wrong, or the study cannot fit on the disk.
    """
    from cil_bench.commands.run.study import RunOptions, run_study
    from cil_bench.schedule.selection import Selection
    from cil_bench.store.folder import default_folder

    if keep not in ("tasks", "last"):
        raise InputError(f"keep must be 'tasks' or 'last', not {keep!r}.")
    plan = _plan(spec, overrides)
    conditions = []
    for key, chosen in (only or {}).items():
        values = chosen if isinstance(chosen, list | tuple | set | range) else [chosen]
        # An empty list chooses nothing, and is refused like an empty text.
        conditions += [f"{key}={value}" for value in values or [""]]
    folder = None if out is None else os.fspath(out)
    selection = Selection.parse(plan, conditions, again)
    run_study(plan, RunOptions(folder, executor, address, tracking_uri, keep, selection), _console())
    return load(folder or default_folder(plan.spec.name))


def tasks(
    spec: str | os.PathLike[str] | Mapping[str, Any],
    out: str | os.PathLike[str] | None = None,
    *,
    method: str,
    seed: int | None = None,
    setting: str | None = None,
    memory: Mapping[str, int] | None = None,
    validates: bool = False,
    tuned: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    tracking_uri: str | None = None,
) -> "Iterator[Task]":
    """Yields a spec's tasks to a training loop of your own, whose result becomes a row of the study's tables.

    ```python
    for task in cil_bench.tasks("spec.yaml", out="runs/spec", method="mine", seed=0):
        train(model, task.train)
        task.evaluate(model)
    ```

    The row is stored when the last task has been evaluated, and is marked as trained outside.

    Args:
        spec: A YAML file, a shipped spec's name, or a mapping with a spec's keys.
        out: The output folder, or its URI. By default it is `runs/<name>`.
        method: The row's label.
        seed: One of the spec's seeds, which decides the order of the classes. By default it is the first.
        setting: A setting's name, as in `results.csv`. It is needed if the spec has a `matrix`.
        memory: How many images your loop stores, as in `{"total": 2000}` or `{"per_class": 20}`. It decides the track.
        validates: Whether images are held out as `task.validation`, unless the spec's `dataset.hold_out` decides that.
        tuned: How your loop's values were chosen, in words. By default the row says "not tuned".
        overrides: Values by dotted keys, as in `{"scenario.tasks": 5}`.
        tracking_uri: An MLflow server or store in place of the folder's own, or `none`.

    Raises:
        InputError: If the spec, the data or an argument is wrong.
    """
    from cil_bench.commands.outside.training import OutsideTraining, describe

    plan = _plan(spec, overrides)
    outside = describe(plan, method, seed, setting, memory, validates, tuned)
    folder = None if out is None else os.fspath(out)
    return OutsideTraining(plan, outside, folder, tracking_uri, _console()).tasks()


def load(folder: str | os.PathLike[str]) -> Results:
    """Reads a study's tables, during its run or after it. It changes nothing, and needs no torch.

    Args:
        folder: The study's output folder, or its URI.
    """
    from cil_bench.report.rebuild import whole_report
    from cil_bench.store.remote_folder import open_folder

    stored = open_folder(os.fspath(folder))
    report = whole_report(stored, stored.planned_manifest())
    board = report.leaderboard()
    return Results(
        stored.path, board.ranking, **vars(report.tables), search=report.search, is_complete=board.is_complete
    )


def _plan(spec: str | os.PathLike[str] | Mapping[str, Any], overrides: Mapping[str, Any] | None) -> "Plan":
    from cil_bench.plan.planner import plan_of
    from cil_bench.spec.reading.document import overridden, parse_document
    from cil_bench.store import migrations
    from cil_bench.store.spec_files import read_spec

    assignments = [f"{key}={_as_yaml(value)}" for key, value in (overrides or {}).items()]
    if isinstance(spec, Mapping):
        written = parse_document(_as_yaml(spec), "the spec", Path.cwd())
        return plan_of(migrations.spec(overridden(written, assignments)), "study")
    return plan_of(read_spec(Path(spec), assignments), Path(spec).stem)


def _console() -> "Console":
    from rich.console import Console

    return Console(stderr=True, markup=False, emoji=False, highlight=False)


def _as_yaml(value: object) -> str:
    """Returns `value` as YAML text. It writes JSON, which is valid YAML."""
    return json.dumps(value, default=_as_plain_data, ensure_ascii=False)


def _as_plain_data(value: Any) -> object:
    """Converts what JSON cannot write, such as a range, a path or one of NumPy's values."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range):
        return list(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    return str(value)
