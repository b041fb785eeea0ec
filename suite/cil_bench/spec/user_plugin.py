"""Imports a plug-in from the user's own files, and gives it a version that changes whenever its results could."""

import os
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property
from importlib import import_module, invalidate_caches
from importlib.util import cache_from_source
from pathlib import Path

from cil_bench.base.errors import InputError
from cil_bench.base.files import file_hash
from cil_bench.base.hashing import digest
from cil_bench.base.tracebacks import own_frames
from cil_bench.plugin import Plugin
from cil_bench.spec.syntax import syntax_hash
from cil_bench.spec.user_code import classes_reading, code_files
from cil_bench.spec.user_data import data_files


class EditedPluginError(InputError):
    """A plug-in's file has changed since its trials were planned."""


class UserPlugin:
    """A plug-in's file or package, with its code and data as they were when it was imported.

    Attributes:
        path: The file or package.
        plugin: The module's variable `plugin`.
        code: Its own files and the user's modules that it imports, as `code_files` names them.
        sources: The content of each file of the code.
        inputs: The absolute paths of what it lists as `inputs`.
        ignored: The absolute paths of what it lists as `ignored`.
        data: The other files that its results depend on.
        hashes: The `content_hash` of each file of the code and the data.
    """

    def __init__(self, path: Path, plugin: Plugin, code: dict[str, Path]) -> None:
        self.path = path
        self.plugin = plugin
        self.code = code
        self.sources = {file: file.read_bytes() for file in code.values()}
        self.inputs = [self._absolute(listed) for listed in plugin.inputs]
        self.ignored = [self._absolute(listed) for listed in plugin.ignored]
        self.data = data_files(self.sources, self.inputs, self.ignored)
        self.hashes = {file: syntax_hash(source) for file, source in self.sources.items()}
        self.hashes |= {file: content_hash(file) for file in self.data}
        self._modules_in_memory = set(_loaded_modules(self.sources).values())
        self._edited_file: Path | None = None

    @property
    def code_digest(self) -> str:
        return digest([self.hashes[file] for file in self.sources])

    @property
    def modules(self) -> set[str]:
        """The names of the top-level modules and packages that its code is in."""
        return _top_level_modules(self.code)

    @cached_property
    def version(self) -> str:
        """The digest of the code, followed by `+` and that of the data if there is any."""
        if not self.data:
            return self.code_digest
        # Moving the plug-in's folder changes none of these names.
        data = [(self._name_in_copy(file) or file.name, self.hashes[file]) for file in self.data]
        return f"{self.code_digest}+{digest(data)}"

    @cached_property
    def classes_that_validate(self) -> set[str]:
        """The names of its classes that read `ctx.validation`."""
        return {name for source in self.sources.values() for name in classes_reading("validation", source)}

    def contains(self, other: "UserPlugin") -> bool:
        """Tells whether it is the other plug-in, or imports a file of it."""
        return any(file.is_relative_to(other.path) for file in self.sources)

    def ignores(self, file: Path) -> bool:
        return any(file.resolve().is_relative_to(path.resolve()) for path in self.ignored)

    def refuse_missing_inputs(self) -> None:
        for path in self.inputs:
            if not path.exists():
                raise InputError(f"{self.path.name} lists {path} in `inputs`, but there is no such file or folder.")

    def refuse_edits(self) -> None:
        """Raises if the plug-in may have read a file in another state than the one that its version stands for.

        A module cannot change once Python has loaded it, so the user is free to edit its file from then on.
        """
        not_yet_loaded = self.hashes.keys() - self._modules_in_memory
        newly_loaded = set(_loaded_modules(not_yet_loaded).values())
        data = [file for file in self.data if file not in self._modules_in_memory]
        for file in [*newly_loaded, *data]:
            if content_hash(file) != self.hashes[file]:
                # Undoing the edit does not clear this, since the plug-in may keep what it has read.
                self._edited_file = file
        self._modules_in_memory |= newly_loaded
        if self._edited_file:
            raise _changed_during_run(self._edited_file)

    def files_to_copy(self) -> dict[str, bytes]:
        """Returns the code and the data in its folder, by their paths in a copy for a worker or a logged model."""
        files = {}
        for file in self.data:
            if name := self._name_in_copy(file):
                if content_hash(file) != self.hashes[file]:
                    raise _changed_during_run(file)
                files[name] = file.read_bytes()
        return files | {name: self.sources[file] for name, file in self.code.items()}

    def is_up_to_date(self) -> bool:
        """Returns whether importing it afresh would give the same plug-in."""
        if self._edited_file:
            return False
        if any(not file.is_file() or file.read_bytes() != source for file, source in self.sources.items()):
            return False
        if data_files(self.sources, self.inputs, self.ignored) != self.data:
            return False
        return all(content_hash(file) == self.hashes[file] for file in self.data)

    def _absolute(self, listed: str | Path) -> Path:
        folder = self.path if self.path.is_dir() else self.path.parent
        return Path(os.path.normpath(folder / Path(listed).expanduser()))

    def _name_in_copy(self, file: Path) -> str | None:
        """Returns `None` for a file outside the plug-in's folder, where the code would not look for a copy."""
        folder = self.path.parent
        return file.relative_to(folder).as_posix() if file.is_relative_to(folder) else None


