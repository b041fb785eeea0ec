"""The specs that come with cil-bench. A bare name stands for one, as in `cil-bench run quickstart`."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[2]


def shipped_specs() -> dict[str, Path]:
    """Returns the files by name. A name is the path within `specs/`, without `.yaml` or a leading `studies/`."""
    folder = _folder()
    files = {}
    for file in sorted(folder.rglob("*.yaml")):
        within_folder = file.relative_to(folder).with_suffix("").as_posix()
        files[_name(within_folder)] = file
    return files


def spec_file(typed: str, as_path: Path) -> Path:
    """Returns the file that `typed` means: `as_path` if that exists, and otherwise the shipped spec of that name."""
    if as_path.is_file():
        return as_path
    return shipped_specs().get(_name(typed), as_path)


def _name(typed: str) -> str:
    return typed.removeprefix("studies/")


def _folder() -> Path:
    in_wheel = _PACKAGE / "specs"
    in_checkout = _PACKAGE.parents[1] / "specs"
    return in_wheel if in_wheel.is_dir() else in_checkout
