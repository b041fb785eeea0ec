"""`cil_bench.tasks`."""

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader

import cil_bench
from cil_bench import InputError
from cil_bench.store.folder import OutputFolder
from support.studies import cli


def tasks(study, **arguments):
    return cil_bench.tasks(study.spec, study.out, **{"method": "mine", "tracking_uri": "none"} | arguments)


class NearestMean:
    def __init__(self):
        self.means = {}

    def learn(self, task):
        images, labels = next(iter(DataLoader(task.train, batch_size=1000)))
        self.means |= {label: images[labels == label].mean(0) for label in labels.unique().tolist()}

    def __call__(self, images):
        # Only the top left pixel counts, so that some answers are wrong.
        means = torch.stack([self.means[label] for label in sorted(self.means)])
        return -torch.cdist(images[..., 0, 0], means[..., 0, 0])


def train_outside(study, **arguments):
    model = NearestMean()
    accuracies = []
    for task in tasks(study, **arguments):
        model.learn(task)
        accuracies.append(task.evaluate(model))
    return model, accuracies


def normalised(file):
    return (torch.tensor(np.array(Image.open(file))).permute(2, 0, 1) / 255 - 0.5) / 0.25


def test_the_row_has_the_models_accuracy_and_stays_marked_through_later_runs(study, pictures, trained, empty_store):
    study.write(train={"epochs": 1}, figures=True)
    model, accuracies = train_outside(study)
    files = sorted((pictures / "test").rglob("*.png"))
    is_right = model(torch.stack([normalised(file) for file in files])).argmax(1) == torch.arange(6).repeat_interleave(
        5
    )
    assert 0.3 < accuracies[-1] == pytest.approx(is_right.float().mean().item()) and not is_right.all()
    assert not trained and study.table().method.tolist() == ["mine"]

    output = study.write(train={"epochs": 1, "lr": 0.002}, figures=True).run_with_mlflow(empty_store)
    results = study.table().set_index("method")
    assert results.trained_outside.to_dict() == {"finetune": False, "mine": True}
    assert results.loc["mine", ["final_acc", "avg_inc_acc"]].tolist() == pytest.approx(
        [accuracies[-1], np.mean(accuracies)]
    )
    assert results.data_id.nunique() == results.backbone.nunique() == 1 and results.calibration_error.notna().all()
    assert sorted(study.table("leaderboard/leaderboard")["rank"]) == [1, 2] and "mine (trained outside)" in output
    assert "| mine‡ |" in (study.out / "leaderboard" / "table.md").read_text()
    runs = [run for run in study.runs()[1] if run.data.tags.get("method") == "mine"]
    assert [run.data.tags["origin"] for run in runs] == ["trained outside"] * 2
    assert not any("train.lr" in run.data.params for run in runs)
    assert cil_bench.load_model(study.out).method == "finetune"
    with pytest.raises(InputError, match="trained outside"):
        cil_bench.load_model(study.out, "mine")


def test_a_task_has_its_own_images_normalised_and_shuffled(study, pictures):
    state = torch.get_rng_state()
    task = next(tasks(study))
    assert torch.equal(state, torch.get_rng_state())
    assert (task.number, task.classes, task.new_labels, task.total_classes) == (1, ["a", "b"], range(2), 6)
    assert (len(task.train), len(task.validation)) == (12, 4) and task.train.targets != sorted(task.train.targets)
    for image, label in [*task.train, *task.validation]:
        files = (pictures / "train" / task.classes[label]).iterdir()
        assert sum(torch.allclose(image, normalised(file), atol=1e-6) for file in files) == 1


def test_the_row_is_set_aside_while_the_spec_has_other_data_and_an_unfinished_loop_changes_nothing(study):
    spec = {"train": {"epochs": 1}, "scenario": {"classes": 4, "tasks": 2}}
    _, accuracies = train_outside(study.write(**spec), memory={"total": 50})
    next(tasks(study, memory={"total": 50})).evaluate(lambda images: torch.zeros(len(images), 2))
    study.write(**spec | {"scenario": {"classes": 2, "tasks": 2}}).run()
    assert study.table().method.tolist() == ["finetune"] and study.table("earlier").method.tolist() == ["mine"]
    study.write(**spec).run()
    row = study.table().set_index("method").loc["mine"]
    assert (row.final_acc, row.track, row.memory) == (pytest.approx(accuracies[-1]), "exemplars", "50 in all")


def test_a_row_that_ends_during_a_run_joins_the_next_tables(study, capsys):
    with OutputFolder(study.out).claimed():
        train_outside(study.write(train={"epochs": 1}))
    assert "The row is stored" in capsys.readouterr().err
    study.run()
    assert study.table().method.tolist() == ["finetune", "mine"] and "mine" in cli("status", study.out)


@pytest.mark.parametrize("scenario", [{"kind": "domain"}, {"kind": "blurry", "disjoint": 0.5, "blur": 0.5}])
def test_other_streams_lack_only_the_metrics_without_meaning(study, scenario):
    train_outside(study.write(scenario=scenario))
    row = study.table().iloc[0]
    assert row.final_acc > 0.2 and np.isnan(row.final_acc_task_aware)


def test_a_module_is_scored_in_evaluation_mode_on_mixed_classes_without_its_later_outputs(study):
    model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.BatchNorm1d(192), torch.nn.Linear(192, 6))
    model[2].bias.data[:] = torch.tensor([100, 0, 1000, 0, 0, 0])
    assert next(tasks(study)).evaluate(model) == 0.5
    assert model[1].training and model[1].num_batches_tracked == 0


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda images: images.flatten(1), r"shape \(10, 2\).*returned \(10, 192\)"),
        (lambda images: {"logits": images}, "returned a dict"),
        (lambda images: torch.full((len(images), 2), torch.nan), "not finite"),
    ],
)
def test_what_cannot_be_class_scores_is_refused(study, model, message):
    with pytest.raises(InputError, match=message):
        next(tasks(study)).evaluate(model)


def test_each_task_is_evaluated_exactly_once(study):
    with pytest.raises(InputError, match="task 1 was not evaluated"):
        list(tasks(study))
    task = next(tasks(study))
    task.evaluate(lambda images: np.zeros((len(images), 2)))
    with pytest.raises(InputError, match="has been evaluated"):
        task.evaluate(lambda images: np.zeros((len(images), 2)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "finetune"}, "the spec has a method of this label"),
        ({"method": ""}, "one line"),
        ({"seed": 5}, r"the spec's seeds are \[0\]"),
        ({"memory": 200}, "write"),
        ({"overrides": {"matrix": {"train.lr": [0.01, 0.001]}}}, "several settings"),
        ({"setting": "tin"}, "Did you mean 'tiny'"),
    ],
)
def test_a_wrong_argument_is_refused_before_the_loop(study, arguments, message):
    with pytest.raises(InputError, match=message):
        tasks(study, **arguments)
