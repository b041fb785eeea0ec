"""The command from end to end, inline."""

import json
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest
import torch

from cil_bench.data.trial_stream import stream_of
from cil_bench.spec.catalogue import Catalogue
from cil_bench.store.folder import OutputFolder
from cil_bench.training.learner import Learner
from support.learners import images
from support.studies import TRIPWIRES, cli, write_images


def test_the_output_folder_keeps_the_contract(study):
    output = study.write(methods=["icicle_plus", "replay"], seeds=[0, 1], scenario={"tasks": [3, 2, 1]}).run()
    results, accuracy = study.table(), study.table("accuracy")
    assert list(results.columns[:16]) == [
        *("setting", "method", "seed", "status", "track", "final_acc", "avg_inc_acc", "final_acc_task_aware"),
        *("avg_inc_acc_task_aware", "forgetting", "forgetting_clipped", "backward_transfer", "iou"),
        *("train_seconds", "parameters", "stored_bytes"),
    ]
    assert results[["method", "seed", "status", "track"]].values.tolist() == [
        ["icicle_plus", 0, "finished", "exemplar_free"],
        ["icicle_plus", 1, "finished", "exemplar_free"],
        ["replay", 0, "finished", "exemplars"],
        ["replay", 1, "finished", "exemplars"],
    ]
    assert results.iou.notna().tolist() == [True, True, False, False]
    for row in results.itertuples():
        matrix = accuracy[(accuracy.method == row.method) & (accuracy.seed == row.seed)]
        steps = [[1, 1, 15], [2, 1, 15], [2, 2, 10], [3, 1, 15], [3, 2, 10], [3, 3, 5]]
        assert matrix[["step", "task", "images"]].values.tolist() == steps
        assert matrix.acc[-3:] @ [3, 2, 1] / 6 == pytest.approx(row.final_acc)
        assert (matrix.acc_task_aware >= matrix.acc).all()
    assert list(study.table("search").columns[:6]) == [
        "setting",
        "method",
        "trial",
        "params",
        "validation_score",
        "chosen",
    ]
    files = {file.name for file in (study.out / "leaderboard").iterdir()}
    for_papers = {"table.tex", "table.md", "table.html"}
    assert files == {"index.html", "leaderboard.md", "leaderboard.csv", "leaderboard.tex", "pairs.csv", *for_papers}
    assert f"{results.final_acc[:2].mean():.3f} ± {12.7062 * results.final_acc[:2].sem():.3f}" in output


def test_reported_accuracy_is_that_of_the_stored_network(study):
    study.write(train={"epochs": 6}).run()
    (trial,), checkpoint = study.trials(), max(study.out.glob("checkpoints/trials/*/*.pt"))
    learner = Learner(trial, stream_of(trial), Catalogue.installed(), torch.device("cpu"), 3)
    learner.load(torch.load(checkpoint, weights_only=True)["learner"])
    top5 = 0
    for task, row in enumerate(study.table("accuracy")[-3:].itertuples()):
        test = images(trial, task, "test")
        logits = learner.network.eval()(test.pixels(torch.arange(10)).permute(0, 3, 1, 2) / 255).logits
        assert row.acc == pytest.approx((logits.argmax(1) == test.labels).float().mean())
        top5 += (logits.argsort(descending=True)[:, :5] == test.labels[:, None]).sum().item() / 30
        within = logits[:, 2 * task : 2 * task + 2].argmax(1) + 2 * task
        assert row.acc_task_aware == pytest.approx((within == test.labels).float().mean())
    assert study.table().final_acc_top5[0] == pytest.approx(top5)


def test_replay_remembers_what_finetune_forgets(study):
    methods = ["finetune", {"use": "replay", "parts": {"rehearsal": {"per_class": 5}}}]
    study.write(methods=methods, train={"epochs": 30, "batch_size": 32, "lr": 0.01, "augment": {"flip": False}}).run()
    finetune, replay = study.table().itertuples()
    assert replay.final_acc >= 0.8 and replay.final_acc > finetune.final_acc + 0.2


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_freeze_has_an_iou_of_exactly_one(study, precision):
    methods = [{"use": use, "head": "protopnet"} for use in ("freeze", "finetune")]
    study.write(methods=methods, train={"precision": precision}).run()
    freeze, finetune = study.table().iou
    assert freeze == 1 and finetune < 1


def test_failed_trials_show_their_cause_and_the_others_finish(study, tmp_path):
    broken = tmp_path / "broken"
    broken.touch()
    faults = [
        {"use": "lwf", "label": kind, "parts": {"fault": {"kind": kind, "only_if": str(broken)}}}
        for kind in ("crash", "nan")
    ]
    output = study.write(methods=[*faults, "finetune"], plugins=[TRIPWIRES]).run(status=1)
    results = study.table()
    assert results.status.tolist() == ["failed", "failed", "finished"] and results.final_acc[:2].isna().all()
    assert "crash failed on seed 0: ValueError: tripped on purpose" in output
    assert "poison loss of fault became NaN in task 2" in (study.out / "leaderboard" / "index.html").read_text()
    broken.unlink()
    study.run()
    assert set(study.table().status) == {"finished"} and study.table().error.isna().all()


def test_only_new_trials_run(study, trained):
    study.run()
    first = study.table()
    assert trained == [1, 1, 2, 2, 3, 3]
    trained.clear()
    study.run()
    study.write(methods=[{"use": "finetune", "label": "renamed"}]).run()
    assert trained == []
    study.write(methods=["finetune", "lwf"]).run()
    assert trained == [2, 2, 3, 3]
    pd.testing.assert_frame_equal(study.table()[:1], first)
    trained.clear()
    study.write(methods=["finetune", "lwf"], seeds=[0, 1]).run()
    assert sorted(trained) == [1, 1, 2, 2, 2, 2, 3, 3, 3, 3]


