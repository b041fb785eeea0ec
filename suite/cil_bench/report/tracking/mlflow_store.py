"""Brings an MLflow experiment into line with a study. Sending the same run twice changes nothing."""

import json
import logging
import os
import tempfile
from collections.abc import Callable, Iterable
from itertools import chain, count
from pathlib import Path

from cil_bench.identity import digest
from cil_bench.report.tracking.environment import DATABASE, LOCAL_ONLY, local_uri
from cil_bench.report.tracking.relocation import artifact_location, relocate_artifacts
from cil_bench.report.tracking.runs import SUMMARY, Run

os.environ.update(LOCAL_ONLY, MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT="true")
# MLflow's own retries could create a run twice; the tracker looks before it tries again.
os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "0"
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
# For an artifact root on S3.
os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag, ViewType

logging.getLogger("mlflow").setLevel(logging.ERROR)

_STUDY, _IDENTITY, _CONTENT = "cil_bench.study", "cil_bench.run", "cil_bench.content"
_PARENT = "mlflow.parentRunId"


def check_reachable(uri: str) -> None:
    MlflowClient(uri).search_experiments(max_results=1)


def _create_database(path: Path) -> None:
    """It takes seconds, and MLflow can never finish one that an interruption has left half-made."""
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent, ignore_cleanup_errors=True) as scratch:
        check_reachable(local_uri(Path(scratch)))
        if not path.exists():
            Path(scratch, DATABASE).rename(path)


class MlflowStore:
    def __init__(
        self, uri: str | None, folder: Path, name: str, study_id: str, warn: Callable[[str], None] = lambda _: None
    ) -> None:
        """Without `uri`, the store is the one in the output folder."""
        if uri is None and not (folder / DATABASE).exists():
            _create_database(folder / DATABASE)
        self._client = client = MlflowClient(uri or local_uri(folder))
        self._study_id, self._warn = study_id, warn
        if uri is None:
            relocate_artifacts(folder)
        # A deleted experiment keeps its name, and restoring it would bring back everybody's deleted runs.
        for title in chain([name], (f"{name} ({number})" for number in count(2))):
            if (experiment := client.get_experiment_by_name(title)) is None or experiment.lifecycle_stage != "deleted":
                break
        if experiment is None:
            self.experiment_id = client.create_experiment(title, None if uri else artifact_location(folder))
        else:
            self.experiment_id = experiment.experiment_id
        if title != name:
            warn(f"The MLflow experiment '{name}' is deleted, and stays so. The runs go to '{title}'.")
        self._runs: dict[str, tuple[str, str | None]] = {}
        """For each identity, the run's id and a digest of what it holds."""
        self._files_sent: set[tuple[str, str]] = set()
        self._parents: dict[str, str | None] = {}
        token = None
        while True:
            query = f"tags.`{_STUDY}` = '{study_id}'"
            page = client.search_runs([self.experiment_id], query, ViewType.ACTIVE_ONLY, 200, page_token=token)
            self._runs |= {run.data.tags[_IDENTITY]: (run.info.run_id, run.data.tags.get(_CONTENT)) for run in page}
            self._parents |= {run.info.run_id: run.data.tags.get(_PARENT) for run in page}
            if not (token := page.token):
                break

    def sync(self, run: Run) -> str:
        client = self._client
        content = digest(run.status, run.tags, run.metrics)
        if run.identity not in self._runs:
            tags = {_STUDY: self._study_id, _IDENTITY: run.identity}
            tags |= {_PARENT: self.sync(run.parent)} if run.parent else {}
            created = client.create_run(self.experiment_id, run.started, tags, run.name)
            self._runs[run.identity] = created.info.run_id, None
        run_id, held = self._runs[run.identity]
        if held != content:
            client.log_batch(
                run_id,
                [Metric(*point) for point in run.metrics],
                [Param(key, value) for key, value in run.params.items()],
                [RunTag(key, value) for key, value in run.tags.items()],
            )
            lacks_files = not self._send_files(run_id, run)
            if run.status == "RUNNING":
                client.update_run(run_id, "RUNNING")
            else:
                client.set_terminated(run_id, run.status, run.ended)
            # Last, so that a run that was cut off half-way is sent again.
            client.set_tag(run_id, _CONTENT, "lacks files" if lacks_files else content)
            self._runs[run.identity] = run_id, content
        return run_id

    def _send_files(self, run_id: str, run: Run) -> bool:
        """Artifacts have a store of their own, whose failure must not hold up the numbers."""
        try:
            for name, text in run.files.items():
                if (run_id, name) not in self._files_sent:
                    self._client.log_text(run_id, text, name)
                    self._files_sent.add((run_id, name))
            for path, artifact_folder in run.attachments.items():
                self._client.log_artifact(run_id, str(path), artifact_folder)
        except Exception as error:
            # Raises if the whole server is away, so that the run is sent again.
            root = self._client.get_experiment(self.experiment_id).artifact_location
            self._warn(
                f"MLflow's artifact root {root} cannot be written ({type(error).__name__}), so runs lack their files. "
                "Once it can, the same command sends them."
            )
            return False
        return True

    def sync_summaries(self, summaries: Iterable[tuple[Run, list[str]]]) -> None:
        """Nests each summary's trials under it. MLflow cannot change a metric, so outdated summaries are deleted."""
        outdated = {identity for identity in self._runs if identity.startswith(SUMMARY)}
        parents: dict[str, str] = {}
        for summary, trials in summaries:
            outdated.discard(summary.identity)
            parent = self.sync(summary)
            parents |= {self._runs[trial][0]: parent for trial in trials if trial in self._runs}
        for run_id, parent in parents.items():
            if self._parents.get(run_id) != parent:
                self._client.set_tag(run_id, _PARENT, parent)
                self._parents[run_id] = parent
        gone = {self._runs[identity][0] for identity in outdated}
        for orphan in [run_id for run_id, parent in self._parents.items() if parent in gone]:
            self._client.delete_tag(orphan, _PARENT)
            del self._parents[orphan]
        for identity in outdated:
            self._client.delete_run(self._runs[identity][0])
            del self._runs[identity]

    def save_view(self, name: str, view: dict[str, object]) -> None:
        self._client.set_experiment_tag(self.experiment_id, f"mlflow.sharedViewState.{name}", json.dumps(view))

    def mark_earlier(self, identity: str) -> None:
        run_id, held = self._runs.get(identity, (None, "earlier"))
        if run_id and held != "earlier":
            self._client.log_batch(run_id, tags=[RunTag("current", "false"), RunTag(_CONTENT, "earlier")])
            self._runs[identity] = run_id, "earlier"
