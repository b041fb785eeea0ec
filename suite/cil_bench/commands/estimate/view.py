"""An estimate, as `estimate` prints it."""

from rich.console import Console
from rich.filesize import decimal
from rich.table import Column, Table

from cil_bench.base.wording import clock_time, counted
from cil_bench.commands.estimate.study import Estimate


def print_estimate(estimate: Estimate, console: Console) -> None:
    methods = estimate.methods
    has_settings = len({m.setting for m in methods}) > 1
    has_gpu = any(m.gpu_memory_bytes for m in methods)
    names = ["Setting"] * has_settings + ["Method"]
    figures = ["Trials", "Time (h:m:s)", "Memory", *["GPU memory"] * has_gpu, "Disk"]
    table = Table(*names, *(Column(name, justify="right") for name in figures), box=None, pad_edge=False)
    for method in methods:
        memory = [decimal(method.memory_bytes), *[decimal(method.gpu_memory_bytes)] * has_gpu]
        cells = ["≤ " * method.may_stop_early + clock_time(method.seconds), *memory, decimal(method.disk_bytes)]
        shown = ["?"] * len(cells) if method.error else cells
        table.add_row(*[method.setting] * has_settings, method.method, str(method.trials), *shown)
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
    lines += [
        f"{method.method} could not be timed, and is left out: {method.error}" for method in methods if method.error
    ]
    console.print("\n".join(lines), soft_wrap=True)
