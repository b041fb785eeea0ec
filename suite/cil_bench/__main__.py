from cil_bench.cli import app

app(prog_name="cil-bench")
