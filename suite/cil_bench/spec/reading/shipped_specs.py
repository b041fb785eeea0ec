"""The specs that come with cil-bench. A bare name stands for one, as in `cil-bench run quickstart`."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[2]


def shipped_specs() -> dict[str, Path]:
    """By name. That is the path within the folder, without its suffix and without a leading `studies/`."""
    folder = _folder()
    return {_name(path.relative_to(folder).with_suffix("").as_posix()): path for path in sorted(folder.rglob("*.yaml"))}


def _name(typed: str) -> str:
    return typed.removeprefix("studies/")


def spec_file(typed: str, meant: Path) -> Path:
    """`meant`, unless there is no such file and `typed` names a shipped spec."""
    return meant if meant.is_file() else shipped_specs().get(_name(typed), meant)


def _folder() -> Path:
    # A wheel carries the folder inside the package.
    return next(path for path in (_PACKAGE / "specs", _PACKAGE.parents[1] / "specs") if path.is_dir())
