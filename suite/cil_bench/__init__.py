"""A benchmark suite for class-incremental learning."""

from cil_bench.errors import InputError

# This imports the module `run` before the function takes its name. Imported later, the module would take it back.
from cil_bench.scripting import Results, load, run

__all__ = ["InputError", "Results", "load", "run"]
