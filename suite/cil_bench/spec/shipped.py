"""The specs that come with cil-bench. A bare name stands for one, as in `cil-bench run quickstart`."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def shipped_specs() -> dict[str, Path]:
    folder = _folder()
    paths = sorted(folder.rglob("*.yaml"))
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in paths}


def spec_file(typed: str, meant: Path) -> Path:
    """`meant`, unless there is no such file and `typed` names a shipped spec."""
    return meant if meant.is_file() else shipped_specs().get(typed, meant)


def _folder() -> Path:
    # A wheel carries the folder inside the package.
    return next(path for path in (_PACKAGE / "specs", _PACKAGE.parents[1] / "specs") if path.is_dir())
