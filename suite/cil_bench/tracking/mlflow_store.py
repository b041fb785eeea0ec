"""Brings an MLflow experiment into line with a study. Sending the same run twice changes nothing."""

import json
import logging
import os
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from cil_bench.base.hashing import digest
from cil_bench.store.file_systems import keep_from_cloud_metadata
from cil_bench.tracking.environment import DATABASE, LOCAL_ONLY, local_uri
from cil_bench.tracking.run_description import ATTEMPT_TAG, Run, milliseconds
from cil_bench.tracking.sqlite_edits import artifact_location, move_run, relocate_artifacts
from cil_bench.tracking.stored_runs import (
    CONTENT_TAG,
    IDENTITY_TAG,
    LINK_TEXT,
    NOTE_TAG,
    OUR_NAME_TAG,
    PARENT_TAG,
    STUDY_TAG,
    FallbackIdentity,
    StoredRun,
    fallback_identity,
)
from cil_bench.tracking.table_columns import ranking_path

# MLflow reads these variables when it is imported.
os.environ.update(LOCAL_ONLY, MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT="true")
# MLflow's own retries could create a run twice; the tracker looks before it tries again.
os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "0"
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")

from mlflow import MlflowClient, MlflowException
from mlflow.entities import Metric, Param, RunTag, ViewType

logging.getLogger("mlflow").setLevel(logging.ERROR)

_EXPERIMENTS_IN_A_QUERY = 100
_FOR_UPLOADS = {"MLFLOW_HTTP_REQUEST_TIMEOUT": 600, "MLFLOW_HTTP_REQUEST_MAX_RETRIES": 3}


