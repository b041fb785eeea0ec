"""A plug-in in the user's own files, with all that its results depend on."""

import os
import sys
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module, invalidate_caches
from importlib.util import cache_from_source
from pathlib import Path

from cil_bench.base.errors import InputError
from cil_bench.base.hashing import digest
from cil_bench.plugin import Plugin
from cil_bench.spec.opened_files import Reads, forget, forget_compiled, hash_now, opened_by, watching
from cil_bench.spec.user_code import classes_reading, code_files


@dataclass
class UserPlugin:
    path: Path
    plugin: Plugin
    code: dict[str, Path]
    """See `code_files`."""
    hashes: dict[Path, str]
    """Of the code, when it was imported."""
    data: dict[str, str] = field(default_factory=dict)
    """The hashes of the other files that it is known to read, by their paths from its folder."""
    edits: str = ""
    """Stands for those among them that have changed since the study first read them."""

    @property
    def code_digest(self) -> str:
        return digest(list(self.hashes.values()))

    @property
    def version(self) -> str:
        return "+".join(filter(None, [self.code_digest, self.edits]))

    @cached_property
    def classes_that_validate(self) -> set[str]:
        return {name for file in self.code.values() for name in classes_reading("validation", file)}

    def opened(self) -> dict[str, str | None]:
        """What this process has seen it open, apart from its unchanged code; by the paths from its folder."""
        others = opened_by(self.hashes).items()
        return {os.path.relpath(file, self.path.parent): h for file, h in others if self.hashes.get(file, "") != h}


_imported: dict[Path, UserPlugin] = {}


def import_plugin(path: Path) -> UserPlugin:
    if not (path / "__init__.py" if path.is_dir() else path).is_file():
        raise InputError(f"there is no Python file or package at {path}.")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    _forget_changed()
    invalidate_caches()
    code = code_files(path)
    for file in () if path.stem in sys.modules else code.values():
        forget_compiled(Path(cache_from_source(str(file))))
    try:
        with watching(code.values()):
            module = import_module(path.stem)
    except Exception as error:
        _unload(dict.fromkeys(code.values()))
        raise InputError(f"importing {path} failed: {type(error).__name__}: {error}") from None
    if not Path(module.__file__ or "").resolve().is_relative_to(path):
        raise InputError(f"another module is already named '{path.stem}'. Rename {path}.")
    if not isinstance(plugin := getattr(module, "plugin", None), Plugin):
        raise InputError(f"{path} must define `plugin = cil_bench.plugin.Plugin(...)`.")
    # Again, as it may have added to the module path, and its options name the modules that train.
    named = (getattr(kind, "implementation", "").rpartition(":")[0] for kind in (*plugin.heads, *plugin.parts))
    code = code_files(path, filter(None, named))
    for name, file in code.items():
        if (beside := path.parent / name).is_file() and beside.resolve() != file.resolve():
            raise InputError(f"{path.name} would get {file} in place of {beside}. Rename one of them.")
    _imported[path] = UserPlugin(path, plugin, code, {file: hash_now(file) for file in code.values()})
    return _imported[path]


def _forget_changed() -> None:
    """A notebook outlives edits. Its results must not be filed under files that they did not come from."""
    inputs = {path: opened_by(known.hashes) | known.hashes for path, known in _imported.items()}
    for path, files in inputs.items():
        if any(content is not None and content != hash_now(file) for file, content in files.items()):
            _unload(files)
            del _imported[path]


def _unload(files: Reads) -> None:
    forget(files)
    names = {str(file) for file in files}
    for name, module in list(sys.modules.items()):
        origin = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(origin, str) and name != "__main__" and os.path.realpath(origin) in names:
            del sys.modules[name]
