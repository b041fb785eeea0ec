"""Reads a spec file, which may be one that an earlier release left in an output folder."""

from collections.abc import Sequence
from pathlib import Path

from cil_bench.plan.planner import plan_of
from cil_bench.plan.settings import Plan
from cil_bench.spec.reading.document import Document, load_document
from cil_bench.store import migrations


def read_spec(path: Path, overrides: Sequence[str] = ()) -> Document:
    """Loads a spec with the overrides of `--set`, and brings it to the present format if it is from an older one."""
    return migrations.spec(load_document(path, overrides))


def make_plan(path: Path, overrides: Sequence[str] = ()) -> Plan:
    """Reads a spec and returns its plan. A spec without a `name` is named after its file."""
    return plan_of(read_spec(path, overrides), path.stem)
