"""The plan, as `validate` prints it."""

from rich.console import Console
from rich.table import Column, Table

from cil_bench.plan.settings import Plan, PlannedStream, Setting
from cil_bench.plan.warnings import warnings_of
from cil_bench.spec.methods.method import Method
from cil_bench.spec.search.grid import candidate_count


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
    console.print(f"  images  {image_counts(setting)}")
    for warning in warnings_of(setting):
        console.print(f"  warning {warning}".replace("\n", "\n        "), soft_wrap=True)
    for departure in dict.fromkeys(claim.departure for claim in setting.published_figures if claim.departure):
        console.print(f"  warning published figures will get no verdict: {departure}", soft_wrap=True)
    console.print(f"  tasks   {' + '.join(str(len(task)) for task in stream.tasks)} classes")
    console.print(f"  order   {', '.join(stream.classes[:6])}{', …' * (len(stream.classes) > 6)} (seed {stream.seed})")
    console.print(f"  seeds   {', '.join(str(stream.seed) for stream in setting.streams)}")
    if setting.tuning:
        search = setting.tuning.settings
        budget = f"up to {search.trials} trials a method"
        console.print(f"  search  {search.algorithm}, {budget}, on {setting.tuning.tuned_on}")
    console.print(_method_table(setting))
    console.print()


def _method_table(setting: Setting) -> Table:
    rows = []
    for index, method in enumerate(setting.methods):
        row = {
            "method": method.label,
            "network": f"{method.backbone.title}, {method.head.name}",
            "training": _training(setting, method),
            "stored_images": _stored_images(setting, method),
            "parts": ", ".join(method.parts),
        }
        if setting.spaces:
            row["searches"] = ", ".join(setting.spaces.get(index, ["not tuned"]))
        rows.append(row)
    table = Table(*(Column(name, overflow="fold") for name in rows[0]), box=None, padding=(0, 0, 0, 2))
    for row in rows:
        table.add_row(*row.values())
    return table


def _training(setting: Setting, method: Method) -> str:
    """The schedule of the last task, and the first task's epochs if they differ."""
    if not method.trains:
        return "none"
    stream = setting.streams[0]
    first = method.train.of_task(0)
    train = first if method.starts_over else method.train.of_task(len(stream.tasks) - 1)
    text = f"{train.epochs} epochs"
    if first.epochs != train.epochs:
        text += f" ({first.epochs} at first)"
    text += f", {train.optimizer} {train.lr:g}"
    if not stream.source.absence:
        text += f", {train.steps(_images_of_last_task(setting, method)):,} steps a task"
    return text


def _images_of_last_task(setting: Setting, method: Method) -> int:
    """Without the stored images that a part may mix in."""
    stream = setting.streams_of(method)[0]
    counts = [sum(task) for task in stream.training_counts()]
    if method.starts_over == "memory" and method.memory:
        return min(sum(counts), method.memory.capacity(len(stream.classes)))
    return sum(counts) if method.starts_over else counts[-1]


def _stored_images(setting: Setting, method: Method) -> str:
    """The most that the method may hold after the last task."""
    if method.starts_over == "all":
        return "all"
    if method.memory is None:
        return "0"
    capacity = method.memory.capacity(len(setting.streams[0].classes))
    return f"{capacity:,}" if method.memory.total else f"{capacity:,} ({method.memory.title})"


def image_counts(setting: Setting) -> str:
    """Of the first seed."""
    stream = setting.streams[0]
    if stream.source.absence:
        return f"not checked, and needed to run. {stream.source.absence}"
    holders = [method.label for method in setting.methods if setting.holds_out(method)]
    all_hold_out = len(holders) == len(setting.methods)
    shown = stream if all_hold_out else stream.without_validation
    counts = [count for task in shown.training_counts() for count in task]
    test = sum(stream.source.count(name, "test") for name in stream.classes)
    each = " to ".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))
    text = f"{sum(counts):,} training, {_held_out(shown):,} validation, {test:,} test; a class trains on {each}"
    if setting.uses_validation and not all_hold_out and _held_out(stream):
        users = ["the search", *holders] if setting.tuning else holders
        text += f". {_held_out(stream):,} are held out for {', '.join(users)} alone"
    return text


def _held_out(stream: PlannedStream) -> int:
    available = sum(stream.source.count(name, "train") for name in stream.classes)
    return available - sum(map(sum, stream.training_counts()))
