"""`cil-bench check` runs a method on tiny data, and looks for faults that would give plausible wrong numbers."""
