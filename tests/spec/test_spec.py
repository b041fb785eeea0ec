import json
import random

import jsonschema
import pytest
import yaml

from cil_bench import InputError
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.reading.document import load_document
from cil_bench.spec.reading.shipped_specs import shipped_specs
from cil_bench.spec.reading.yaml_reader import read_yaml
from cil_bench.store.spec_files import make_plan
from support.studies import INLINE, ROOT, cli, write_images

BASE = "dataset: digits\nscenario: {tasks: 2}\n"


def plan(tmp_path, text, *overrides):
    (tmp_path / "spec.yaml").write_bytes(text.encode())
    return make_plan(tmp_path / "spec.yaml", overrides)


def method(tmp_path, text, *overrides):
    return plan(tmp_path, BASE + text, *overrides).settings[0].methods[0]


def test_settings_apply_in_order_of_recipe_spec_entry_and_override(tmp_path):
    text = """
train: {lr: 0.5, epochs: 3, batch_size: 4}
options: {gaussian_replay: {weight: 2, samples: 3}, cross_entropy: {temperature: 2}}
methods: [{use: pass, train: {epochs: 7, batch_size: 5}, parts: {gaussian_replay: {weight: 4}}}]
"""
    found = method(tmp_path, text, "methods.0.train.batch_size=6")
    assert (found.train.weight_decay, found.train.lr, found.train.epochs, found.train.batch_size) == (2e-4, 0.5, 7, 6)
    assert (found.parts["gaussian_replay"].weight, found.parts["gaussian_replay"].samples) == (4, 3)
    assert (found.parts["cross_entropy"].temperature, found.parts["cross_entropy"].classes) == (2, "seen")


def test_combinations_add_and_remove_parts(tmp_path):
    found = method(tmp_path, "methods: [{use: [LwF, ewc, replay], head: cosine, without: [fisher_penalty]}]")
    assert (found.label, found.head.name, found.track) == ("lwf+ewc+replay", "cosine", "exemplars")
    assert set(found.parts) == {"cross_entropy", "logit_distillation", "rehearsal"}


def test_a_rival_on_the_prototype_head_trains_like_icicle(tmp_path):
    icicle_plus, rival = (
        plan(tmp_path, BASE + "methods: [icicle_plus, {use: ewc, head: protopnet_plus}]").settings[0].methods
    )
    assert (rival.head, rival.train) == (icicle_plus.head, icicle_plus.train)
    assert set(icicle_plus.parts) ^ set(rival.parts) == {"interpretability_regulariser", "fisher_penalty"}


def test_a_matrix_makes_settings_and_an_override_beats_it(tmp_path):
    text = BASE + "name: m\nmethods: [lwf]\ntrain: {epochs: 2}\nmatrix: {scenario.tasks: [2, 5], train.lr: [0.1, 1e-2]}"
    settings = plan(tmp_path, text).settings
    assert [(len(s.streams[0].tasks), s.methods[0].train.lr) for s in settings] == [
        (2, 0.1),
        (2, 0.01),
        (5, 0.1),
        (5, 0.01),
    ]
    assert settings[3].name == "m scenario.tasks=5 train.lr=0.01"
    assert [len(s.streams[0].tasks) for s in plan(tmp_path, text, "scenario.tasks=10").settings] == [10, 10]


def test_extends_merges_and_paths_belong_to_the_file_that_states_them(tmp_path):
    write_images(tmp_path / "base" / "images", "ab")
    (tmp_path / "base" / "base.yaml").write_text(
        "dataset: {name: folder, root: images, image_size: 8}\nscenario: {tasks: 2}\n"
        "train: {lr: 0.5, epochs: 3}\nmethods: [ewc]"
    )
    found = plan(tmp_path, "extends: base/base.yaml\ntrain: {epochs: 4}\nmethods: [lwf]").settings[0]
    assert found.streams[0].dataset.root == str(tmp_path / "base" / "images")
    assert [(m.label, m.train.lr, m.train.epochs) for m in found.methods] == [("lwf", 0.5, 4)]


