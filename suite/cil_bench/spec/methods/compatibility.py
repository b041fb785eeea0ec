"""Finds heads and parts that cannot work together."""

from collections.abc import Iterator, Mapping

from cil_bench.plugin import HeadOptions, PartOptions
from cil_bench.spec.catalogue import Catalogue


def pairing_problems(
    head: HeadOptions, parts: Mapping[str, PartOptions], pretrained: bool, catalogue: Catalogue
) -> Iterator[str]:
    """Each with its fix."""
    unmet = unmet_needs(head, parts)
    if objection := head.objection(parts):
        yield f"the {head.name} head {objection}"
    roles: dict[str, str] = {}
    for name, part in parts.items():
        if need := next((need for need in part.needs if need in unmet), None):
            problem = f"{name} needs {need}, which this method on the {head.name} head lacks."
            yield f"{problem} Use {_providers(need, catalogue)}`without: [{name}]`."
        if part.role and (rival := roles.setdefault(part.role, name)) != name:
            yield f"{rival} and {name} are both the {part.role}. Drop one, as in `without: [{name}]`."
        if part.starts_over and (pupil := next((n for n, other in parts.items() if other.uses_teacher), None)):
            yield f"{name} trains a new network at every step, so {pupil} has no teacher. Drop one of them."
        if objection := part.objection(parts):
            yield f"{name} {objection}"
    ways = {part.starts_over: name for name, part in parts.items() if part.starts_over}
    if len(ways) > 1:
        yield f"{' and '.join(ways.values())} have different ways to start over. Drop one, or make them agree."
    has_loss = any(part.first_task and part.first_task_loss and not part.starts_over for part in parts.values())
    if not has_loss and not any(part.prevents_training(pretrained) for part in parts.values()):
        yield "has no loss for the first task. Keep cross_entropy, or add a part that trains."


def unmet_needs(head: HeadOptions, parts: Mapping[str, PartOptions]) -> set[str]:
    provided = {*head.provides, *(offer for part in parts.values() for offer in part.provides)}
    return {need for part in parts.values() for need in part.needs} - provided


def _providers(need: str, catalogue: Catalogue) -> str:
    heads = [f"`head: {name}`" for name, head in catalogue.heads.items() if need in head.provides]
    parts = [f"`parts: {{{name}: {{}}}}`" for name, part in catalogue.parts.items() if need in part.provides]
    return "".join(f"{fix} or " for fix in heads + parts)
