"""The path of Apple's GPU, without one."""

import sys

import pytest
import torch

from cil_bench.api import in_float64, to_device
from cil_bench.base import placement
from cil_bench.commands.check.stand_in import APPLE_DEVICE, DeviceError, StandIn
from cil_bench.data.augmentation.transforms import Draws, cropped, to_images
from cil_bench.data.resampling import framed
from cil_bench.spec.training import Augment
from cil_bench.spec.trial import Framing
from cil_bench.worker import apple_gpu, hardware
from cil_bench.worker.devices import training_device
from support.devices import on, trials_on_the_stand_in
from support.recipes import DISTINCT_RECIPES, entry

REFUSED = {
    "converting": lambda: on(APPLE_DEVICE, 2).double(),
    "making": lambda: torch.zeros(2, dtype=torch.float64, device=APPLE_DEVICE),
    "listing": lambda: torch.tensor([1.0], dtype=torch.float64, device=APPLE_DEVICE),
    "sending": lambda: torch.ones(2).double().to(APPLE_DEVICE),
    "summing": lambda: on(APPLE_DEVICE, 2).sum(dtype=torch.float64),
    "converting on the way back": lambda: on(APPLE_DEVICE, 2).to("cpu", torch.float64),
    "a gradient on the way back": lambda: torch.ones(2).double().requires_grad_().to(on(APPLE_DEVICE, 2)),
    "not waiting": lambda: torch.ones(2).to(APPLE_DEVICE, non_blocking=True),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_the_stand_in_refuses_what_it_lacks(fault):
    with StandIn(APPLE_DEVICE), pytest.raises(DeviceError):
        REFUSED[fault]()


def test_float64_goes_by_way_of_the_cpu_with_its_gradient():
    with StandIn(APPLE_DEVICE):
        values = to_device(torch.tensor([1.0, 2.0]), APPLE_DEVICE).requires_grad_()
        precise = in_float64(values)
        assert (precise.device.type, precise.dtype) == ("cpu", torch.float64)
        loss = precise.square().sum().float().to(values.device)
        loss.backward()
        assert (loss.device, values.grad.tolist()) == (APPLE_DEVICE, [2, 4])


@pytest.mark.parametrize("recipe", [*DISTINCT_RECIPES, "ridge"])
def test_every_recipe_learns_there_what_it_learns_on_the_cpu(study, twin, recipe, monkeypatch):
    # The layout decides the CPU's rounding, so both runs get the same.
    monkeypatch.setattr(placement, "_APPLE_LAYOUT", torch.channels_last)
    spec = {"methods": [entry(recipe)], "scenario": {"tasks": 2, "classes": 4}, "train": {"batch_size": 6, "epochs": 1}}
    twin.write(**spec).train()
    with trials_on_the_stand_in(APPLE_DEVICE):
        study.write(**spec).train()
    assert [step.device for record in study.records().values() for step in record.steps] == ["stand-in"] * 2
    # The last of a step's numbers is its FLOPs, which are not counted there.
    (found,), (expected,) = study.numbers().values(), twin.numbers().values()
    assert found == [(*step[:-1], None) for step in expected]


def test_images_are_resized_and_augmented_there_as_on_the_cpu():
    generator = torch.Generator().manual_seed(0)
    pixels = torch.randint(256, (8, 12, 12, 3), dtype=torch.uint8, generator=generator)
    shapes = torch.full((8, 2), 16)
    augment = Augment(resized_crop={}, auto_augment="cifar10", crop_padding=2, brightness=0.2, rotation=10, cutout=4)
    draws = Draws.sample(augment, 8, generator)

    def images(device):
        there = to_device(pixels, device)
        squares = framed(there, shapes, Framing(16, 16, "bilinear")), cropped(there, shapes, 16, draws)
        return torch.cat([to_images(square, draws) for square in squares])

    expected = images(torch.device("cpu"))
    with StandIn(APPLE_DEVICE):
        found = images(APPLE_DEVICE)
        assert found.is_contiguous(memory_format=placement.quickest_layout(APPLE_DEVICE))
        assert torch.allclose(found.cpu(), expected, atol=1e-6)


class Faulty(StandIn):
    """Lets one function go wrong on the device."""

    def __init__(self, name, spoil):
        super().__init__(APPLE_DEVICE)
        self.name = name
        self.spoil = spoil

    def _computed(self, name, function, args, kwargs):
        calls = self.calls
        result = super()._computed(name, function, args, kwargs)
        return self.spoil(result) if name == self.name and self.calls > calls else result


def with_doubled_gradient(result):
    result.register_hook(lambda gradient: 2 * gradient)
    return result


def missing(_):
    raise NotImplementedError("The operator is not implemented.\nSee the tracker.")


@pytest.mark.parametrize(
    ("name", "spoil", "verdict"),
    [
        ("nothing", None, None),
        ("conv2d", torch.neg_, "it disagrees with the CPU on a forward pass"),
        ("conv2d", with_doubled_gradient, "it disagrees with the CPU on gradients"),
        ("linalg_eigvalsh", missing, "a trial step fails there: The operator is not implemented"),
    ],
)
def test_it_must_first_agree_with_the_cpu(name, spoil, verdict):
    with Faulty(name, spoil):
        assert apple_gpu.disagreement(APPLE_DEVICE) == verdict


@pytest.mark.parametrize(("objection", "gpus"), [(None, 1), ("it disagrees with the CPU on gradients", 0)])
def test_a_mac_uses_it_in_float32_unless_there_is_an_objection(monkeypatch, objection, gpus):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(apple_gpu, "objection", lambda: objection)
    assert hardware.gpu_count() == gpus
    assert hardware.inspect_hardware(bool(gpus)).precision == "float32"
    assert training_device(bool(gpus)).type == ["cpu", "mps"][gpus]
    assert (objection or "The trials use Apple's GPU") in hardware.note_on_apple_gpu()