class MlflowStore:
    """A study's experiment in an MLflow store, with a copy of what it knows of the runs there.

    Attributes:
        client: MLflow's own client.
        experiment_id: The experiment that has the study's runs.
        runs: The study's runs, without those that were deleted when they were read.
        foreign_runs: The experiment's other runs that are not deleted, such as the user's own.
        by_identity: The study's runs by their identities, with the deleted ones.
    """

    def __init__(
        self, uri: str | None, folder: Path, name: str, study_id: str, warn: Callable[[str], None] = lambda _: None
    ) -> None:
        """Opens or creates the experiment `name`. Without `uri`, the store is the one in the output folder."""
        # The store's artifact root may be on S3.
        keep_from_cloud_metadata()
        if uri is None and not (folder / DATABASE).exists():
            _create_database(folder / DATABASE)
        self.client = MlflowClient(uri or local_uri(folder))
        self._study_id = study_id
        self._warn = warn
        self._own_folder = None if uri else folder
        if uri is None:
            relocate_artifacts(folder)
        self.experiment_id = self._open_experiment(name)
        self._files_sent: set[tuple[str, str]] = set()
        self.reload()

    def reload(self) -> None:
        """Reads the experiment's runs anew, since the user may have changed them."""
        self.runs: list[StoredRun] = []
        self.foreign_runs: list[StoredRun] = []
        self.by_identity: dict[str, StoredRun] = {}
        self._without_identity: dict[FallbackIdentity, StoredRun] = {}
        # Deleted runs come first, so that of two with one identity, the one that is not deleted counts.
        for stored in sorted(self._read_runs(), key=lambda stored: not stored.is_deleted):
            if not self._is_of_this_study(stored):
                if not stored.is_deleted:
                    self.foreign_runs.append(stored)
                continue
            if not stored.is_deleted:
                self.runs.append(stored)
            if IDENTITY_TAG in stored.tags:
                self.by_identity[stored.tags[IDENTITY_TAG]] = stored
            elif not stored.is_deleted:
                self._without_identity[fallback_identity(stored.tags)] = stored

    def find(self, run: Run) -> StoredRun | None:
        """Returns the stored run that has this run's identity. One whose identity tag was removed gets it back."""
        untagged = self._without_identity.pop(fallback_identity(run.tags), None)
        tagged = self.by_identity.get(run.identity)
        if tagged and not tagged.is_deleted:
            return tagged
        if untagged := untagged or self._stripped(run):
            self.set_tags(untagged, {STUDY_TAG: self._study_id, IDENTITY_TAG: run.identity, OUR_NAME_TAG: run.name})
            self.by_identity[run.identity] = untagged
        return self.by_identity.get(run.identity)

    def _stripped(self, run: Run) -> StoredRun | None:
        """Takes back a run that has lost all our tags. No other has both its name and its start, to the millisecond."""
        for stored in self.foreign_runs:
            if (stored.name, stored.started) == (run.name, run.started) and STUDY_TAG not in stored.tags:
                self.foreign_runs.remove(stored)
                self.runs.append(stored)
                return stored
        return None

    def sync(self, run: Run) -> StoredRun:
        """Creates or updates the run in the store, and returns it. A run that the user has deleted stays so."""
        stored = self.find(run)
        if stored and stored.attempt < int(run.tags.get(ATTEMPT_TAG, 1)):
            # MLflow cannot take values back, so the new training would share its curves with the one before.
            self.set_tags(stored, {"current": "false", IDENTITY_TAG: f"{run.identity}-{stored.id}"})
            stored = None
        if stored is None:
            stored = self._create_run(run)
        content = digest(run.status, run.tags, run.metrics)
        if stored.tags.get(CONTENT_TAG) != content and not stored.is_deleted:
            self._send(run, stored, content)
        return stored

    def upload(self, stored: StoredRun, folder: str, artifact_folder: str) -> None:
        """Sends large files with time and retries. Unlike creating a run, doing that twice does no harm."""
        before = {name: os.environ[name] for name in _FOR_UPLOADS}
        os.environ.update({name: str(max(value, int(before[name]))) for name, value in _FOR_UPLOADS.items()})
        try:
            self.client.log_artifacts(stored.id, folder, artifact_folder)
        finally:
            os.environ.update(before)

    def path_of(self, stored: StoredRun) -> str:
        """Returns the end of the address of the run's page."""
        return f"#/experiments/{self.experiment_id}/runs/{stored.id}"

    def set_tags(self, stored: StoredRun, tags: dict[str, str]) -> None:
        """Sends those of the tags that the run does not have yet, unless it is deleted."""
        changed = [RunTag(name, value) for name, value in tags.items() if stored.tags.get(name) != value]
        if changed and not stored.is_deleted:
            self.client.log_batch(stored.id, tags=changed)
            stored.tags |= tags

    def move(self, stored: StoredRun, started: int) -> bool:
        """Tries to give the run another start, and says whether it now has it.

        MLflow has no call for this, so it works only in the output folder's own store.
        """
        if self._own_folder and stored.started != started:
            move_run(self._own_folder, stored.id, started)
            stored.started = started
        return stored.started == started

    def save_view(self, name: str, view: dict[str, object]) -> None:
        """Saves a choice of columns as a shared view of the experiment."""
        # MLflow's menu lists only views in this envelope.
        envelope = {"name": name, "createdAt": milliseconds(time.time()), "state": json.dumps(view)}
        self.client.set_experiment_tag(self.experiment_id, f"mlflow.sharedViewState.{name}", json.dumps(envelope))

    def mark_earlier(self, identity: str) -> None:
        """Tags a run whose trial the spec no longer asks for. If the trial returns, its run is sent again."""
        if stored := self.by_identity.get(identity):
            self.set_tags(stored, {"current": "false", CONTENT_TAG: "earlier"})

    def _read_runs(self) -> Iterator[StoredRun]:
        found = _all_pages(self.client.search_runs, [self.experiment_id], run_view_type=ViewType.ALL, max_results=200)
        for run in found:
            is_deleted = run.info.lifecycle_stage == "deleted"
            yield StoredRun(run.info.run_id, run.info.run_name, run.info.start_time, run.data.tags, is_deleted)

    def _is_of_this_study(self, stored: StoredRun) -> bool:
        """Says whether the run is this study's. If the user has removed the study's tag, our others are enough."""
        if STUDY_TAG in stored.tags:
            return stored.tags[STUDY_TAG] == self._study_id
        return IDENTITY_TAG in stored.tags or stored.looks_like_ours

    def _create_run(self, run: Run) -> StoredRun:
        """Creates the run with only the tags by which it is found and nested, and a description of links."""
        tags = {STUDY_TAG: self._study_id, IDENTITY_TAG: run.identity, OUR_NAME_TAG: run.name}
        links = f"[{LINK_TEXT}]({ranking_path(self.experiment_id)})"
        tags[NOTE_TAG] = links
        if ATTEMPT_TAG in run.tags:
            tags[ATTEMPT_TAG] = run.tags[ATTEMPT_TAG]
        if run.parent:
            tags[PARENT_TAG] = self.sync(run.parent).id
        created = self.client.create_run(self.experiment_id, run.started, tags, run.name).info
        stored = StoredRun(created.run_id, run.name, created.start_time, tags)
        self.by_identity[run.identity] = stored
        self.runs.append(stored)
        if run.tags["kind"] == "study":
            links = f"[The leaderboard and its figures]({self.path_of(stored)}/artifacts) · {links}"
            self.set_tags(stored, {NOTE_TAG: links})
        return stored

    def _send(self, run: Run, stored: StoredRun, content: str) -> None:
        """Sends all that the run should hold, and then notes its digest `content`."""
        # MLflow refuses to change a parameter, so a run that has once been sent whole keeps those that it has.
        params = {} if CONTENT_TAG in stored.tags else run.params
        self.client.log_batch(
            stored.id,
            [Metric(*point) for point in run.metrics],
            [Param(name, value) for name, value in params.items()],
            [RunTag(name, value) for name, value in run.tags.items()],
        )
        has_files = self._send_files(stored.id, run)
        if run.status == "RUNNING":
            self.client.update_run(stored.id, "RUNNING")
        else:
            self.client.set_terminated(stored.id, run.status, run.ended)
        # This comes last, so that a run that was cut off half-way is sent again.
        self.client.set_tag(stored.id, CONTENT_TAG, content if has_files else "lacks files")
        stored.tags |= run.tags | {CONTENT_TAG: content}

    def _send_files(self, run_id: str, run: Run) -> bool:
        """Sends the run's artifacts, and says whether they arrived.

        Artifacts have a store of their own, whose failure must not hold up the numbers.
        """
        try:
            for name, text in run.files.items():
                if (run_id, name) not in self._files_sent:
                    self.client.log_text(run_id, text, name)
                    self._files_sent.add((run_id, name))
            for path, artifact_folder in run.attachments.items():
                self.client.log_artifact(run_id, str(path), artifact_folder)
        except Exception as error:
            # This call raises if the whole server is away, so that the run is sent again.
            root = self.client.get_experiment(self.experiment_id).artifact_location
            self._warn(
                f"MLflow's artifact root {root} cannot be written ({type(error).__name__}), so runs lack their files. "
                "Once it can, the same command sends them."
            )
            return False
        return True

    def _open_experiment(self, name: str) -> str:
        """Returns the id of the experiment that has the study's runs, whatever the user has called it since.

        If no experiment has any, it is the one that has the study's name, which is created if need be.
        """
        title, titled_id = self._first_usable_title(name)
        # This tag of an experiment says under which name the study last wrote to it.
        name_tag = f"{STUDY_TAG}.{self._study_id}"
        experiment_id = self._experiment_with_our_runs([titled_id]) if titled_id else None
        if experiment_id is None:
            # A spec that has been given another name starts an experiment of its own.
            experiments = _all_pages(self.client.search_experiments)
            possible = [each.experiment_id for each in experiments if each.tags.get(name_tag, name) == name]
            experiment_id = self._experiment_with_our_runs(possible)
        if title != name and experiment_id in (None, titled_id):
            self._warn(f"The MLflow experiment '{name}' is deleted, and stays so. The runs go to '{title}'.")
        if experiment_id is None:
            experiment_id = titled_id if titled_id else self._create_experiment(title)
        self.client.set_experiment_tag(experiment_id, name_tag, name)
        return experiment_id

    def _first_usable_title(self, name: str) -> tuple[str, str | None]:
        """Returns the first of `name`, `name (2)` and so on that no deleted experiment has, and its experiment's id.

        A deleted experiment keeps its name, and restoring it would bring back everybody's deleted runs.
        """
        title = name
        number = 1
        while True:
            experiment = self.client.get_experiment_by_name(title)
            if experiment is None:
                return title, None
            if experiment.lifecycle_stage != "deleted":
                return title, experiment.experiment_id
            number += 1
            title = f"{name} ({number})"

    def _experiment_with_our_runs(self, experiment_ids: list[str]) -> str | None:
        """Returns one of the experiments that has a run of this study, if any has."""
        query = f"tags.`{STUDY_TAG}` = '{self._study_id}'"
        for start in range(0, len(experiment_ids), _EXPERIMENTS_IN_A_QUERY):
            batch = experiment_ids[start : start + _EXPERIMENTS_IN_A_QUERY]
            if runs := self.client.search_runs(batch, query, ViewType.ALL, max_results=1):
                return runs[0].info.experiment_id
        return None

    def _create_experiment(self, title: str) -> str:
        artifacts = artifact_location(self._own_folder) if self._own_folder else None
        try:
            return self.client.create_experiment(title, artifacts)
        except MlflowException:
            # `ui` and a run that is under way may both get here.
            if existing := self.client.get_experiment_by_name(title):
                return existing.experiment_id
            raise


