"""What the author of a method is told of their own bugs."""

import json
from pathlib import Path

import pytest

from support.studies import RESEARCHER, cli

SOURCE = Path(RESEARCHER).read_text().splitlines()


def with_bug(study, bug, **spec):
    method = {"use": "finetune", "label": "mine", "parts": {"buggy": {"bug": bug}}}
    return study.write(methods=[method], plugins=[RESEARCHER], **spec)


def test_the_terminal_and_status_show_the_users_frames_once_and_no_others(study):
    output = with_bug(study, "shapes", seeds=[0, 1]).run(status=1)
    place = f'File "{RESEARCHER}", line {SOURCE.index("    return embedding @ basis") + 1}, in project'
    for text in (output, cli("status", study.out)):
        assert text.count(place) == 1 and text.count('  File "') == 2 and "project(embedding).sum()" in text
    trials = json.loads(cli("status", study.out, "--json"))["trials"]
    assert all(place in trial["frames"] for trial in trials)


def test_a_plugin_that_fails_on_import_is_shown_at_its_line(study):
    (study.folder / "unfinished.py").write_text("\nweight = lamda\n")
    output = study.write(plugins=["unfinished.py"]).run(status=2)
    assert 'unfinished.py", line 2' in output and "weight = lamda" in output and "importlib" not in output


@pytest.mark.parametrize(("last_command", "stops", "status"), [("c", 2, 1), ("q", 1, 130)])
def test_the_debugger_opens_in_the_users_frame_and_q_ends_the_run(study, last_command, stops, status):
    with_bug(study, "shapes", seeds=[0, 1])
    typed = f"p basis.shape\n{last_command}\n" * 2
    output = cli("run", study.spec, "--out", study.out, "--tracking-uri", "none", "--pdb", status=status, typed=typed)
    assert output.count("torch.Size([3, 3])") == stops
    assert study.table().status.tolist() == ["failed"] * stops


def test_check_shows_the_users_frames_and_the_backbone_and_opens_the_debugger(study):
    output = cli("check", with_bug(study, "shapes").spec, "--pdb", status=1, typed="p basis.shape\nc\n")
    assert "torch.Size([3, 3])" in output and "mine: FAILED on resnet8 with conv1, bn1 frozen" in output
    assert "project(embedding).sum()" in output and output.count('  File "') == 2


@pytest.mark.parametrize(
    ("bug", "message"),
    [
        ("lost write", "buggy's before_step changes a copy of the gradient of layer1.0.conv1.weight"),
        ("mixed types", "in bfloat16, which is the default on most GPUs and newer CPUs, it fails with RuntimeError"),
    ],
)
def test_check_finds_what_only_the_layout_or_the_precision_shows(study, bug, message):
    assert message in cli("check", with_bug(study, bug).spec, status=1)


def test_the_debugger_is_refused_on_a_cluster(study):
    assert "--pdb does not use" in cli("run", study.spec, "--out", study.out, "--pdb", "--address", "auto", status=2)


@pytest.mark.parametrize("every_seconds", [0, 30])
@pytest.mark.parametrize(
    ("bug", "message"),
    [
        (
            "root at 0",
            "the gradient of the term loss of buggy is not finite in task 2, epoch 1, though its value is 0.",
        ),
        ("root at the last step", "the gradient of the term loss of buggy is not finite in task 2, epoch 2"),
        ("log of 0", "the term loss of buggy became infinite in task 2, epoch 1. The network's logits were finite"),
        ("after_step", "buggy's after_step left numbers that are not finite in head."),
    ],
)
def test_the_term_to_blame_for_a_nan_is_named(study, bug, message, every_seconds):
    # With one batch an epoch, no loss of the last epoch can show what its gradient did.
    batch_size = 64 if bug == "root at the last step" else 8
    with_bug(study, bug, checkpoints={"every_seconds": every_seconds}, train={"batch_size": batch_size})
    failure = study.train(may_fail=True).records()["mine", 0].failure
    assert failure.diverged and failure.cause.startswith(message) and "cross_entropy" not in failure.cause


def test_check_names_the_gradient_and_the_late_copy_in_a_line_each(study):
    bugs = ["root at 0", "late copy"]
    methods = [{"use": "finetune", "label": bug, "parts": {"buggy": {"bug": bug}}} for bug in bugs]
    output = cli("check", study.write(methods=methods, plugins=[RESEARCHER]).spec, status=1)
    assert "the gradient of the term loss of buggy" in output
    assert "buggy stored `ema`" in output and "NetworkCopy" in output and len(output) < 1200
