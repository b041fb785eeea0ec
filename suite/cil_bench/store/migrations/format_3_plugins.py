"""Gives today's versions to the stored trials of plug-ins in the user's own files.

Up to format 3, such a version was a digest of the code's bytes. The folder's `plugin-inputs.json` had the hash of each
data file when a trial first read it, and a second digest joined the version once a file differed from that.

Only the files themselves can show that an old version and a new one mean the same plug-in. So a run writes the pairs
that it has found into the folder, where they outlast an edit of a comment and serve readers that have no plug-in.
"""

import json
import re
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

from cil_bench.base.errors import InputError
from cil_bench.base.files import file_hash, write_text
from cil_bench.base.hashing import digest
from cil_bench.spec.syntax import syntax_hash
from cil_bench.spec.user_plugin import UserPlugin
from cil_bench.spec.values import Values

_INPUTS = "plugin-inputs.json"
_VERSIONS = "plugin-versions.json"
FILES = (_INPUTS, _VERSIONS)

# In a record, the plug-in's version follows the number that the head or part gives itself.
_PLUGIN_VERSION = re.compile(rb'"version": ?"\d+\+([0-9a-f+]+)"')


class PluginVersions:
    """Knows today's version for the old versions of plug-ins in one output folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._new_by_old: dict[str, str] = self._read(_VERSIONS)

    def migrated(self, record: Values, key: str) -> Values:
        """Returns the record with today's versions, as far as they are known. It keeps its key."""
        trial = record["trial"]
        for component in (trial["head"], *trial["parts"], *trial["first_task_parts"]):
            number, _, old = component["version"].partition("+")
            if old in self._new_by_old:
                component["version"] = f"{number}+{self._new_by_old[old]}"
                trial["stored_key"] = key
        return record

    def recognise(self, plugins: Sequence[UserPlugin]) -> None:
        """Finds the old versions that stand for these plug-ins. It writes nothing."""
        self._new_by_old = self._read(_VERSIONS)
        for plugin in plugins:
            for old in self._old_versions(plugin):
                self._new_by_old[old] = self._new_version(old, plugin)

    def save(self) -> None:
        if self._new_by_old != self._read(_VERSIONS):
            write_text(self._folder / _VERSIONS, json.dumps(self._new_by_old, indent=1))

    def refuse_unlisted_edits(self, plugins: Sequence[UserPlugin]) -> None:
        """Refuses to go on if a file has changed that a plug-in was seen to read, and that its version now lacks."""
        for plugin in plugins:
            old_versions = self._old_versions(plugin)
            if any(self._fits_present_data(old, plugin) for old in old_versions):
                continue
            counted = {file.resolve() for file in plugin.hashes}
            for old in old_versions:
                for name in self._edits(old, plugin):
                    file = (plugin.path.parent / name).resolve()
                    if file not in counted and _may_matter(name, plugin):
                        problem = f"{plugin.path.name} reads {file}, which has changed since it trained in this folder."
                        fix = "List it in Plugin(inputs=[...]), or in `ignored` if no result depends on it."
                        raise InputError(f"{problem} {fix}")

    def _old_versions(self, plugin: UserPlugin) -> list[str]:
        """Returns the stored trials' old versions whose code does what this plug-in's does, whatever their data."""
        old_codes = {_digest_of_bytes(plugin.sources.values()), self._archived_code(plugin)}
        old_codes |= {_code_of(old) for old, new in self._new_by_old.items() if _code_of(new) == plugin.code_digest}
        return [old for old in self._stored_versions if _code_of(old) in old_codes]

    @cached_property
    def _stored_versions(self) -> list[str]:
        versions: set[bytes] = set()
        for record in (self._folder / "trials").glob("*.json"):
            versions.update(_PLUGIN_VERSION.findall(record.read_bytes()))
        return sorted(version.decode() for version in versions)

    def _archived_code(self, plugin: UserPlugin) -> str | None:
        """Returns the old digest of the code in `plugins.zip`, if that differs only in comments and layout."""
        try:
            with zipfile.ZipFile(self._folder / "plugins.zip") as archive:
                sources = [archive.read(name) for name in plugin.code]
        except (OSError, KeyError, zipfile.BadZipFile):
            return None
        is_alike = list(map(syntax_hash, sources)) == [plugin.hashes[file] for file in plugin.code.values()]
        return _digest_of_bytes(sources) if is_alike else None

    def _new_version(self, old: str, plugin: UserPlugin) -> str:
        # No planned trial has this version, but the trial's model can still predict with this code.
        on_other_data = f"{plugin.code_digest}+{old}"
        known = self._new_by_old.get(old, on_other_data)
        if not self._fits_present_data(old, plugin):
            return on_other_data if known == plugin.version else known
        # The old version says nothing of files that were never seen to be opened, such as those opened in C.
        # They count as they were when the versions were first paired, so that a later edit trains again.
        seen = {(plugin.path.parent / name).resolve() for name in self._first_hashes(old)}
        has_seen_all_data = all(file.resolve() in seen for file in plugin.data)
        return plugin.version if has_seen_all_data or known == on_other_data else known

    def _fits_present_data(self, old: str, plugin: UserPlugin) -> bool:
        """Returns whether the old version stands for the data files as they are now."""
        edits = self._edits(old, plugin)
        real_edits = {name: hashes for name, hashes in edits.items() if _may_matter(name, plugin)}
        code = _code_of(old)
        return any(old == (f"{code}+{digest(some)}" if some else code) for some in (edits, real_edits))

    def _edits(self, old: str, plugin: UserPlugin) -> dict[str, tuple[str, str]]:
        """Returns the first and the present hash of each data file that has changed since a trial first read it."""
        edits = {}
        for name, first in self._first_hashes(old).items():
            file = plugin.path.parent / name
            if first is None:
                continue
            now = file_hash(file) if file.is_file() else ""
            if now != first:
                edits[name] = (first, now)
        return edits

    def _first_hashes(self, old: str) -> Mapping[str, str | None]:
        """Returns them by their paths from the plug-in's folder. A file that the plug-in wrote has `None`."""
        return self._read(_INPUTS).get(_code_of(old), {})

    def _read(self, name: str) -> dict[str, Any]:
        file = self._folder / name
        try:
            return json.loads(file.read_bytes()) if file.is_file() else {}
        except ValueError:
            raise InputError(f"{file} is damaged. Copy it again, or choose another --out.") from None


def _may_matter(name: str, plugin: UserPlugin) -> bool:
    """Returns whether a file that format 3 saw the plug-in read can have had a say in its results."""
    file = (plugin.path.parent / name).resolve()
    # Importing torch reads the source of its callers, so the command's own script was taken for a data file.
    is_command = file.name == "cil-bench"
    return not is_command and not plugin.ignores(file)


def _code_of(version: str) -> str:
    return version.partition("+")[0]


def _digest_of_bytes(sources: Iterable[bytes]) -> str:
    return digest([sha256(source).hexdigest() for source in sources])