def test_variables_expand_after_overrides(tmp_path, monkeypatch, pictures):
    text = "dataset:\n  name: folder\n  root: ${NOT_SET}/x\n  image_size: 8\nscenario: {tasks: 2}\nmethods: [lwf]"
    monkeypatch.setenv("HOME", str(pictures.parent))
    monkeypatch.setenv("EPOCHS", "7")
    found = plan(tmp_path, text, f"dataset.root=~/{pictures.name}", "train.epochs=${EPOCHS}").settings[0]
    assert (found.streams[0].dataset.root, found.methods[0].train.epochs) == (str(pictures), 7)


def test_yaml_as_people_type_it(tmp_path):
    write_images(tmp_path / "2024", ["no", "001", "1.10"])
    text = (
        "\ufeffdataset: {name: folder, root: 2024, image_size: 8}\r\nscenario: {tasks: 3, order: [no, 001, 1.10]}\r\n"
    )
    found = plan(
        tmp_path, text + "train: {lr: 1e-3, epochs: 010}\r\nsearch:\r\nmethods: [ICICLE, Drift-Fusion]\r\n"
    ).settings[0]
    assert found.streams[0].classes == ["no", "001", "1.10"]
    assert [(m.label, m.train.lr, m.train.epochs) for m in found.methods] == [
        ("icicle", 0.001, 10),
        ("drift_fusion", 0.001, 10),
    ]


def test_case_and_quotes_do_not_matter_where_the_meaning_is_plain(tmp_path):
    text = """name:\ntrain: {optimizer: SGD, lr: "1e-2", epochs: '4', augment: {flip: "True"}}\nmethods: [lwf]"""
    found = plan(tmp_path, BASE + text, "scenario.order=Sorted", "dataset=Digits").settings[0]
    train = found.methods[0].train
    assert (train.optimizer, train.lr, train.epochs, train.augment.flip) == ("sgd", 0.01, 4, True)
    assert (found.name, found.streams[0].classes) == ("spec", list("0123456789"))


