"""Runs class-incremental studies. The public names are in `cil_bench.plugin` and `cil_bench.api`."""
