"""The user's plug-ins on a worker."""

import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cil_bench.files import explaining_cache_errors
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.opened_files import hash_now, watching
from cil_bench.store.storage import Storage
from cil_bench.worker.jobs import Event, Workspace

_catalogues: dict[str | None, Catalogue] = {}


def catalogue_of(workspace: Workspace) -> Catalogue:
    """With the code that the driver planned for: the user's own files if they are here and unchanged, else its copy."""
    if workspace.plugin_archive not in _catalogues:
        catalogue = Catalogue.installed()
        is_here = all(hash_now(Path(file)) == content for file, content in workspace.plugin_code.items())
        for path in map(Path, workspace.plugins):
            catalogue.add_file(path if is_here else _unpacked(workspace) / path.name)
        _catalogues[workspace.plugin_archive] = catalogue
    return _catalogues[workspace.plugin_archive]


def with_opened_files(events: Iterator[Event], catalogue: Catalogue) -> Iterator[Event]:
    code = [file for plugin in catalogue.user_plugins for file in plugin.hashes]
    told: set[tuple[str, str, str | None]] = set()
    with watching(code):
        for event in events:
            opened: dict[str, dict[str, str | None]] = {}
            for plugin in catalogue.user_plugins:
                for file, content in plugin.opened().items():
                    if (entry := (plugin.path.stem, file, content)) not in told:
                        told.add(entry)
                        opened.setdefault(plugin.path.stem, {})[file] = content
            yield event.model_copy(update={"opened": opened}) if opened else event


def _unpacked(workspace: Workspace) -> Path:
    assert workspace.plugin_archive
    archive = Storage(workspace.storage, workspace.lease).local_copy(workspace.plugin_archive)
    if not (folder := archive.with_suffix("")).exists():
        with (
            explaining_cache_errors(folder),
            tempfile.TemporaryDirectory(dir=folder.parent) as scratch,
            zipfile.ZipFile(archive) as files,
        ):
            files.extractall(Path(scratch, "files"))
            # Another worker may have been quicker.
            with suppress(OSError):
                Path(scratch, "files").rename(folder)
    return folder.resolve()
