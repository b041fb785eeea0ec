"""Names the code that produced a result."""

import hashlib
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path


@cache
def code_version() -> str:
    """Returns the release and a hash of the source, which tells apart edited checkouts and installs without git."""
    source = hashlib.sha256()
    for package in ("cil_bench", "cil_methods"):
        spec = find_spec(package)
        assert spec and spec.origin
        for file in sorted(Path(spec.origin).parent.rglob("*.py")):
            source.update(file.read_text(encoding="utf-8").encode())
    return f"{version('cil-bench')}+{source.hexdigest()[:10]}"


@cache
def library_versions() -> str:
    """Returns the versions of the libraries that can change a trial's numbers."""
    return ", ".join(f"{name} {version(name)}" for name in ("torch", "torchvision", "timm"))
