import pytest
import torch

from cil_bench.commands.check.stand_in import DEVICE, StandIn
from cil_bench.commands.doctor import checkup as doctor
from cil_bench.training.loop import TaskTraining
from support.studies import cli


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr(doctor, "_SECONDS_PER_PRECISION", 0)


def test_a_sound_machine_passes():
    output = cli("doctor")
    assert (
        f"torch {torch.__version__.partition('+')[0]}" in output and "exact, on the" in output and "FAULT" not in output
    )


def test_a_resume_that_is_not_exact_is_a_fault_and_the_other_checks_still_run(monkeypatch):
    monkeypatch.setattr(torch.optim.SGD, "load_state_dict", lambda *_: None)
    output = cli("doctor", status=1)
    assert "Resuming: a task of lwf that is resumed ends" in output and "is fastest" in output


def test_a_gpu_must_agree_with_the_cpu(monkeypatch):
    monkeypatch.setattr(doctor, "_device", lambda: DEVICE)
    losses = TaskTraining._losses

    def miscalculating(training, step):
        factor = 3 if training.learner._device == DEVICE else 1
        return {name: factor * loss for name, loss in losses(training, step).items()}

    with StandIn():
        assert doctor._agreement().startswith("agree")
        monkeypatch.setattr(TaskTraining, "_losses", miscalculating)
        with pytest.raises(doctor._FaultError, match="scores differ"):
            doctor._agreement()