def content_hash(file: Path) -> str:
    """Hashes a Python file's syntax or any other file's bytes. It returns "" if the file cannot be read."""
    try:
        return syntax_hash(file.read_bytes()) if file.suffix == ".py" else file_hash(file)
    except OSError:
        return ""


def _changed_during_run(file: Path) -> EditedPluginError:
    fix = "Run again to train with the new one throughout. If the plug-in writes it, list it in Plugin(ignored=[...])."
    return EditedPluginError(f"{file} changed during the run. {fix}")


_imported: dict[Path, UserPlugin] = {}


def import_plugin(path: Path) -> UserPlugin:
    """Imports the file or package, afresh if any of its files has changed since this process last did."""
    main_file = path / "__init__.py" if path.is_dir() else path
    if not main_file.is_file():
        raise InputError(f"there is no Python file or package at {path}.")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    _unload_edited_plugins()
    invalidate_caches()
    plugin = _plugin_variable(path)
    # The code is looked for only now, as the import may have added to `sys.path`, and the options name more modules.
    code = code_files(path, _implementing_modules(plugin))
    for name, file in code.items():
        beside = path.parent / name
        if beside.is_file() and beside.resolve() != file.resolve():
            raise InputError(f"{path.name} would get {file} in place of {beside}. Rename one of them.")
    _imported[path] = UserPlugin(path, plugin, code)
    return _imported[path]


def _plugin_variable(path: Path) -> Plugin:
    """Imports the module, and returns its `plugin`."""
    code = code_files(path)
    files = list(code.values())
    if path.stem not in sys.modules:
        _delete_compiled(files)
    try:
        module = import_module(path.stem)
    except Exception as error:
        _unload(files)
        problem = f"importing {path} failed: {type(error).__name__}: {error}"
        raise InputError(f"{problem}\n{own_frames(error, _top_level_modules(code))}".rstrip()) from None
    if not Path(module.__file__ or "").resolve().is_relative_to(path):
        raise InputError(f"another module is already named '{path.stem}'. Rename {path}.")
    plugin = getattr(module, "plugin", None)
    if not isinstance(plugin, Plugin):
        raise InputError(f"{path} must define `plugin = cil_bench.plugin.Plugin(...)`.")
    return plugin


def _top_level_modules(code: Iterable[str]) -> set[str]:
    return {name.partition("/")[0].removesuffix(".py") for name in code}


def _implementing_modules(plugin: Plugin) -> list[str]:
    """Returns the modules that its heads and parts name, as in `implementation = "module:Class"`."""
    implementations = [getattr(options, "implementation", "") for options in (*plugin.heads, *plugin.parts)]
    return [implementation.rpartition(":")[0] for implementation in implementations if ":" in implementation]


def _unload_edited_plugins() -> None:
    """Unloads what a long-lived process, such as a notebook, imported before an edit."""
    for path, known in list(_imported.items()):
        if not known.is_up_to_date():
            _unload(known.hashes)
            del _imported[path]


def _unload(files: Collection[Path]) -> None:
    for name in _loaded_modules(files):
        del sys.modules[name]
    _delete_compiled(files)


def _loaded_modules(files: Collection[Path]) -> dict[str, Path]:
    """Returns those of the files that Python has loaded, by their modules' names."""
    by_real_path = {os.path.realpath(file): file for file in files if file.suffix == ".py"}
    if not by_real_path:
        return {}
    # Resolving the paths of thousands of modules is slow, so most are ruled out by their file's name.
    file_names = tuple({file.name for file in files} | {file.resolve().name for file in files})
    loaded = {}
    for name, module in list(sys.modules.items()):
        # A lazy module would answer `getattr` by importing things.
        origin = getattr(module, "__dict__", {}).get("__file__")
        if name == "__main__" or not isinstance(origin, str) or not origin.endswith(file_names):
            continue
        if file := by_real_path.get(os.path.realpath(origin)):
            loaded[name] = file
    return loaded


def _delete_compiled(files: Iterable[Path]) -> None:
    """Deletes `.pyc` files, which Python would trust after an edit that kept the size and came within a second."""
    for file in files:
        if file.suffix == ".py":
            with suppress(OSError):
                Path(cache_from_source(str(file))).unlink()
