"""Prints an estimate."""

from itertools import compress

from rich.console import Console
from rich.filesize import decimal
from rich.table import Column, Table

from cil_bench.base.wording import clock_time, counted
from cil_bench.commands.estimate.study import Estimate


def print_estimate(estimate: Estimate, console: Console) -> None:
    """Prints a table with a line for each method, and then the totals and any warnings."""
    methods = estimate.methods
    headers = ["Trials", "Time (h:m:s)", "Memory", "GPU memory", "Disk"]
    columns = [Column("Setting"), Column("Method"), *(Column(header, justify="right") for header in headers)]
    hidden = set()
    if len({method.setting for method in methods}) == 1:
        hidden.add("Setting")
    if not any(method.gpu_memory_bytes for method in methods):
        hidden.add("GPU memory")
    is_shown = [column.header not in hidden for column in columns]
    table = Table(*compress(columns, is_shown), box=None, pad_edge=False)
    for method in methods:
        time = f"≤ {clock_time(method.seconds)}" if method.may_stop_early else clock_time(method.seconds)
        costs = [time, decimal(method.memory_bytes), decimal(method.gpu_memory_bytes), decimal(method.disk_bytes)]
        if method.error:
            costs = ["?" for _ in costs]
        table.add_row(*compress([method.setting, method.method, str(method.trials), *costs], is_shown))
    console.print(table, "")

    free = "" if estimate.free_disk_bytes is None else f", of {decimal(estimate.free_disk_bytes)} free"
    bound = "at most" if any(method.may_stop_early for method in methods) else "about"
    lines = [
        f"Time    {bound} {clock_time(estimate.seconds)}, with {counted(estimate.trials_at_once, 'trial')} at a time",
        f"Memory  {decimal(estimate.memory_bytes)}, of {decimal(estimate.machine_memory_bytes)} here",
        f"Disk    {decimal(estimate.disk_bytes)}{free}",
    ]
    if bound != "about":
        lines.append("Early stopping may end tasks sooner: every epoch is counted.")
    if estimate.memory_bytes > estimate.machine_memory_bytes:
        lines.append("Warning: the memory will not do. Raise resources.cpus to run fewer trials at a time.")
    if estimate.free_disk_bytes is not None and estimate.disk_bytes > estimate.free_disk_bytes:
        lines.append("Warning: the disk will not do. Choose another --out, or pass --keep last.")
    for method in methods:
        if method.error:
            lines.append(f"{method.method} could not be timed, and is left out: {method.error}")
    console.print("\n".join(lines), soft_wrap=True)
