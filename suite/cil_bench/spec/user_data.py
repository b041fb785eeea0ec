"""Finds a plug-in's data files before it runs: those that it lists as `inputs`, and those that its code names.

A file whose name the code computes cannot be found here. `cil-bench check` reports it if the plug-in does not list it.
"""

import ast
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from cil_bench.spec.syntax import called_name, syntax_nodes, text_of
from cil_bench.spec.user_code import belongs_to_user, code_files

# The path `HERE / "data" / "priors" / "first.npy"` is put together from three names.
_MOST_NAMES_IN_A_PATH = 4
_WRITING_METHODS = {"write_text", "write_bytes"}
_SAVING_FUNCTIONS = {"save", "savez", "savetxt", "savefig", "to_csv", "FileHandler"}
_WRITING_MODES = {"w", "wb", "wt", "w+", "a", "ab", "at", "a+"}
_PATH_BUILDERS = {"Path", "str", "join", "joinpath", "with_name"}


def data_files(code: Collection[Path], inputs: Iterable[Path], ignored: Collection[Path]) -> list[Path]:
    """Returns the files besides `code` on which a plug-in's results depend. `inputs` and `ignored` may be folders."""
    waiting: list[Path] = []
    for path in inputs:
        waiting += _files_in(path)
    for file in code:
        waiting += _files_named_in(file)
    found: dict[Path, None] = {}
    # The list grows while it is read.
    for file in waiting:
        if file in code or file in found or any(file.is_relative_to(path) for path in ignored):
            continue
        found[file] = None
        if file.suffix == ".py":
            # This is a module that is loaded without an import statement. It may have helpers and data of its own.
            waiting += [*code_files(file).values(), *_files_named_in(file)]
    return list(found)


def _files_in(path: Path) -> list[Path]:
    """Returns the file itself, or all that the folder holds apart from hidden and compiled files."""
    if path.is_file():
        return [path]
    files = []
    for folder, subfolders, names in os.walk(path, followlinks=True):
        subfolders[:] = [name for name in subfolders if name != "__pycache__" and not name.startswith(".")]
        files += [Path(folder, name) for name in names if not name.startswith(".")]
    return sorted(files)


def _files_named_in(module: Path) -> list[Path]:
    """Returns the existing files that the module's strings lead to, from its own folder or the working directory."""
    nodes = syntax_nodes(module.read_bytes()) if module.is_file() else []
    names = set(_possible_names(nodes, module)) - set(_written_names(nodes))
    files: set[Path] = set()
    folders = {module.parent, Path.cwd()}
    for _ in range(_MOST_NAMES_IN_A_PATH):
        paths = {Path(os.path.normpath(folder / name)) for folder in folders for name in names}
        # Unlike Path's own methods, these accept a string that could be no path at all.
        files.update(filter(os.path.isfile, paths))
        folders = set(filter(os.path.isdir, paths))
    own_files = [file for file in files if belongs_to_user(file.resolve())]
    # Their order must not depend on where the plug-in's folder is.
    return sorted(own_files, key=lambda file: (file.name, not file.is_relative_to(module.parent), file))


def _possible_names(nodes: list[ast.AST], module: Path) -> Iterator[str]:
    """Yields every string that could be a path, or a piece of one."""
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        text = text_of(node)
        if text and text not in (".", "/") and node not in docstrings:
            yield f"{Path.home()}{text[1:]}" if text.startswith("~/") else text
            # This is the end of a path such as f"{HERE}/priors.npy".
            yield text.removeprefix("/")
        if isinstance(node, ast.Call) and node.args and (argument := text_of(node.args[0])):
            if called_name(node) in ("import_module", "__import__"):
                yield argument.replace(".", "/") + ".py"
            if called_name(node) == "with_suffix":
                yield module.stem + argument


def _written_names(nodes: list[ast.AST]) -> Iterator[str]:
    """Yields the names of the files that the code plainly writes. A log would otherwise make every result stale."""
    constants = _variables_set_once(nodes)
    for node in nodes:
        if isinstance(node, ast.Call):
            for path in _paths_written_by(node):
                if name := _last_name(path, constants):
                    yield name


def _paths_written_by(call: ast.Call) -> list[ast.expr]:
    """Returns the expressions among which is the path that this call writes to. For most calls there are none."""
    name = called_name(call)
    receiver = [call.func.value] if isinstance(call.func, ast.Attribute) else []
    if name in _WRITING_METHODS:
        return receiver
    if name in _SAVING_FUNCTIONS:
        # NumPy takes the path first, and torch takes it second.
        return call.args[:2]
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    if name == "open" and any(text_of(argument) in _WRITING_MODES for argument in arguments):
        return [*receiver, *call.args[:1]]
    return []


def _last_name(path: ast.expr, constants: dict[str, ast.expr]) -> str | None:
    """Returns `log.txt` for an expression such as `HERE / "log.txt"`, or for a variable that was set to one."""
    if isinstance(path, ast.Name) and path.id in constants:
        return _last_name(constants[path.id], {})
    if isinstance(path, ast.BinOp) and isinstance(path.op, ast.Div):
        return _last_name(path.right, constants)
    if isinstance(path, ast.Call) and called_name(path) in _PATH_BUILDERS and path.args:
        return _last_name(path.args[-1], constants)
    return text_of(path)


def _variables_set_once(nodes: list[ast.AST]) -> dict[str, ast.expr]:
    """Returns the values of the variables whose name stands for one thing in the whole module."""
    times_set: Counter[str] = Counter()
    values = {}
    for node in nodes:
        if isinstance(node, ast.arg):
            times_set[node.arg] += 1
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            times_set[node.id] += 1
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            values[node.targets[0].id] = node.value
    return {name: value for name, value in values.items() if times_set[name] == 1}