BAD_SPECS = {
    "methods:\xa0[lwf]\nseeds: [0]": "no-break space",
    "methods: [lwf]\ntrian: {}": "spec.yaml:4: trian: unknown key. Did you mean 'train'?",
    "methods: [lwf]\ntrain:\n  epoch: 3": "spec.yaml:5: train.epoch: unknown key. Did you mean 'epochs'?",
    "methods: [lwf]\ntrain: {augment: {flips: no}}": "train.augment.flips: unknown key. Did you mean 'flip'?",
    "methods: [lwf]\ntrain: {epochs: many}": "spec.yaml:4: train.epochs: must be a whole number, not 'many'.",
    "methods: [lwf]\ntrain: {epochs: true}": "train.epochs: must be a whole number, not True.",
    "methods: [lwf]\ntrain: {lr: -1}": "train.lr: must be greater than 0, not -1.",
    "methods: [lwf]\ntrain: {lr: 1e999}": "train.lr: must be a finite number",
    "methods: [lwf]\ntrain: {optimizer: adan}": "Did you mean 'adam'?",
    "methods: [lwf]\ntrain: {lr_scale: {backbon: 1}}": "train.lr_scale.backbon: must be",
    "methods: [lwf]\nseeds: 3": "seeds: must be a list",
    "methods: [lwf]\nseeds: [1, 1]": "seeds: a seed is listed twice",
    "methods: [icycle]": "spec.yaml:3: methods.0.use: unknown method 'icycle'. Did you mean 'icicle'?",
    f"methods: [lwf]\nseeds: {[*range(101)]}\nmatrix: {{train.epochs: {[*range(1, 1001)]}}}": "over 100,000 trials",
    "methods: [lwf]\nsearch: {dataset: {split_seed: 1}}": "search.dataset: another test split would let",
    "methods: []": "methods: must not be empty.",
    "seeds: [0]": "methods: this key is required.",
    "methods: [lwf, lwf]": "methods.1: 'lwf' is listed twice. Give one its own `label`.",
    "methods: [{use: lwf, head: protonet}]": "methods.0.head: unknown head 'protonet'. Did you mean 'protopnet'?",
    "methods: [{use: lwf, parts: {logit_distillation: {wieght: 1}}}]": "wieght: unknown key. Did you mean 'weight'?",
    "methods: [lwf]\noptions: {logit_distilation: {weight: 1}}": "Did you mean 'logit_distillation'?",
    "methods: [lwf]\noptions: {fisher_penalty: {wieght: 1}}": "options.fisher_penalty.wieght: unknown key.",
    "methods: [{use: lwf, without: [rotations]}]": "methods.0.without.0: unknown part of this method 'rotations'",
    "methods: [{use: icicle_plus, head: linear}]": "on the linear head lacks. Use `head: protopnet`",
    "methods: [{use: icicle_plus, parts: {rotations: }}]": "needs a classifier of embeddings",
    "methods: [{use: lwf, parts: {learned_drift: }}]": "Use `parts: {gaussian_replay: {}}`",
    "methods: [{use: lwf, parts: {rehearsal: {}}}]": "Set `parts: {cross_entropy: {classes: seen}}`",
    "methods: [{use: [ncm, lwf]}]": "no_training leaves logit_distillation nothing to do",
    "methods: [{use: icicle, parts: {nearest_mean: {}}}]": "are both the rule for predicting",
    "methods: [{use: [sdc, drift_fusion]}]": "are both the drift estimator",
    "methods: [{use: [der, lwf]}]": "the expanding head changes the embeddings' size",
    "methods: [{use: lucir, head: linear}]": "margin_ranking needs cosine logits",
    "methods: [{use: icarl, parts: {rehearsal: {total: 4}}}]": "4 images cannot cover 10 classes",
    "methods: [{use: [joint, lwf]}]": "so logit_distillation has no teacher",
    "methods: [{use: [gdumb, replay]}]": "are both the keeper of stored images",
    "methods: [{use: gdumb, parts: {memory_only: {total: 9}}}]": "9 images cannot cover 10 classes",
    "methods: [{use: lwf, without: [cross_entropy]}]": "has no loss for the first task",
    "methods: [lwf]\nbackbone: {name: resnet32, pretrained: true}": "backbone: resnet32 has no pretrained weights",
    "methods: [lwf]\nresources: {gpus: 1.5}": "resources.gpus: a trial trains on one GPU",
    "methods: [lwf]\nmatrix: {scenario.task: [2]}": "spec.yaml:4: scenario.task: unknown key. Did you mean 'tasks'?",
    "methods: [lwf]\nmatrix: {scenario.tasks: [2, 11]}": "spec.yaml:4: scenario.tasks: 10 classes cannot fill 11 tasks",
    "methods: [lwf]\nmatrix: {scenario.tasks: 2}": "matrix.scenario.tasks: must be a list",
    "methods: [lwf]\nmethods: [ewc]": "spec.yaml:4: 'methods' is already set on line 3.",
    "methods:\n\t- lwf": "Use spaces, not tabs.",
    "methods: !!python/object/apply:os.getcwd []": "are not supported",
    "methods: &a [*a]": "expands past the limit",
    "methods: [lwf]\nextends: spec.yaml": "extends: these specs extend each other",
    "methods: [lwf]\nextends: gone.yaml": "spec.yaml:4: extends: there is no file",
    "methods: [lwf]\nname: ${NOT_SET}": "name: the environment variable NOT_SET is not set",
    "methods: [lwf]\nplugins: [gone.py]": "plugins.0: there is no Python file",
    "methods: [{use: lwf, search: {logit_distilation.weight: [1]}}]": "Did you mean 'logit_distillation'?",
    "methods: [{use: lwf, search: {train.lrr: [1]}}]": "yaml:3: methods.0.search.train.lrr: unknown key.",
    "methods: [{use: lwf, search: {train.lr: {loguniform: [0, 1]}}}]": "loguniform takes numbers above 0",
    "methods: [{use: lwf, search: {train.epochs: {uniform: [1, 5]}}}]": "train.epochs: must be a whole number",
    "methods: [{use: lwf, search: {train.epochs: [1, 2, 3]}}]\nsearch: {algorithm: grid, trials: 2}": "budget of 2",
    "methods: [lwf]\nsearch: {first_tasks: 3}": "search.first_tasks: there are only 2 tasks",
    "methods: [lwf]\nsearch: {scenario: {classes: 4}}": "search.scenario: must select other classes",
}
BAD_OVERRIDES = {
    "scenario.tasks=11": "--set scenario.tasks=11: scenario.tasks: 10 classes cannot fill 11 tasks. Use at most 10.",
    "scenario.tasks=[4, 4]": "add up to 8, but there are 10 classes. Change them, or set scenario.classes: 8.",
    "scenario.tasks=[4, x]": "scenario.tasks.1: must be a whole number, not 'x'.",
    "scenario.tasks=0": "scenario.tasks: must be greater than 0",
    "scenario.first_task=10": "scenario.first_task: 10 of 10 classes leaves too few",
    "scenario.classes=11": "scenario.classes: there are only 10 classes",
    "scenario.order=[1, 2, x]": "scenario.order: the data set has no class 'x'",
    "scenario.order=sortd": "Did you mean 'sorted'?",
    "dataset={name: folder, root: /no/such}": "dataset.root: there is no folder /no/such",
    "dataset=cifar1000": "dataset.name: unknown data set 'cifar1000'. Did you mean 'cifar100'?",
    "backbone.weights=gone.pt": "backbone.weights: there is no file",
    "dataset.resize=8": "dataset.resize: is the shorter side before the crop",
    "dataset.shots=500": "too few for 500 shots. Lower dataset.shots.",
    "dataset={name: digits, shots: 5, imbalance: 10}": "shots and imbalance both set",
    "dataset=joined": "`name: joined` and `of` go together",
    "dataset={name: joined, of: [{name: digits, shots: 1}]}": "dataset.of.0.shots: a joined data set has only",
    "dataset=[digits, digits]": "with different names or folders",
    "dataset=[digits, digit]": "Did you mean 'digits'?",
    "scenario.order=podnet_1": "podnet_1 orders 100 classes, and there are 10",
    "train.schedule=milestones": "the schedule `milestones` needs its epochs",
    "train={schedule: cosine, milestones: [3]}": "train: the schedule cosine ignores milestones",
    "train.first_task.epoch=3": "train.first_task.epoch: unknown key. Did you mean 'epochs'?",
    "train.augment.resized_crop.scale=[1, 0.1]": "must be two numbers, the lower first",
    "backbone.normalize={mean: [124, 116, 104], std: [1, 1, 1]}": "must be less than or equal to 1",
    "published.figures=[{method: icicle, value: 83.4, tolerance: 0.1, source: x}]": "less than or equal to 1, not 83.4",
    "published.figures=[{method: icycle, value: 0.8, tolerance: 0.1, source: x}]": "Did you mean 'icicle'?",
    "dataset=folder": "dataset.root: this key is required",
    "dataset.crop=true": "digits has no bounding boxes",
    "methods.3.label=x": "methods has no entry '3'",
    "train.epochs": "write KEY=VALUE",
    "backbone=resnet19": "backbone: timm has no model 'resnet19'. Did you mean 'resnet1",
    "backbone=resnet18.nope": "knows no timm weights 'resnet18.nope'. Did you mean",
    "backbone=test_resnet.r160_in1k": "could not be fetched",
    "backbone.frozen=[layer4]": "resnet32 has no stage 'layer4' to freeze",
    "backbone=resnet18": "prototypes need a feature map, and resnet18 leaves one position at 16 pixels",
}


