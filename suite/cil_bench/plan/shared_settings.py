"""Checks the settings that a spec states once for all its methods, now that the methods are known."""

from collections.abc import Sequence

from cil_bench.base.errors import suggestion
from cil_bench.plan.settings import Setting
from cil_bench.spec.methods.method import Method
from cil_bench.spec.methods.resolver import MethodResolver
from cil_bench.spec.optimizers import family_of
from cil_bench.spec.reading.checking import plain_name
from cil_bench.spec.reading.document import Document


def check_shared_rate(resolver: MethodResolver, methods: Sequence[Method]) -> None:
    """Refuses one `train.lr` for methods whose optimisers need rates that are a hundred times apart."""
    spec = resolver.spec
    if "lr" not in spec.train or "optimizer" in spec.train:
        return
    by_family = {}
    for entry, method in zip(spec.methods, methods, strict=True):
        states_its_own = "lr" in entry.train or "optimizer" in entry.train
        if method.trains and not states_its_own and method.train.lr == spec.train["lr"]:
            by_family[family_of(method.train.optimizer)] = f"{method.train.optimizer} in {method.label}"
    if len(by_family) > 1:
        problem = f"this one rate would go to {' and to '.join(by_family.values())}, which need very different ones."
        fix = "Set train.optimizer beside it, or move the rate into the methods' entries."
        raise resolver.document.error(("train", "lr"), f"{problem} {fix}")


def drop_unused_options(document: Document, settings: Sequence[Setting]) -> None:
    """Refuses `options` for a head or part that no method has, since whoever wrote them expects an effect.

    Those that were written for other methods, in a spec that this one extends, are only removed from `document`.
    """
    used: set[str] = set()
    for setting in settings:
        for method in setting.methods:
            used.update(method.components)
    for setting in settings:
        variant = setting.resolver.document
        for typed in setting.resolver.spec.options:
            if plain_name(typed) in used:
                continue
            if not variant.is_inherited(("options", typed), before=("methods",)):
                problem = "no method has this head or part, so its options would do nothing."
                raise variant.error(("options", typed), f"{problem} Remove them. {suggestion(typed, used)}")
            document.values.get("options", {}).pop(typed, None)
