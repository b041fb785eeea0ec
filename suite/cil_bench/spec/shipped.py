"""The specs that come with cil-bench. A bare name stands for one, as in `cil-bench run quickstart`."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# Specs that have been renamed. They keep their study's name, and so its output folder.
_FORMER = "former"


def shipped_specs() -> dict[str, Path]:
    folder = _folder()
    paths = (path for path in sorted(folder.rglob("*.yaml")) if path.parent.name != _FORMER)
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in paths}


def former_specs() -> dict[str, Path]:
    return {path.stem: path for path in (_folder() / _FORMER).glob("*.yaml")}


def spec_file(typed: str, meant: Path) -> Path:
    """`meant`, unless there is no such file and `typed` names a shipped spec, or one was there before its renaming."""
    if meant.is_file():
        return meant
    if meant.suffix == ".yaml" and meant.parent.resolve() == _folder().resolve():
        return former_specs().get(meant.stem, meant)
    return (shipped_specs() | former_specs()).get(typed, meant)


def _folder() -> Path:
    # A wheel carries the folder inside the package.
    return next(path for path in (_PACKAGE / "specs", _PACKAGE.parents[1] / "specs") if path.is_dir())