def refusal(tmp_path, text, *arguments):
    (tmp_path / "spec.yaml").write_text(BASE + text)
    output = cli("run", tmp_path / "spec.yaml", "--out", tmp_path / "out", *INLINE, *arguments, status=2)
    assert not (tmp_path / "out").exists()
    return output


@pytest.mark.parametrize(("text", "message"), BAD_SPECS.items(), ids=lambda text: text[:60])
def test_a_bad_spec_is_refused_with_file_key_and_fix(tmp_path, text, message):
    assert message in refusal(tmp_path, text)


@pytest.mark.parametrize(("override", "message"), BAD_OVERRIDES.items())
def test_a_bad_override_is_refused(tmp_path, override, message):
    assert message in refusal(tmp_path, "methods: [icicle]", "--set", override)


def test_bad_images_are_named_before_training(study, tmp_path):
    root = write_images(tmp_path / "images")
    study.write(dataset={"root": str(root)})
    broken = root / "train" / "c" / "3.png"
    broken.write_bytes(broken.read_bytes()[:60])
    assert f"cannot decode {broken}" in study.run(status=2)
    (root / "test" / "e").rename(root / "test" / "other")
    assert "class 'e' has no images" in cli("validate", study.spec, status=2)


@pytest.mark.parametrize(
    "spec",
    sorted([ROOT / "specs" / "quickstart.yaml", *(ROOT / "specs" / "studies").glob("*.yaml")]),
    ids=lambda path: path.stem,
)
def test_shipped_specs_validate(spec, tmp_path, monkeypatch):
    values = load_document(spec).values
    monkeypatch.setenv("CIL_DATA", str(tmp_path))
    if root := values["dataset"].get("root"):
        folder, order = root.partition("/")[2], values["scenario"]["order"]
        classes = {"birds60": 60, "cifar100": 100, "PACS": 7}[folder]
        names = order if isinstance(order, list) else [str(number) for number in range(classes)]
        for domain in values["scenario"].get("domains", [""]):
            write_images(tmp_path / folder / domain, names, train=values["dataset"].get("shots", 2), test=1)
    assert cli("validate", spec).startswith(values["name"])


