"""Loads the user's plug-ins on a worker, which may be on a machine that does not have their files."""

import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

from cil_bench.base.files import explaining_cache_errors
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.user_plugin import content_hash
from cil_bench.store.storage import Storage
from cil_bench.worker.jobs import Workspace

_catalogues_by_archive: dict[str | None, Catalogue] = {}


def catalogue_of(workspace: Workspace) -> Catalogue:
    """Returns the catalogue that the driver planned with. A worker loads it once, and keeps it for later jobs."""
    if workspace.plugin_archive not in _catalogues_by_archive:
        _catalogues_by_archive[workspace.plugin_archive] = _load_catalogue(workspace)
    return _catalogues_by_archive[workspace.plugin_archive]


def _load_catalogue(workspace: Workspace) -> Catalogue:
    """Uses the user's own files if they are here and unchanged, and otherwise the driver's copy of them."""
    planned_hashes = {Path(file): planned for file, planned in workspace.plugin_code.items()}
    has_own_files = all(content_hash(file) == planned for file, planned in planned_hashes.items())
    catalogue = Catalogue.installed()
    for path in map(Path, workspace.plugins):
        catalogue.add_file(path if has_own_files else _unpacked_copy(workspace) / path.name)
    for plugin in catalogue.user_plugins:
        # Even a copy may read a file at its original path. `refuse_edits` must hold that to what was planned.
        plugin.hashes |= {file: planned_hashes[file] for file in plugin.data if file in planned_hashes}
    return catalogue


def _unpacked_copy(workspace: Workspace) -> Path:
    """Returns the folder in this machine's cache that holds the driver's copy, and unpacks it there if need be."""
    assert workspace.plugin_archive
    archive = Storage(workspace.storage, workspace.lease).local_copy(workspace.plugin_archive)
    folder = archive.with_suffix("")
    if not folder.exists():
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
