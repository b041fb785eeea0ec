"""The names, citations, order and quoted figures of the table for a paper."""

import re
import shutil
import subprocess

import pytest

import cil_bench
from support.studies import Study, cli

FORMULA = r"LwF ($\lambda_{\mathrm{old}} = 2$)"
METHODS = [
    "finetune",
    {"use": "lwf", "label": "lwf 2", "latex": FORMULA},
    {"use": ["lwf", "ewc"]},
    {"use": "ncm", "label": r"$\alpha$ & co"},
    "slow_lwf",
]
QUOTED = [
    {"label": "A rival", "value": 0.999, "source": "its paper, Table 2", "cite": "li2017learning"},
    {"label": "A rival", "metric": "forgetting", "value": 0.05, "source": "its paper, Table 3"},
]


@pytest.fixture(scope="module")
def finished(tmp_path_factory, pictures):
    study = Study(tmp_path_factory.mktemp("paper") / "study", pictures)
    (study.folder / "own").mkdir()
    (study.folder / "own" / "base.yaml").write_text(
        "title: Base\nsummary: s\ncitation: Li et al., A Title, CVPR 2020\n"
    )
    (study.folder / "own" / "slow_lwf.yaml").write_text("extends: base.yaml\ntrain: {lr: 1e-4}\n")
    code = "from pathlib import Path\nfrom cil_bench.plugin import Plugin\n"
    (study.folder / "paper_recipes.py").write_text(code + "plugin = Plugin(recipes=Path(__file__).parent / 'own')")
    spec = {"scenario": {"classes": 4, "tasks": 2}, "train": {"epochs": 1}, "plugins": ["paper_recipes.py"]}
    study.write(**spec, methods=METHODS, quoted=QUOTED).run()
    return study


def table(study, *flags):
    cli("leaderboard", study.out, "--plots", 0, *flags)
    return [(study.out / "leaderboard" / f"table.{kind}").read_text() for kind in ("tex", "md")]


def test_rows_have_the_papers_names_in_the_specs_order_and_only_latex_is_unescaped(finished):
    tex, md = table(finished, "--order", "spec")
    names = [line.split(" & ")[0] for line in tex.splitlines() if re.search(r" & .*\d\.\d{3}", line)]
    # The recipe that extends another has not inherited its title.
    escaped = r"\$\textbackslash{}alpha\$ \& co"
    assert names == ["Fine-tuning", FORMULA, "LwF + EWC", escaped, r"slow\_lwf", "A rival"]
    assert "| lwf 2 |" in md and "cite" not in tex


def test_quoted_figures_stand_apart_without_bold_or_rank_and_in_no_other_table(finished):
    _, md = table(finished, "--columns", "final_acc,forgetting,avg_inc_acc", "--percent")
    assert "| *Quoted from papers, not measured here* | | | | |\n| A rival | 99.9 | 5.0 | – | – |" in md
    assert "A rival is from its paper, Table 2 and its paper, Table 3." in md
    assert "A rival" not in table(finished, "--columns", "avg_inc_acc")[1]
    assert "A rival" not in set(cil_bench.load(finished.out).leaderboard.method)


def test_citations_have_the_keys_that_cite_prints(finished):
    tex, _ = table(finished, "--cite")
    assert r"LwF + EWC~\cite{li2017learning,kirkpatrick2017overcoming}" in tex and "Fine-tuning &" in tex
    keys = {key for cited in re.findall(r"\\cite\{(.*?)\}", tex) for key in cited.split(",")}
    assert len(keys) == 3 and keys <= set(re.findall(r"^@\w+\{(.*),", cli("cite", finished.out), re.M))


@pytest.mark.viewers
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_table_compiles_with_its_formula_and_citations(finished):
    table(finished, "--cite")
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}"
    (finished.out / "paper.tex").write_text(preamble + r"\begin{document}\input{leaderboard/table}\end{document}")
    log = subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=finished.out, capture_output=True, input=b"")
    assert log.returncode == 0, log.stdout[-2000:]


RIVAL = {"label": "R", "value": 0.9, "source": "s"}
SWEEP = {"matrix": {"scenario.tasks": [2, 3]}}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"quoted": [RIVAL | {"value": 85.2}]}, "For percent, write 0.852"),
        ({"quoted": [RIVAL | {"metric": "final"}]}, "Did you mean 'final_acc'"),
        ({"quoted": [RIVAL, RIVAL]}, "quoted twice"),
        ({"quoted": [RIVAL]} | SWEEP, "several settings"),
        ({"quoted": [RIVAL | {"where": {"scenario.tasks": 5}}]} | SWEEP, "no setting has these values"),
        ({"methods": [{"use": "lwf", "latex": "$\alpha$"}]}, "single quotes"),
        ({"methods": [{"use": "lwf", "latex": "LwF, 50%"}]}, r"Write \%"),
        ({"methods": [{"use": "lwf", "latex": r"$\frac{1}{2$"}]}, "without its partner"),
    ],
)
def test_what_would_spoil_the_table_is_refused(study, spec, message):
    assert message in cli("validate", study.write(**spec).spec, status=2)


def test_a_quoted_figure_stands_under_its_own_setting_and_survives_a_narrower_run(study):
    study.write(train={"epochs": 1}, quoted=[RIVAL | {"where": {"scenario.tasks": 3}}], **SWEEP).run()
    assert "| R | – | 0.900 |" in table(study)[1]
    study.run("--set", "scenario.tasks=2")
    assert "| R |" not in table(study)[1]
    cli("validate", study.out / "resolved-spec.yaml")
