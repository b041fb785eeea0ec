"""Brings an MLflow experiment into line with a study. Sending the same run twice changes nothing."""

import json
import logging
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from itertools import chain, count
from pathlib import Path
from typing import Any

from cil_bench.base.hashing import digest
from cil_bench.store.file_systems import keep_from_cloud_metadata
from cil_bench.tracking.environment import DATABASE, LOCAL_ONLY, local_uri
from cil_bench.tracking.sqlite_edits import artifact_location, move_run, relocate_artifacts
from cil_bench.tracking.stored_runs import CONTENT, IDENTITY, PARENT, STUDY, Held, Role, role_of
from cil_bench.tracking.trial_runs import Run

os.environ.update(LOCAL_ONLY, MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT="true")
# MLflow's own retries could create a run twice; the tracker looks before it tries again.
os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "0"
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")

from mlflow import MlflowClient, MlflowException
from mlflow.entities import Metric, Param, RunTag, ViewType

logging.getLogger("mlflow").setLevel(logging.ERROR)

_EXPERIMENTS_IN_A_QUERY = 100


def check_reachable(uri: str) -> None:
    MlflowClient(uri).search_experiments(max_results=1)


def web_application(folder: Path, script: str) -> Any:
    """MLflow's server of the folder's store, for uvicorn. Its page runs `script` first."""
    os.environ.update(
        _MLFLOW_SERVER_FILE_STORE=local_uri(folder), _MLFLOW_SERVER_ARTIFACT_ROOT=artifact_location(folder)
    )
    from flask import request

    # Its notices of deprecation are for MLflow's developers.
    with warnings.catch_warnings(action="ignore"):
        from mlflow.server import app, fastapi_app

    page = Path(app.static_folder, "index.html").read_text().replace("<head>", f"<head><script>{script}</script>", 1)
    app.before_request(lambda: (page, {"Cache-Control": "no-store"}) if request.path == "/" else None)
    return fastapi_app.app


def _create_database(path: Path) -> None:
    """It takes seconds, and MLflow can never finish one that an interruption has left half-made."""
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent, ignore_cleanup_errors=True) as scratch:
        check_reachable(local_uri(Path(scratch)))
        if not path.exists():
            Path(scratch, DATABASE).rename(path)


def _pages(search: Callable[..., Any], *arguments: object, **options: object) -> Iterator[Any]:
    token = None
    while True:
        page = search(*arguments, **options, page_token=token)
        yield from page
        if not (token := page.token):
            return


