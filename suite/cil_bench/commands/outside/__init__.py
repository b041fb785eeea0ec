"""`cil_bench.tasks`, which gives a spec's stream and evaluation to a training loop of the user's own."""
