"""A benchmark suite for class-incremental learning."""

import os

from cil_bench.base.errors import InputError
from cil_bench.predicting.model import TrainedModel, load_model
from cil_bench.scripting import Results, load, run, tasks

__all__ = ["InputError", "Results", "TrainedModel", "load", "load_model", "run", "tasks"]

# What Apple's GPU has no kernel for then runs on the CPU. torch reads this once, when it is imported.
os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")
