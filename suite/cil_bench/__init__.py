"""A benchmark suite for class-incremental learning."""

from cil_bench.errors import InputError
from cil_bench.interface import Results, load, run

__all__ = ["InputError", "Results", "load", "run"]
