"""Names that look like numbers stay names, wherever they are written."""

from pathlib import Path

import pytest

from cil_bench.spec.reading.document import overridden, parse_document
from cil_bench.spec.reading.yaml_reader import read_yaml, yaml_text
from cil_bench.store.spec_files import make_plan
from support.studies import write_images

NAMES = ["007", "08", "1.10", "1e3", "no", "1_000"]
LISTED = ", ".join(NAMES)


def innermost(values):
    """The first list under nested mappings, passing through lists of one mapping."""
    while isinstance(values, dict) or (isinstance(values[0], dict) and len(values) == 1):
        values = next(iter(values.values())) if isinstance(values, dict) else values[0]
    return values


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"matrix: {{scenario.order: [[{LISTED}, null]]}}", [[*NAMES, "null"]]),
        (f"matrix: {{scenario: [{{order: [{LISTED}]}}]}}", NAMES),
        (f"matrix: {{dataset.root: [{LISTED}]}}", NAMES),
        (f"matrix: {{methods.0.label: [{LISTED}]}}", NAMES),
        (f"matrix: {{backbone.name: [{LISTED}]}}", NAMES),
        ("matrix: {backbone.weights: [001, null]}", ["001", None]),
        ("matrix: {methods.0.search.backbone.weights: [[001, 002]]}", [["001", "002"]]),
        (f"methods: [{{search: {{backbone.weights: [{LISTED}]}}}}]", NAMES),
        (f"methods: [{{search: {{backbone.weights: {{grid: [{LISTED}]}}}}}}]", NAMES),
        ("methods: [{search: {backbone.frozen: {choice: [[0], [0, 1]]}}}]", [["0"], ["0", "1"]]),
        (f"search: {{scenario: {{order: [{LISTED}]}}}}", NAMES),
        (f"published: {{figures: [{{where: {{scenario.order: [{LISTED}]}}}}]}}", NAMES),
        ("matrix: {scenario.order: [1993, 7, sorted]}", [1993, 7, "sorted"]),
        ("matrix: {scenario.tasks: [[2, 2]]}", [[2, 2]]),
        ("methods: [{search: {train.lr: [1e-3, 1]}}]", [0.001, 1]),
        ("methods: [{search: {own.weights: {uniform: [0, 1]}}}]", [0, 1]),
    ],
)
def test_a_value_has_the_type_of_the_key_that_it_is_meant_for(text, expected):
    assert innermost(read_yaml(text, "spec")[0]) == expected


@pytest.mark.parametrize("name", [*NAMES, "null", "~"])
def test_variables_and_overrides_keep_names(monkeypatch, name):
    monkeypatch.setenv("NAME", name)
    monkeypatch.setenv("TASKS", "2")
    text = 'matrix: {dataset.root: ["${NAME}"], scenario.tasks: ["${TASKS}"]}'
    document = overridden(parse_document(text, "spec", Path()), [f"matrix.scenario.order=[[{name}]]"])
    expected = {"dataset.root": [name], "scenario.tasks": [2], "scenario.order": [[name]]}
    assert document.expanded().values["matrix"] == expected


def test_written_specs_read_back_as_they_were():
    values = {"options": {"own": {"texts": [*NAMES, "nULL", "", "oN"], "numbers": [1e-5, 8, True]}}}
    assert read_yaml(yaml_text(values), "spec")[0] == values


def test_a_published_figure_finds_its_setting_by_numbered_classes_and_by_backbone(tmp_path):
    write_images(tmp_path / "001", "0123", train=2, test=1)
    (tmp_path / "spec.yaml").write_text("""
dataset: {name: folder, root: 001, image_size: 8}
scenario: {tasks: 2}
methods: [finetune]
matrix: {scenario.order: [[0, 1, 2, 3], [3, 1, 0, 2]], backbone: [resnet8, resnet20]}
published:
  figures:
    - {method: finetune, value: 0.5, tolerance: 0.1, source: s,
       where: {scenario.order: [3, 1, 0, 2], backbone: resnet8}}
""")
    (claimed,) = [setting for setting in make_plan(tmp_path / "spec.yaml").settings if setting.published_figures]
    assert claimed.streams[0].tasks == [["3", "1"], ["0", "2"]]
    assert claimed.methods[0].backbone.name == "resnet8"
