"""What happens around a GPU, without one."""

import pytest
import torch

from cil_bench.networks.encoder import Encoder
from cil_bench.spec.schema import Backbone
from cil_bench.spec.training import Train
from cil_bench.training.torch_settings import restoring_torch_settings, torch_settings
from cil_bench.worker import hardware
from cil_bench.worker.devices import UnusableGpuError, is_out_of_gpu_memory, set_gpu_arithmetic, training_device
from support.devices import trials_on_the_stand_in
from support.studies import ROOT, TRIPWIRES, cli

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


def test_a_card_without_kernels_is_refused_and_a_full_one_is_not_blamed_on_torch(monkeypatch):
    def failing_with(message):
        def ones(*_, **__):
            raise RuntimeError(f"CUDA error: {message}")

        monkeypatch.setattr(torch, "ones", ones)

    monkeypatch.setattr(torch.cuda, "init", lambda: None)
    failing_with("no kernel image is available for execution on the device")
    with pytest.raises(UnusableGpuError, match="no kernel image"):
        training_device(use_gpu=True)
    failing_with("out of memory")
    with pytest.raises(RuntimeError, check=is_out_of_gpu_memory):
        training_device(use_gpu=True)


@pytest.mark.parametrize(
    ("message", "is_full"),
    [
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", True),
        ("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", True),
        ("CUDA error: an illegal memory access was encountered", False),
    ],
)
def test_the_libraries_words_for_a_full_card_are_known(message, is_full):
    assert is_out_of_gpu_memory(RuntimeError(message)) == is_full


def test_determinism_is_strict_and_fills_no_memory():
    with restoring_torch_settings():
        set_gpu_arithmetic(Train())
        assert torch.are_deterministic_algorithms_enabled()
        assert not torch.is_deterministic_algorithms_warn_only_enabled()
        assert not torch.utils.deterministic.fill_uninitialized_memory


@pytest.mark.parametrize("deterministic", [True, False])
def test_a_trial_that_cannot_be_deterministic_fails_with_the_way_round(study, deterministic):
    method = {"use": "finetune", "parts": {"cpu_only": {"kind": "unsteady"}}}
    plugins = [str(ROOT / "tests" / "support" / "faulty.py")]
    study.write(methods=[method], plugins=plugins, train={"deterministic": deterministic}, scenario={"tasks": 1})
    with trials_on_the_stand_in():
        failure = study.train(may_fail=True).records()["finetune", 0].failure
    assert "set train.deterministic: false" in failure.cause if deterministic else failure is None


@pytest.mark.parametrize(
    ("owner", "value"),
    [(torch.backends, "tf32"), (torch.backends.cuda.matmul, "tf32"), (torch.backends.cudnn.conv, "ieee")],
)
def test_a_plugins_float32_precision_is_undone(owner, value):
    before = torch_settings()
    with restoring_torch_settings():
        owner.fp32_precision = value
        assert torch_settings() != before
    assert torch_settings() == before and None not in before.values()


def test_features_in_tf32_are_stored_apart(study, twin, tmp_path, monkeypatch):
    monkeypatch.setenv("CIL_BENCH_CACHE", str(tmp_path / "cache"))
    counts = []
    for each, tf32 in [(study, False), (twin, True)]:
        backbone = {"weights": str(write_weights(tmp_path)), "frozen": "all"}
        with trials_on_the_stand_in():
            each.write(methods=["ncm"], backbone=backbone, train={"tf32": tf32}).train()
        counts.append(len(list((tmp_path / "cache" / "features").iterdir())))
    assert counts[1] == 2 * counts[0] > 0


def write_weights(folder):
    torch.manual_seed(0)
    torch.save(Encoder(Backbone(name="resnet8"), 8).model.state_dict(), folder / "weights.pt")
    return folder / "weights.pt"
