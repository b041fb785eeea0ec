import subprocess
import sys

from cil_bench.spec.catalogue import Catalogue
from support.studies import INLINE, ROOT, cli


def test_init_writes_a_spec_that_runs_and_overwrites_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("init")
    output = cli("run", "spec.yaml", *INLINE, "--set", "train.epochs=1", "--set", "seeds=[0]", "--set", "figures=no")
    assert "replay+lwf" in output and (tmp_path / "runs" / "starter" / "results.csv").exists()
    assert "already a spec.yaml" in cli("init", status=2)


def test_list_shows_everything_with_its_defaults():
    catalogue, everything = Catalogue.installed(), cli("list")
    assert all(name in everything for name in [*catalogue.recipes, *catalogue.parts, *catalogue.heads, "icicle/cub-4"])
    assert "weight: 1.0, temperature: 2.0" in cli("list", "Logit-Distillation")
    assert "searches logit_distillation.weight" in cli("list", "lwf")
    assert "Did you mean 'recipes'?" in cli("list", "recipies", status=2)


def test_validate_prints_the_plan_without_heavy_imports():
    script = (
        "import sys; from cil_bench.cli import app\n"
        f"app(['validate', {str(ROOT / 'specs/quickstart.yaml')!r}], standalone_mode=False)\n"
        "print(sorted({'torch', 'ray', 'mlflow', 'pandas', 'sklearn'} & set(sys.modules)))"
    )
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "4 + 3 + 3 classes" in output and "drift_fusion" in output
    assert output.endswith("\n[]\n")


def test_importing_the_module_run_leaves_the_function_run_in_place():
    import cil_bench.commands.run

    assert cil_bench.run is cil_bench.scripting.run


def test_a_missing_argument_is_named():
    for command in ("run", "validate", "leaderboard", "explain", "ui"):
        assert "Missing argument" in cli(command, status=2)
