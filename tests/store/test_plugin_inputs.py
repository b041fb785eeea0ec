"""An edit of anything that a plug-in imports or reads trains it again."""

import shutil
import sys
import zipfile

import pytest

from cil_bench.store.cache.preparation import PreparedPlan
from cil_bench.store.spec_files import make_plan
from cil_bench.store.storage import Storage
from cil_bench.worker import plugins
from cil_bench.worker.jobs import Workspace
from support.studies import cli

PLUGIN = """
import functools, importlib, sys
from pathlib import Path
import numpy as np
import torch
from cil_bench.api import Part
from cil_bench.plugin import PartOptions, Plugin

HERE = Path(__file__).parent
{top}

class ValueOptions(PartOptions):
    name, implementation = "value", "Value"

class Value(Part):
    def losses(self, step):
        {inside}
        return {{"value": torch.tensor(float(VALUE))}}

plugin = Plugin(parts=[ValueOptions])
"""
CACHED = "read = functools.cache(lambda: np.loadtxt(HERE / 'number.txt'))"
# The plug-in's first lines, its lines in a hook, and the file to edit.
WAYS = {
    "helper": ("from aid import VALUE", "", "aid.py"),
    "helper of a helper": ("from go_between import VALUE", "", "aid.py"),
    "late import": ("", "from aid import VALUE", "aid.py"),
    "import by a computed name": ("", "VALUE = importlib.import_module('a' + 'id').VALUE", "aid.py"),
    "package without __init__": ("from lib.aid import VALUE", "", "lib/aid.py"),
    "on a path of its own": ("sys.path.append(str(HERE / 'lib')); from aid import VALUE", "", "lib/aid.py"),
    "file read on import": ("VALUE = (HERE / 'number.txt').read_text()", "", "number.txt"),
    "file read in training": ("", "VALUE = np.loadtxt(HERE / 'number.txt')", "number.txt"),
    "file read once a process": (CACHED, "VALUE = read()", "number.txt"),
}


@pytest.fixture(autouse=True)
def own_modules(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in ("valued", "aid", "go_between", "lib", "lib.aid"):
        sys.modules.pop(name, None)


def with_plugin(study, top, inside, **spec):
    (study.folder / "lib").mkdir(exist_ok=True)
    (study.folder / "valued.py").write_text(PLUGIN.format(top=top, inside=inside))
    (study.folder / "go_between.py").write_text("from aid import VALUE")
    methods = [{"use": "finetune", "label": "mine", "parts": {"value": {}}}, "lwf"]
    return study.write(methods=methods, plugins=["valued.py"], train={"epochs": 1}, scenario={"tasks": 1}, **spec)


def value(study):
    return study.records()["mine", 0].steps[0].losses[0]["value"]


@pytest.mark.parametrize("way", WAYS)
def test_an_edit_trains_again_and_undoing_it_brings_the_result_back(study, trained, way):
    top, inside, name = WAYS[way]
    with_plugin(study, top, inside)
    for number, trainings in ((1, 2), (1, 0), (2, 1), (2, 0), (1, 0)):
        (study.folder / name).write_text(f"VALUE = {number}" if name.endswith(".py") else str(number))
        trained.clear()
        assert (value(study.train()), len(trained)) == (number, trainings)


def test_a_file_that_the_plugin_writes_is_no_input(study, trained):
    (study.folder / "log").write_text("")
    with_plugin(study, "VALUE = 1", "(HERE / 'log').write_text((HERE / 'log').read_text() + '.')").train()
    trained.clear()
    assert value(study.train()) == 1 and not trained


def test_folders_whose_plugin_read_different_data_do_not_merge(study, twin, tmp_path):
    with_plugin(study, *WAYS["file read in training"][:2])
    for seed, out in enumerate((study.out, twin.out)):
        (study.folder / "number.txt").write_text(str(seed))
        study.run("--out", out, "--set", f"seeds=[{seed}]")
    assert "tiny, mine has different settings" in cli("leaderboard", study.out, twin.out, "--out", tmp_path, status=2)
    assert zipfile.ZipFile(study.out / "plugins.zip").namelist() == ["valued.py"]


def test_a_worker_that_cannot_see_the_files_gets_the_helpers_and_what_they_read_on_import(study, tmp_path, monkeypatch):
    (study.folder / "number.txt").write_text("7")
    (study.folder / "aid.py").write_text(
        "import pathlib; VALUE = pathlib.Path(__file__).with_name('number.txt').read_text()"
    )
    prepared = PreparedPlan(make_plan(with_plugin(study, *WAYS["helper of a helper"][:2]).spec), print)
    (own,), storage = prepared.plan.catalogue.user_plugins, Storage.take_over(str(tmp_path / "storage"))
    workspace = Workspace.model_construct(
        storage=storage.location,
        lease=storage.lease,
        plugin_archive=prepared.plugin_archive,
        plugins=[str(own.path)],
        plugin_code={str(file): content for file, content in own.hashes.items()},
    )
    shutil.rmtree(study.folder)
    monkeypatch.setattr(plugins, "_catalogues", {})
    assert "value" in plugins.catalogue_of(workspace).parts and sys.modules["valued"].VALUE == "7"