def check_reachable(uri: str) -> None:
    """Asks the store a question, and lets its error through if it cannot answer."""
    MlflowClient(uri).search_experiments(max_results=1)


def web_application(folder: Path, script: str) -> Any:
    """Returns MLflow's server of the folder's store, for uvicorn. Its page runs the JavaScript `script` first."""
    os.environ["_MLFLOW_SERVER_FILE_STORE"] = local_uri(folder)
    os.environ["_MLFLOW_SERVER_ARTIFACT_ROOT"] = artifact_location(folder)
    from flask import request

    # Its notices of deprecation are for MLflow's developers.
    with warnings.catch_warnings(action="ignore"):
        from mlflow.server import app, fastapi_app

    # The page asks for a cloud's download link before each preview, and reads the file itself when there is none.
    logging.getLogger("mlflow.server.handlers").addFilter(lambda record: "Presigned" not in record.getMessage())
    original_page = Path(app.static_folder, "index.html").read_text()
    page = original_page.replace("<head>", f"<head><script>{script}</script>", 1)

    def serve_our_page() -> tuple[str, dict[str, str]] | None:
        """Answers a request for the start page, and leaves all others to MLflow."""
        return (page, {"Cache-Control": "no-store"}) if request.path == "/" else None

    app.before_request(serve_our_page)
    return fastapi_app.app


def _create_database(path: Path) -> None:
    """Creates MLflow's database in a scratch folder, and then moves it to `path`.

    Creating it takes seconds, and MLflow can never finish one that an interruption has left half-made.
    """
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent, ignore_cleanup_errors=True) as scratch:
        # MLflow creates a database at its first use.
        check_reachable(local_uri(Path(scratch)))
        if not path.exists():
            Path(scratch, DATABASE).rename(path)


def _all_pages(search: Callable[..., Any], *arguments: object, **options: object) -> Iterator[Any]:
    """Yields every result of one of MLflow's searches, which answer a page at a time."""
    token = None
    while True:
        page = search(*arguments, **options, page_token=token)
        yield from page
        token = page.token
        if not token:
            return
