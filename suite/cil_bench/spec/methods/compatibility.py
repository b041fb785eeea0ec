"""Finds heads and parts that cannot work together."""

from collections.abc import Iterator, Mapping

from cil_bench.plugin import HeadOptions, PartOptions
from cil_bench.spec.catalogue import Catalogue


def compatibility_problems(
    head: HeadOptions, parts: Mapping[str, PartOptions], pretrained: bool, catalogue: Catalogue
) -> Iterator[str]:
    """Yields each reason why this head and these parts make no method, together with its fix."""
    if objection := head.objection(parts):
        yield f"the {head.name} head {objection}"

    unmet = unmet_needs(head, parts)
    users_of_teacher = [name for name, part in parts.items() if part.uses_teacher]
    first_in_role: dict[str, str] = {}
    for name, part in parts.items():
        lacking = [need for need in part.needs if need in unmet]
        if lacking:
            problem = f"{name} needs {lacking[0]}, which this method on the {head.name} head lacks."
            fixes = [*_ways_to_provide(lacking[0], catalogue), f"`without: [{name}]`"]
            yield f"{problem} Use {' or '.join(fixes)}."
        if part.role:
            first = first_in_role.setdefault(part.role, name)
            if first != name:
                yield f"{first} and {name} are both the {part.role}. Drop one, as in `without: [{name}]`."
        if part.starts_over and users_of_teacher:
            problem = f"{name} trains a new network for every task, so {users_of_teacher[0]} has no teacher."
            yield f"{problem} Drop one of them."
        if objection := part.objection(parts):
            yield f"{name} {objection}"

    ways_to_start_over = {part.starts_over: name for name, part in parts.items() if part.starts_over}
    if len(ways_to_start_over) > 1:
        names = " and ".join(ways_to_start_over.values())
        yield f"{names} have different ways to start over. Drop one, or make them agree."

    trains = not any(part.prevents_training(pretrained) for part in parts.values())
    has_loss = any(part.first_task and part.first_task_loss and not part.starts_over for part in parts.values())
    if trains and not has_loss:
        yield "has no loss for the first task. Keep cross_entropy, or add a part that trains."


def unmet_needs(head: HeadOptions, parts: Mapping[str, PartOptions]) -> set[str]:
    """Returns what some part `needs` and neither the head nor any part `provides`."""
    needed: set[str] = set()
    provided = set(head.provides)
    for part in parts.values():
        needed.update(part.needs)
        provided.update(part.provides)
    return needed - provided


def _ways_to_provide(need: str, catalogue: Catalogue) -> list[str]:
    """Returns, for each head and part that provides `need`, the line of a spec that would add it."""
    heads = [f"`head: {name}`" for name, head in catalogue.heads.items() if need in head.provides]
    parts = [f"`parts: {{{name}: {{}}}}`" for name, part in catalogue.parts.items() if need in part.provides]
    return heads + parts
