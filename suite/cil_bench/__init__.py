"""A benchmark suite for class-incremental learning."""

from cil_bench.base.errors import InputError
from cil_bench.predicting.model import TrainedModel, load_model
from cil_bench.scripting import Results, load, run, tasks

__all__ = ["InputError", "Results", "TrainedModel", "load", "load_model", "run", "tasks"]
