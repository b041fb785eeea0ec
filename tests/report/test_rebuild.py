"""`cil-bench leaderboard`, on real output folders."""

import json
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pandas as pd
import pytest

from support.studies import cli, write_images


def test_folders_of_two_machines_merge_into_one_table(study, twin, tmp_path):
    study.write(methods=["finetune", "ncm"], seeds=[0, 1]).run()
    twin.write(methods=["ncm", "replay"], seeds=[1, 2]).run()
    cli("leaderboard", study.out, twin.out, "--out", tmp_path, "--rank-by", "stored_bytes", "--plots", 0)
    merged = pd.read_csv(tmp_path / "leaderboard" / "leaderboard.csv")
    assert merged[["method", "rank", "seeds"]].values.tolist() == [["finetune", 1, 2], ["ncm", 2, 3], ["replay", 1, 2]]
    # Six classes' means of 64 floats; and two images of 8×8 pixels for each, with their labels.
    assert merged.stored_bytes.tolist() == [0, 6 * 64 * 4, 12 * (8 * 8 * 3 + 8)]
    assert len(pd.read_csv(tmp_path / "leaderboard" / "accuracy.csv")) == 7 * 6
    assert "Did you mean 'forgetting'?" in cli("leaderboard", study.out, "--rank-by", "forgeting", status=2)


def test_every_conflict_is_named_with_its_folders(study, twin, tmp_path):
    study.write(methods=["finetune", "lwf", "ncm"]).run()
    longer = {"train": {"epochs": 1}}
    twin.write(methods=[{"use": "finetune", **longer}, {"use": "lwf", **longer}, "ncm"]).run()
    output = cli("leaderboard", study.out, twin.out, "--out", tmp_path, status=2)
    places = f"in {study.out} and {twin.out}"
    assert output.splitlines()[1:] == [
        f"tiny, {m}, seed 0 has different settings {places}" for m in ("finetune", "lwf")
    ]
    twin.write(methods=[{"use": "lwf", **longer}], seeds=[5]).run()
    assert "tiny, lwf has different settings" in cli("leaderboard", study.out, twin.out, "--out", tmp_path, status=2)
    twin.write(methods=["ewc"], dataset={"root": str(write_images(tmp_path / "other", test=4))}).run()
    assert "seed 0 has different images" in cli("leaderboard", study.out, twin.out, "--out", tmp_path, status=2)


def test_all_three_kinds_of_forgetting_follow_from_the_classes_table(study):
    study.write(methods=["finetune", "lwf"], seeds=[0, 1]).run()
    classes = study.table("classes").query("task < 3")
    accuracy = classes.filter(like="correct_").div(classes.images, axis=0)
    last = accuracy.correct_3
    measures = {
        "forgetting": accuracy.iloc[:, :-1].max(axis=1) - last,
        "forgetting_clipped": accuracy.max(axis=1) - last,
        "backward_transfer": last - accuracy.bfill(axis=1).correct_1,
    }
    found = pd.DataFrame(measures).groupby([classes.method, classes.seed]).mean()
    pd.testing.assert_frame_equal(found, study.table().set_index(["method", "seed"])[list(measures)])
    assert found.forgetting.abs().max() > 0


def test_a_folder_that_cannot_be_read_is_called_what_it_is(study, tmp_path):
    def refusal(change):
        copy = shutil.copytree(study.out, tmp_path / "copy", dirs_exist_ok=True)
        change(copy)
        output = cli("leaderboard", copy, status=2)
        assert (copy / "results.csv").read_bytes() == (study.out / "results.csv").read_bytes()
        return output

    study.run()
    (tmp_path / "other").mkdir()
    assert "is empty" in cli("leaderboard", tmp_path / "other", status=2)
    (tmp_path / "other" / "notes.txt").touch()
    assert "cil-bench did not write it" in cli("leaderboard", tmp_path / "other", status=2)
    for damage in (
        lambda copy: (copy / "study.json").unlink(),
        lambda copy: (copy / "study.json").write_text('{"format": 1, "i'),
        lambda copy: shutil.rmtree(copy / "trials"),
        lambda copy: next(copy.glob("trials/*")).write_text("{"),
    ):
        assert "half-written" in refusal(damage)
    assert "newer cil-bench" in refusal(lambda copy: (copy / "study.json").write_text(json.dumps({"format": 99})))


@pytest.mark.filterwarnings("error:Glyph")
def test_plots_are_drawn_without_torch_and_keep_labels_as_text(study):
    label = r"_$\frac <a>&鳥/../x"
    study.write(
        methods=[{"use": "icicle_plus", "label": label, "search": {"train.lr": [0.001, 0.01]}}], seeds=[0, 1]
    ).run()
    script = "import sys, cil_bench.cli as c; c.app(sys.argv[1:], standalone_mode=False); print('torch' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, "leaderboard", study.out, "--pdf"], capture_output=True)
    assert done.stdout.endswith(b"False\n")
    # Whether this machine has a font for the label decides whether there is a warning.
    assert all(line.startswith(b"Warning: no installed font") for line in done.stderr.splitlines())
    plots = study.out / "leaderboard" / "plots"
    for name in ("accuracy", "cost", "forgetting", "iou", "matrices", "search"):
        assert (plots / f"table-1-{name}.pdf").read_bytes().startswith(b"%PDF")
        words = "".join(ElementTree.parse(plots / f"table-1-{name}.svg").getroot().itertext()).split()
        assert label in " ".join(words)
    cli("leaderboard", study.out, "--plots", 0)
    assert not list(plots.iterdir())


def test_seeds_that_were_tested_on_other_images_do_not_merge(study, twin, tmp_path, pictures):
    for seed, one in enumerate((study, twin)):
        one.write(dataset={"root": str(pictures / "train"), "split_seed": seed}, seeds=[seed]).run()
    assert "different data or splits" in cli("leaderboard", study.out, twin.out, "--out", tmp_path, status=2)
