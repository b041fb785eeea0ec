import re
from pathlib import Path

import pytest

import cil_bench.commands.cite
import cil_methods
from cil_bench.report.references import FILE_NAME, References, entry_from_text
from cil_bench.spec.built_in_backbones import CIFAR_RESNETS
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.schema import DATASETS
from support.studies import cli

FILES = [Path(cil_bench.commands.cite.__file__).with_name(FILE_NAME), cil_methods.plugin.recipes / FILE_NAME]


def keys_in(text):
    return re.findall(r"^@\w+\{(.+),$", text, re.MULTILINE)


def words(text):
    return re.findall("[a-z0-9]+", text.lower().replace("{", "").replace("}", ""))


def test_every_recipes_citation_has_an_entry_with_its_title_and_every_entry_is_whole():
    catalogue = Catalogue.installed()
    references = References(catalogue, more_folders=[FILES[0].parent])
    for name in catalogue.recipes:
        if (citation := catalogue.recipe(name).citation) and references.of(name):
            titles = [re.search("title = (.*)", entry)[1] for entry in references.of(name)]
            assert any(" ".join(words(title)[:4]) in " ".join(words(citation)) for title in titles), name
        else:
            assert not citation, f"{name} has no entry"
    assert all(references.of(f"dataset:{name}") for name in DATASETS.keys() - {"folder", "list", "joined"})
    assert all(references.of(f"backbone:{name}") for name in CIFAR_RESNETS)
    text = "".join(file.read_text() for file in FILES)
    entries = [piece.strip() for piece in text.split("\n@")[1:]]
    assert text.isascii() and len(set(keys_in(text))) == len(entries) == text.count("% for:")
    for entry in entries:
        assert entry.count("{") == entry.count("}") and all(f"  {f} = " in entry for f in ("author", "title", "year"))


def test_a_study_gets_each_reference_once_and_a_note_for_what_has_none(study):
    methods = [
        "finetune",
        "icicle_plus",
        {"use": ["lwf", "ewc"]},
        "lwf",
        {"use": "ridge", "backbone": "resnet18.a1_in1k"},
    ]
    output = cli("cite", study.write(methods=methods, matrix={"scenario.tasks": [2, 3]}).spec)
    assert keys_in(output) == [
        *("rymarczyk2023icicle", "chen2019this", "li2017learning", "kirkpatrick2017overcoming", "mcdonnell2023ranpac"),
        *("he2016deep", "russakovsky2015imagenet", "wightman2021resnet", "wightman2019timm"),
    ]
    assert "% For icicle_plus, a variation that is not the paper's\n" in output
    assert "% finetune is a baseline" in output and "is your own copy: cite its source" in output
    assert "alpaydin1998optical" in keys_in(cli("cite", "quickstart"))


def test_a_plug_ins_recipe_is_cited_by_its_file_its_text_or_the_recipe_that_it_extends(study):
    recipes = {
        "filed": "",
        "told": "citation: Aljundi et al., Memory Aware Synapses & 100% more, ECCV 2018",
        "heir": f"extends: {cil_methods.plugin.recipes / 'icarl.yaml'}",
    }
    (folder := study.folder / "recipes").mkdir()
    for name, line in recipes.items():
        (folder / f"{name}.yaml").write_text(f"summary: Ours.\n{line}")
    (folder / FILE_NAME).write_bytes("\ufeff%for: Filed, other\r\n@book{own,\r\n title = {Ours}}\r\n".encode())
    code = (
        f"from pathlib import Path\nfrom cil_bench.plugin import Plugin\nplugin = Plugin(recipes=Path({str(folder)!r}))"
    )
    (study.folder / "cited_recipes.py").write_text(code)
    output = cli("cite", study.write(methods=list(recipes), plugins=["cited_recipes.py"]).spec)
    assert keys_in(output) == ["own", "told2018", "rebuffi2017icarl", "he2016deep"]
    assert (
        r"author = {Aljundi and others}, title = {{Memory Aware Synapses \& 100\% more}}, note = {ECCV},"
        in " ".join(output.split())
    )


@pytest.mark.parametrize(
    "text", ["Kim, Lee, and Park. A {title, 2020", "see the_wiki", "Smith, Divide and Conquer, CVPR, 2020"]
)
def test_a_citation_of_another_form_is_kept_whole(text):
    entry = entry_from_text("mine", text)
    assert entry.count("{") == entry.count("}") and "author" not in entry and text[:7] in entry


@pytest.mark.parametrize("authors", ["Saha, Garg and Roy", "Saha, Garg, and Roy", "Saha and Garg and Roy"])
def test_a_citation_may_list_its_authors(authors):
    entry = entry_from_text("gpm", f"{authors}, Gradient Projection Memory, ICLR 2021")
    assert "author = {Saha and Garg and Roy}," in entry and "title = {{Gradient Projection Memory}}," in entry
