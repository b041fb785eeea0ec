"""Each method of the published CIFAR-100 table on a new class order, over stored features. It needs $CIL_DATA.

Run `published/ranpac-cifar100` first, or the first row includes the pass through the backbone.
"""

import sys
import tempfile

from measuring import CORES, cil_bench, print_hardware, print_header, print_row

print_hardware()
print_header(["Method", "The whole command", "Peak memory"])
for method in sys.argv[1:] or ["simplecil", "ridge", "fecam", "fetril", "ranpac"]:
    with tempfile.TemporaryDirectory() as out:
        sets = [f"methods=[{method}]", "seeds=[7]", "figures=false", f"resources.cpus={CORES}"]
        words = [word for value in sets for word in ("--set", value)]
        inline = ["--executor", "inline", "--tracking-uri", "none"]
        timing = cil_bench("run", "published/ranpac-cifar100", "--out", out, *inline, *words)
    print_row(f"`{method}`", f"{timing.seconds:.0f} s", f"{max(timing.megabytes) / 1024:.1f} GB")
