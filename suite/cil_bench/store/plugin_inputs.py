"""Remembers which data files a study's plug-ins read, so that an edit of one gives their trials new keys.

Such a file shows only once a trial runs, too late for that trial's key. So the folder keeps the hash that the file had
then, and later keys say how the files differ from that. Undoing an edit brings the earlier results back.
"""

import json
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from cil_bench.base.errors import InputError
from cil_bench.base.files import write_text
from cil_bench.base.hashing import digest
from cil_bench.spec.opened_files import hash_now
from cil_bench.spec.user_plugin import UserPlugin
from cil_bench.store.folder import OutputFolder

Opened = Mapping[str, Mapping[str, str | None]]
"""`UserPlugin.opened`, by the plug-in's name."""


class PluginInputs:
    def __init__(self, folder: OutputFolder, plugins: Sequence[UserPlugin], say: Callable[[str], None]) -> None:
        self._file = folder.path / "plugin-inputs.json"
        self._say = say
        self._plugins = {plugin.path.stem: plugin for plugin in plugins}
        self._first: dict[str, dict[str, str | None]] = {}
        try:
            with suppress(FileNotFoundError):
                self._first = json.loads(self._file.read_bytes())
        except ValueError:
            raise InputError(f"{self._file} is damaged. Copy it again, or choose another --out.") from None
        for plugin in plugins:
            first = {name: content for name, content in self._first.get(plugin.code_digest, {}).items() if content}
            plugin.data = {name: hash_now(plugin.path.parent / name) for name in first}
            edits = {name: (first[name], now) for name, now in plugin.data.items() if now != first[name]}
            plugin.edits = digest(edits) if edits else ""

    def note(self, opened: Opened) -> None:
        for name, files in opened.items():
            for file, content in files.items():
                self._note(self._plugins[name], file, content)
        write_text(self._file, json.dumps(self._first, indent=1))

    def _note(self, plugin: UserPlugin, name: str, content: str | None) -> None:
        first = self._first.setdefault(plugin.code_digest, {})
        file = plugin.path.parent / name
        if content is None:
            first[name] = None
            plugin.data.pop(name, None)
        elif first.get(name, "") is not None and file.is_file():
            if name not in plugin.data:
                first[name] = plugin.data[name] = plugin.hashes.get(file.resolve()) or content
            if content != plugin.data[name]:
                # No file has this hash, so the keys that these results are under never come back.
                first[name] = uuid.uuid4().hex
                self._say(f"Warning: {file} changed during the run. Run again to train with the new one throughout.")
