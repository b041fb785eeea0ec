"""Fetches the data sets that a plan lacks and that can be fetched."""

from rich.console import Console

from cil_bench.data.sources.published.base import Absent
from cil_bench.plan.planner import plan_of
from cil_bench.plan.settings import Plan


def with_downloads(plan: Plan, console: Console) -> Plan:
    """The plan is made again if anything was fetched, as only then are the classes known."""
    sources = dict.fromkeys(source for setting in plan.settings for source in setting.sources)
    missing = [(source.archive, source.packed) for source in sources if isinstance(source, Absent) and source.archive]
    for archive, packed in missing:
        archive.fetch(packed, console)
    return plan_of(plan.document, plan.spec.name) if missing else plan
