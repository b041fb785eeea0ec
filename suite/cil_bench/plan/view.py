"""The plan, as `validate` prints it."""

import re

from rich.console import Console
from rich.table import Table

from cil_bench.data.scenario import validation_count
from cil_bench.plan.settings import Plan, Setting, Stream
from cil_bench.spec.grid import candidate_count

# Without torch a backbone cannot be tried, as `run` tries it. These families are known not to pool by the mean.
_POOLS_OTHERWISE = re.compile("vit|deit|beit|eva|cait|xcit|convnext|mobilenetv[34]|vgg")


def pool_advice(backbone: str) -> str:
    return (
        f"{backbone}'s own embedding, which papers use, is not the mean of its feature map. This study uses the mean. "
        "Set backbone.pool: model, or backbone.pool: mean to keep it so."
    )


def print_plan(plan: Plan, console: Console) -> None:
    ranked = searched = 0
    for setting in plan.settings:
        _print_setting(setting, console)
        ranked += len(setting.methods) * len(setting.streams)
        if setting.tuning:
            searched += sum(candidate_count(space, setting.tuning.settings) for space in setting.spaces.values())
    console.print(f"{ranked} trial{'s' * (ranked != 1)}" + (f", after {searched} search trials." if searched else "."))


def _print_setting(setting: Setting, console: Console) -> None:
    stream = setting.streams[0]
    console.print(setting.name, style="bold")
    console.print(f"  data    {stream.dataset.root or stream.dataset.name}, at {stream.image_size} pixels")
    console.print(f"  images  {_images(stream)}")
    for warning in stream.source.warnings:
        console.print(f"  warning {warning}")
    for name in dict.fromkeys(method.backbone.name for method in setting.methods if method.leaves_pool_unstated):
        if _POOLS_OTHERWISE.search(name):
            console.print(f"  warning {pool_advice(name)}", soft_wrap=True)
    for departure in dict.fromkeys(claim.departure for claim in setting.claims if claim.departure):
        console.print(f"  warning published figures will get no verdict: {departure}", soft_wrap=True)
    console.print(f"  tasks   {' + '.join(str(len(task)) for task in stream.tasks)} classes")
    console.print(f"  order   {', '.join(stream.classes[:6])}{', …' * (len(stream.classes) > 6)} (seed {stream.seed})")
    console.print(f"  seeds   {', '.join(str(stream.seed) for stream in setting.streams)}")
    if setting.tuning:
        search = setting.tuning.settings
        console.print(f"  search  {search.algorithm}, {search.trials} trials a method, on {setting.tuning.protocol}")
    table = Table(box=None, padding=(0, 0, 0, 2))
    for column in ("method", "network", "training", "parts", *["searches"] * bool(setting.spaces)):
        table.add_column(column, overflow="fold")
    for index, method in enumerate(setting.methods):
        backbone, train = method.backbone, method.train
        table.add_row(
            method.label,
            f"{'pretrained ' * backbone.pretrained}{backbone.name}, {method.head.name}",
            f"{train.epochs} epochs, {train.optimizer} {train.lr:g}",
            ", ".join(method.parts),
            *[", ".join(setting.spaces.get(index, ["not tuned"]))] * bool(setting.spaces),
        )
    console.print(table)
    console.print()


def _images(stream: Stream) -> str:
    if stream.source.absence:
        return f"not checked, and needed to run. {stream.source.absence}"
    counts = [stream.source.count(name, "train") for name in stream.classes]
    held = sum(validation_count(count, stream.dataset.validation) for count in counts)
    test = sum(stream.source.count(name, "test") for name in stream.classes)
    return f"{sum(counts) - held:,} training, {held:,} validation, {test:,} test"
