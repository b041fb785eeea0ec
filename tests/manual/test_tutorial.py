"""Runs the tutorial's commands as they are printed, on generated images and an untrained backbone."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import yaml
from PIL import Image

from cil_bench.spec.reading.document import merge
from support.studies import ROOT, cli, write_images

PAGE = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
SMALL = {"dataset": {"image_size": 8}, "backbone": {"name": "resnet8"}, "train": {"epochs": 1}, "seeds": [0, 1]}


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


def test_every_command_works_and_makes_the_files_that_the_page_names(tmp_path, monkeypatch, unserved):
    monkeypatch.chdir(tmp_path)
    write_images(tmp_path / "drawn", ["Blue_Jay", *"abcde"], train=10).joinpath("train").rename("photos")
    Image.open("photos/Blue_Jay/0.png").save("photos/Blue_Jay/0000.jpg")
    Path("birds.yaml").write_text(yaml.safe_dump(merge(yaml.safe_load(*blocks("yaml")), SMALL)))
    outputs = {}
    for line in re.findall(r"^\$ cil-bench (.*)", "".join(blocks("console")), re.MULTILINE):
        command, _, file = line.partition(" > ")
        name, *arguments = shlex.split(command)
        outputs[name] = cli(name, *arguments, *["--executor", "inline"] * (name == "run"))
        if file:
            Path(file).write_text(outputs[name])
    assert "8 trials, after 9 search trials" in outputs["validate"] and "8 finished" in outputs["status"]
    assert "Next: cil-bench ui runs/birds" in outputs["run"] and "The runs are at http://127.0.0.1" in outputs["ui"]
    assert outputs["predict"].count("0000.jpg") == 2 and "rymarczyk2023" in Path("paper/references.bib").read_text()
    assert [path for path in re.findall(r"`(runs/\S+|why.png)`", PAGE) if not Path(path).exists()] == []
    if shutil.which("pdflatex"):
        Path("paper/main.tex").write_text(*blocks("latex"))
        subprocess.run(["pdflatex", "-interaction=batchmode", "main.tex"], cwd="paper", check=True)