def test_a_changed_setting_runs_again_and_keeps_the_old_result(study, trained):
    study.run()
    old = study.table()
    assert "kept in earlier.csv" in study.run("--set", "train.lr=0.01")
    assert len(trained) == 12 and study.table().key[0] != old.key[0]
    pd.testing.assert_frame_equal(study.table("earlier"), old)
    study.run()
    assert len(trained) == 12
    pd.testing.assert_frame_equal(study.table(), old)


def test_changed_images_run_again_but_moved_ones_do_not(study, tmp_path, trained):
    root = write_images(tmp_path / "images")
    study.write(dataset={"root": str(root)}).run()
    root = root.rename(tmp_path / "moved")
    study.write(dataset={"root": str(root)}).run()
    assert len(trained) == 6
    shutil.copy(root / "train" / "a" / "0.png", root / "train" / "a" / "1.png")
    study.run()
    assert len(trained) == 12


def test_editing_a_plug_in_makes_only_its_results_stale(study):
    code = shutil.copy(TRIPWIRES, study.folder / "edited_parts.py")
    study.write(methods=["finetune", {"use": "lwf", "parts": {"fault": {"kind": "none"}}}], plugins=[code.name])
    before = study.trials()
    code.write_text(code.read_text() + "\nEDITED = True\n")
    assert [old.key == new.key for old, new in zip(before, study.trials(), strict=True)] == [True, False]


def test_seeds_differ(study):
    numbers = study.write(seeds=[0, 1]).train().numbers()
    assert numbers["finetune", 0] != numbers["finetune", 1]


@pytest.mark.parametrize(("small_bytes", "of_ncm"), [(0, [1, 3]), (2**20, [1, 2, 3])])
def test_checkpoints_are_plain_data_and_kept_if_small_or_trained(study, monkeypatch, small_bytes, of_ncm):
    monkeypatch.setattr("cil_bench.worker.trial_run.SMALL_STATE_BYTES", small_bytes)
    study.write(methods=["ncm", "ewc"], checkpoints={"every_seconds": 0}).run()
    kept = [sorted(f.name for f in study.out.glob(f"checkpoints/trials/{key}/*.pt")) for key in study.table().key]
    assert kept == [[f"task-000{task}.pt" for task in tasks] for tasks in (of_ncm, [1, 2, 3])]
    assert all("learner" in torch.load(file, weights_only=True) for file in study.out.rglob("*.pt"))


def test_folders_that_cannot_be_used_are_refused(study):
    study.out.mkdir()
    (study.out / "results.csv").write_text("mine")
    assert "did not write" in study.run(status=2)
    assert "has no study.json" in cli("leaderboard", study.out, status=2)
    (study.out / "results.csv").unlink()
    with OutputFolder(study.out).claimed():
        assert "another run is using" in study.run(status=2)
    assert "has no results" in cli("leaderboard", study.out, status=2)
    manifest = study.out / "study.json"
    manifest.write_text(json.dumps({"format": 99}))
    assert "from a newer cil-bench" in study.run(status=2)
    manifest.write_text('{"form')
    assert "half-written or damaged" in study.run(status=2)


def test_the_leaderboard_is_rebuilt_from_moved_and_merged_folders(study, twin, tmp_path):
    study.write(methods=["finetune", "lwf"]).run()
    page = (study.out / "leaderboard" / "leaderboard.md").read_text()
    moved = study.out.rename(tmp_path / "moved")
    shutil.rmtree(moved / "leaderboard")
    cli("leaderboard", moved)
    assert (moved / "leaderboard" / "leaderboard.md").read_text() == page

    twin.write(seeds=[0, 1]).run()
    assert "need --out" in cli("leaderboard", moved, twin.out, status=2)
    cli("leaderboard", moved, twin.out, "--out", tmp_path / "both")
    merged = pd.read_csv(tmp_path / "both" / "leaderboard" / "leaderboard.csv")
    assert dict(zip(merged.method, merged.seeds, strict=True)) == {"finetune": 2, "lwf": 1}
    twin.run("--set", "train.epochs=1")
    assert "finetune, seed 0 has different settings" in cli("leaderboard", moved, twin.out, "--out", tmp_path, status=2)


def test_a_finished_study_rewrites_nothing_unless_a_file_or_the_spec_has_changed(study):
    def run(*more):
        output = cli("run", study.spec, "--out", study.out, "--executor", "inline", *more)
        files = ["results.csv", "leaderboard/index.html", "mlflow.db"]
        return output[output.index("No stored images") :], [(study.out / name).stat().st_mtime_ns for name in files]

    first = run()
    assert run() == first
    table = (study.out / "results.csv").read_text()
    (study.out / "results.csv").write_text("edited")
    assert run()[0] == first[0] and (study.out / "results.csv").read_text() == table
    (study.out / "mlflow.db").unlink()
    run()
    assert len(study.runs()[1]) == 3
    run("--set", "figures=true")
    assert (study.out / "analysis").is_dir()


def test_a_finished_study_imports_neither_torch_nor_ray_nor_mlflow(study):
    cli("run", study.spec, "--out", study.out, "--executor", "inline")
    script = "import sys, cil_bench; cil_bench.run(*sys.argv[1:]); print({'torch', 'ray', 'mlflow'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", script, study.spec, study.out], text=True) == "set()\n"


def test_the_trial_with_the_most_passes_starts_first(study):
    output = study.write(methods=["finetune", "lwf", "gem"], scenario={"tasks": 2}).run()
    assert re.findall(r"\[\d/3\] (\w+)", output) == ["gem", "lwf", "finetune"]