class MlflowStore:
    def __init__(
        self, uri: str | None, folder: Path, name: str, study_id: str, warn: Callable[[str], None] = lambda _: None
    ) -> None:
        """Without `uri`, the store is the one in the output folder."""
        # For an artifact root on S3.
        keep_from_cloud_metadata()
        if uri is None and not (folder / DATABASE).exists():
            _create_database(folder / DATABASE)
        self.client = MlflowClient(uri or local_uri(folder))
        self._study_id = study_id
        self._warn = warn
        self._own_folder = None if uri else folder
        if uri is None:
            relocate_artifacts(folder)
        self.experiment_id = self._experiment(name)
        self._files_sent: set[tuple[str, str]] = set()
        self.reload()

    def reload(self) -> None:
        """Reads what the user may have changed meanwhile."""
        self.runs: list[Held] = []
        """The study's, without the deleted ones."""
        self.others: list[Held] = []
        self.by_identity: dict[str, Held] = {}
        self._by_role: dict[Role, Held] = {}
        found = _pages(self.client.search_runs, [self.experiment_id], run_view_type=ViewType.ALL, max_results=200)
        runs = [
            Held(r.info.run_id, r.info.run_name, r.info.start_time, r.data.tags, r.info.lifecycle_stage == "deleted")
            for r in found
        ]
        # Of two with one identity, the one that is not deleted counts.
        for held in sorted(runs, key=lambda held: not held.is_deleted):
            is_ours = held.tags.get(STUDY, self._study_id * (IDENTITY in held.tags)) == self._study_id
            if not held.is_deleted:
                (self.runs if is_ours else self.others).append(held)
            if is_ours and IDENTITY in held.tags:
                self.by_identity[held.tags[IDENTITY]] = held
            elif is_ours and not held.is_deleted:
                self._by_role[role_of(held.tags)] = held

    def find(self, run: Run) -> Held | None:
        untagged = self._by_role.pop(role_of(run.tags), None)
        named = self.by_identity.get(run.identity)
        if untagged and (named is None or named.is_deleted):
            self.set_tags(untagged, {IDENTITY: run.identity})
            self.by_identity[run.identity] = untagged
        return self.by_identity.get(run.identity)

    def sync(self, run: Run) -> Held:
        """A run that the user has deleted stays so."""
        client = self.client
        content = digest(run.status, run.tags, run.metrics)
        if (held := self.find(run)) is None:
            tags = {STUDY: self._study_id, IDENTITY: run.identity}
            tags |= {PARENT: self.sync(run.parent).id} if run.parent else {}
            created = client.create_run(self.experiment_id, run.started, tags, run.name).info
            held = self.by_identity[run.identity] = Held(created.run_id, run.name, created.start_time, tags)
            self.runs.append(held)
        if held.tags.get(CONTENT) != content and not held.is_deleted:
            # MLflow refuses to change a parameter, so a run that has once been sent whole keeps those that it has.
            params = {} if CONTENT in held.tags else run.params
            client.log_batch(
                held.id,
                [Metric(*point) for point in run.metrics],
                [Param(key, value) for key, value in params.items()],
                [RunTag(key, value) for key, value in run.tags.items()],
            )
            lacks_files = not self._send_files(held.id, run)
            if run.status == "RUNNING":
                client.update_run(held.id, "RUNNING")
            else:
                client.set_terminated(held.id, run.status, run.ended)
            # Last, so that a run that was cut off half-way is sent again.
            client.set_tag(held.id, CONTENT, "lacks files" if lacks_files else content)
            held.tags |= run.tags | {CONTENT: content}
        return held

    def set_tags(self, held: Held, tags: dict[str, str]) -> None:
        if not held.is_deleted and (new := tags.items() - held.tags.items()):
            self.client.log_batch(held.id, tags=[RunTag(*tag) for tag in new])
            held.tags |= tags

    def move(self, held: Held, started: int) -> bool:
        """Says whether it now starts then. MLflow has no call for this, so only the folder's own store can do it."""
        if self._own_folder and held.started != started:
            move_run(self._own_folder, held.id, started)
            held.started = started
        return held.started == started

    def save_view(self, name: str, view: dict[str, object]) -> None:
        self.client.set_experiment_tag(self.experiment_id, f"mlflow.sharedViewState.{name}", json.dumps(view))

    def mark_earlier(self, identity: str) -> None:
        if held := self.by_identity.get(identity):
            self.set_tags(held, {"current": "false", CONTENT: "earlier"})

    def _experiment(self, name: str) -> str:
        """The one that has the study's runs, whatever the user has called it since."""
        client = self.client
        name_tag = f"{STUDY}.{self._study_id}"
        # A deleted experiment keeps its name, and restoring it would bring back everybody's deleted runs.
        for title in chain([name], (f"{name} ({number})" for number in count(2))):
            if (named := client.get_experiment_by_name(title)) is None or named.lifecycle_stage != "deleted":
                break
        found = named and self._with_runs([named.experiment_id])
        if not found:
            # A spec that has been given another name starts an experiment of its own.
            everyone = _pages(client.search_experiments)
            found = self._with_runs([e.experiment_id for e in everyone if e.tags.get(name_tag, name) == name])
        if title != name and (not found or (named and found == named.experiment_id)):
            self._warn(f"The MLflow experiment '{name}' is deleted, and stays so. The runs go to '{title}'.")
        found = found or (named.experiment_id if named else self._create_experiment(title))
        client.set_experiment_tag(found, name_tag, name)
        return found

    def _with_runs(self, experiments: list[str]) -> str | None:
        query = f"tags.`{STUDY}` = '{self._study_id}'"
        for first in range(0, len(experiments), _EXPERIMENTS_IN_A_QUERY):
            some = experiments[first : first + _EXPERIMENTS_IN_A_QUERY]
            if runs := self.client.search_runs(some, query, ViewType.ALL, 1):
                return runs[0].info.experiment_id
        return None

    def _create_experiment(self, title: str) -> str:
        try:
            return self.client.create_experiment(title, self._own_folder and artifact_location(self._own_folder))
        except MlflowException:
            # `ui` and a run that is under way may both get here.
            if made := self.client.get_experiment_by_name(title):
                return made.experiment_id
            raise

    def _send_files(self, run_id: str, run: Run) -> bool:
        """Artifacts have a store of their own, whose failure must not hold up the numbers."""
        try:
            for name, text in run.files.items():
                if (run_id, name) not in self._files_sent:
                    self.client.log_text(run_id, text, name)
                    self._files_sent.add((run_id, name))
            for path, artifact_folder in run.attachments.items():
                self.client.log_artifact(run_id, str(path), artifact_folder)
        except Exception as error:
            # Raises if the whole server is away, so that the run is sent again.
            root = self.client.get_experiment(self.experiment_id).artifact_location
            self._warn(
                f"MLflow's artifact root {root} cannot be written ({type(error).__name__}), so runs lack their files. "
                "Once it can, the same command sends them."
            )
            return False
        return True
