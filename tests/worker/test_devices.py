"""What happens around a GPU, without one."""

import pytest
import torch

from cil_bench.training.torch_settings import torch_settings
from cil_bench.worker import hardware
from support.devices import trials_on_the_stand_in
from support.studies import TRIPWIRES, cli

TOO_OLD = "The NVIDIA driver on your system is too old (found version 11040)"


@pytest.fixture
def old_driver(tmp_path, monkeypatch):
    def init():
        raise RuntimeError(f"{TOO_OLD}.\nPlease update it.")

    (tmp_path / "nvidia0").touch()
    monkeypatch.setattr(hardware, "_DEVICES", tmp_path)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "init", init)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.mark.parametrize("gpus", ["auto", 1])
def test_a_gpu_that_torch_cannot_use_stops_the_run_with_the_reason(study, old_driver, trained, gpus):
    output = study.write(resources={"gpus": gpus}).run(status=2)
    assert TOO_OLD in output and "set resources.gpus: 0" in output and trained == []


def test_a_gpu_that_is_hidden_or_not_wanted_is_no_obstacle(study, twin, old_driver, monkeypatch):
    study.write(resources={"gpus": 0}).run()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    twin.write(resources={"gpus": "auto"}).run()
    assert study.table().device[0] == twin.table().device[0] == "cpu"
    assert study.table().gpu_arithmetic.isna().all()


@pytest.mark.parametrize(
    ("train", "recorded"),
    [({}, "deterministic, no TF32"), ({"deterministic": False, "tf32": True}, "fastest kernels, TF32")],
)
def test_a_gpus_arithmetic_is_set_recorded_and_restored(study, train, recorded):
    before = torch_settings()
    with trials_on_the_stand_in():
        study.write(train=train, scenario={"tasks": 1}).train()
    cli("leaderboard", study.out, "--plots", 0)
    assert study.table().gpu_arithmetic[0] == recorded and torch_settings() == before


def test_inline_stops_after_a_fault_that_spoils_the_gpu_and_blames_no_other_trial(study, monkeypatch):
    for name in ("is_initialized", "synchronize", "get_device_properties"):
        monkeypatch.setattr(torch.cuda, name, getattr(torch.cuda, name))
    spoiler = {"use": "lwf", "parts": {"fault": {"kind": "assert"}}}
    output = study.write(methods=[spoiler, "finetune"], plugins=[TRIPWIRES]).run(status=1)
    assert "this process cannot use the GPU" in output and study.table().status.tolist() == ["failed"]
