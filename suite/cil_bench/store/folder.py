"""Reads and writes the output folder's records, and holds the folder for one run at a time."""

import json
import re
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from filelock import Timeout

from cil_bench.base.errors import InputError
from cil_bench.base.files import write_text
from cil_bench.base.locks import exclusive_lock, has_flock
from cil_bench.store import migrations
from cil_bench.store.migrations.format_3_plugins import PluginVersions
from cil_bench.store.records import Manifest, Record

_MANIFEST = "study.json"
# These are all made from the records, and can be made again.
DERIVED = (
    "results.csv",
    "accuracy.csv",
    "classes.csv",
    "search.csv",
    "drift.csv",
    "anytime.csv",
    "losses.csv",
    "logged.csv",
    "metrics.csv",
    "leaderboard",
    "gallery",
    "analysis",
    "mlflow.db",
    "resolved-spec.yaml",
    "plugins.zip",
)


class FolderBusyError(InputError):
    """A run is writing to the folder."""


def default_folder(study_name: str) -> Path:
    """Returns the output folder of a study that is run without `--out`."""
    safe_name = re.sub(r"[^\w.-]+", "-", study_name).strip(".-")
    return Path("runs") / (safe_name or "study")


class OutputFolder:
    """Gives access to a study's output folder: its manifest in `study.json`, and each trial's record in `trials/`.

    `path` is where the files are on this machine. `str(folder)` is what the user named, which may be a URI.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()

    def __str__(self) -> str:
        return str(self.path)

    @property
    def checkpoints(self) -> str:
        """Returns where the checkpoints go unless the spec names another storage."""
        return f"{self}/checkpoints"

    @property
    def has_manifest(self) -> bool:
        return (self.path / _MANIFEST).exists()

    @cached_property
    def plugin_versions(self) -> PluginVersions:
        return PluginVersions(self.path)

    def manifest(self) -> Manifest:
        """Reads the manifest, in the present format. Raises an InputError if it is missing or unreadable."""
        file = self.path / _MANIFEST
        if not file.is_file():
            raise InputError(f"{self} {self._what_it_is_instead()}")
        try:
            values = json.loads(file.read_bytes())
            if values["format"] > migrations.FORMAT:
                raise InputError(f"{self} has format {values['format']}, from a newer cil-bench. Upgrade it.")
            return Manifest.model_validate(migrations.manifest(values))
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"{file} is half-written or damaged. Delete it and run the spec again: results are kept."
            ) from None

    def _what_it_is_instead(self) -> str:
        """Says what a path without a manifest is, as the rest of a sentence that starts with that path."""
        if (self.path / "trials").is_dir():
            return "is half-written: it has trials but no study.json. Copy it again, or run its spec into it."
        if not self.path.is_dir():
            return "is not a folder. Name the --out folder of a run."
        has_visible_files = any(self.path.glob("[!.]*"))
        what = "has no study.json, so cil-bench did not write it" if has_visible_files else "is empty"
        return f"{what}. Name the --out folder of a run."

    def planned_manifest(self) -> Manifest:
        """Reads the manifest, and refuses one that lists no rows yet."""
        manifest = self.manifest()
        if not manifest.rows:
            raise InputError(f"{self} has no results: its run ended before any trial was planned.")
        return manifest

    def save_manifest(self, manifest: Manifest) -> None:
        write_text(self.path / _MANIFEST, manifest.model_dump_json(indent=1))

    def record(self, key: str | None) -> Record | None:
        """Reads a trial's record. A damaged one counts as missing, and the trial's checkpoint then restores it."""
        if key is None:
            return None
        try:
            values = json.loads(self._record_file(key).read_bytes())
            values = migrations.record(values, key)
            record = Record.model_validate(self.plugin_versions.migrated(values, key))
        except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
            return None
        if record.trial.key == key:
            return record
        # Descriptions have gained a key since it was stored, which changes its identity and not its name.
        return record.model_copy(update={"trial": record.trial.changed(stored_key=key)})

    def record_keys(self) -> list[str]:
        return sorted(file.stem for file in (self.path / "trials").glob("*.json"))

    def has_record_file(self, key: str) -> bool:
        return self._record_file(key).exists()

    def save_record(self, record: Record) -> None:
        write_text(self._record_file(record.trial.key), record.model_dump_json())

    def keep_replaced(self, record: Record) -> None:
        """Keeps a copy of a record that is about to be replaced by that of a new training."""
        name = f"{record.trial.key}-{record.attempt}.json"
        write_text(self.path / "trials" / "replaced" / name, record.model_dump_json())

    def copy_aside(self) -> Path:
        """Copies the present study, without checkpoints or MLflow's store, to a new folder under `earlier/`."""
        manifest = self.manifest().model_copy(update={"earlier": []})
        name = default_folder(manifest.name).name
        number = 1
        while (self.path / "earlier" / f"{number}-{name}").exists():
            number += 1
        copy = OutputFolder(self.path / "earlier" / f"{number}-{name}")

        for path in self._files_of_study(manifest):
            target = copy.path / path.relative_to(self.path)
            target.parent.mkdir(parents=True, exist_ok=True)
            if path.is_dir():
                shutil.copytree(path, target)
            else:
                shutil.copy(path, target)
        copy.save_manifest(manifest)
        return copy.path

    def _files_of_study(self, manifest: Manifest) -> list[Path]:
        """Returns the tables, figures, tuned specs and records that belong to the manifest's rows and candidates."""
        keys = {row.key for row in manifest.rows if row.key}
        keys |= {candidate.key for candidate in manifest.candidates}
        paths = [self.path / name for name in DERIVED if name != "mlflow.db"]
        paths += self.path.glob("tuned*.yaml")
        paths += [self._record_file(key) for key in keys]
        return [path for path in paths if path.exists()]

    def check_usable(self) -> None:
        """Refuses a folder that is busy, or that holds someone else's files."""
        if (self.path / ".lock").exists():
            # Taking the lock raises if a run holds it.
            with self.locked():
                pass
        if self.has_manifest:
            self.manifest()
        elif self.path.is_file():
            raise InputError(f"--out {self} is a file. Name a folder.")
        elif not (self.path / "trials").is_dir():
            for name in (*DERIVED, "checkpoints"):
                if (self.path / name).exists():
                    raise InputError(f"{self} has a {name} that cil-bench did not write. Choose another --out.")

    @contextmanager
    def claimed(self) -> Iterator[Manifest]:
        """Creates the folder if need be, holds it for one run, and yields its manifest."""
        try:
            (self.path / "trials").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot create --out {self}: {error.strerror}.") from None
        with self.locked():
            if not self.has_manifest:
                self.save_manifest(Manifest(id=uuid.uuid4().hex[:12]))
            yield self.manifest()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Holds the folder's lock, or raises a FolderBusyError. The system frees it if the process is killed."""
        lock = exclusive_lock(self.path / ".lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            if has_flock(self.path):
                raise FolderBusyError(f"another run is using {self}. Wait for it, or choose another --out.") from None
            raise FolderBusyError(
                f"a run is using {self}, or was killed on another host: its file system has no flock to tell which. "
                f"If none is under way, delete {lock.lock_file}"
            ) from None
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def kept_current(self, is_ours: Callable[[], bool], say: Callable[[str], None]) -> Iterator[None]:
        """Does nothing here. A `RemoteFolder` keeps sending what the block writes to its URI."""
        yield

    def send(self) -> None:
        """Does nothing here. A `RemoteFolder` sends what has been written to its URI."""

    def _record_file(self, key: str) -> Path:
        return self.path / "trials" / f"{key}.json"