@pytest.mark.parametrize("recipe", Catalogue.installed().recipes)
def test_every_recipe_has_a_valid_default_search_space(tmp_path, recipe):
    backbone = "vit_base_patch16_clip_224.openai"
    planned = plan(tmp_path, f"{BASE}methods: [{recipe}]\nbackbone: {backbone}\nsearch: {{trials: 3}}")
    assert planned.settings[0].spaces[0]


@pytest.mark.parametrize("seed", range(25))
def test_a_spec_means_the_same_however_it_is_saved(tmp_path, seed):
    draws = random.Random(seed)
    rate = draws.choice([1, 2, 5]) * 10 ** draws.randint(-6, -1)
    values = {
        "dataset": {"name": "digits"},
        "scenario": {"tasks": draws.randint(1, 4), "order": [str(n) for n in draws.sample(range(10), 6)]},
        "train": {"lr": rate, "epochs": 2, "augment": {"flip": draws.random() < 0.5}},
        "methods": [{"use": "lwf", "label": draws.choice(["no", "001", "1.10"])}],
    }
    clean = plan(tmp_path, json.dumps(values)).settings[0]
    style = {"default_flow_style": draws.choice([True, False, None]), "indent": draws.randint(2, 6)}
    typed = yaml.safe_dump(values, sort_keys=draws.random() < 0.5, **style).replace("'", "")
    typed = typed.replace("lwf", draws.choice(["LwF", "LWF"])).replace("digits", "Digits")
    typed = typed.replace("false", draws.choice(["no", "False", "OFF"])).replace(".0e-", "e-")
    typed = draws.choice(["", "\ufeff", "---\n"]) + typed.replace("\n", draws.choice(["\r\n", "  # note\n", "\n\n"]))
    messy = plan(tmp_path, typed).settings[0]
    assert (messy.methods, messy.streams[0].tasks) == (clean.methods, clean.streams[0].tasks)
    assert messy.methods[0].train.lr == pytest.approx(rate)


@pytest.mark.parametrize("seed", range(4))
def test_a_mistyped_spec_gives_a_plan_or_a_message(tmp_path, seed):
    draws, text, refused = random.Random(seed), (ROOT / "specs" / "quickstart.yaml").read_text(), 0
    for _ in range(50):
        at = draws.randrange(len(text))
        try:
            plan(tmp_path, text[:at] + draws.choice([*"{}[]:,-#&*!|>'\"%@ \t\n0", ""]) + text[at + 1 :])
        except InputError as error:
            refused += 1
            assert "spec.yaml" in str(error)
    assert 10 < refused < 50


def test_the_published_schema_is_current_and_fits_the_shipped_specs():
    assert (ROOT / "specs" / "spec.schema.json").read_text() == cli("schema"), "Run: cil-bench schema > that file"
    validator = jsonschema.Draft202012Validator(json.loads(cli("schema")))
    for path in shipped_specs().values():
        validator.validate(read_yaml(path.read_text(), path.name)[0])
    for typo in ({"trian": {}}, {"train": {"epochs": "x"}}, {"methods": [{"parts": {"rehearsal": {"size": 1}}}]}):
        assert not validator.is_valid(typo)


def test_a_shipped_spec_is_found_by_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("validate", "quickstart").startswith("quickstart")
    assert plan(tmp_path, "extends: quickstart").settings[0].methods[0].train.epochs == 21
