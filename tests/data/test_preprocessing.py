"""What the network sees, against Pillow and torchvision called directly."""

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import stats
from torchvision import transforms
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2 import functional

from cil_bench.base.files import cache_folder
from cil_bench.commands.check.stand_in import DEVICE, StandIn
from cil_bench.data.augmentation.policy_operations import FILL
from cil_bench.data.augmentation.transforms import Draws, crop_boxes, cropped, to_images
from cil_bench.data.decoding.enlarging import as_seen
from cil_bench.data.resampling import axis_taps, axis_weights, resampled, resampled_by_taps
from cil_bench.spec.training import Augment, ResizedCrop
from support.learners import images, learn_task, new_learner


def write_shapes(root, shapes, smooth=False):
    """Classes a and b, with an image of each of their (width, height) shapes in each split."""
    random = np.random.default_rng(0)
    for name, of_class in zip("ab", shapes, strict=True):
        for split in ("train", "test"):
            (root / split / name).mkdir(parents=True)
            for number, shape in enumerate(of_class):
                noise = Image.fromarray(
                    random.integers(256, size=(3, 3, 3) if smooth else (*shape[::-1], 3), dtype=np.uint8)
                )
                noise.resize(shape, Image.Resampling.BICUBIC).save(root / split / name / f"{number}.png")
    return {"root": str(root), "validation": 0}


def files(root, split):
    return [Image.open(file) for file in sorted(root.glob(f"{split}/*/*.png"))]


SHAPES = {
    "small": [[(8, 8)] * 2] * 2,
    "of two sizes": [[(8, 8)] * 2, [(11, 11)] * 2],
    "mixed": [[(8, 8), (9, 9)], [(70, 45), (20, 61)]],
    "small and large": [[(8, 8)] * 2, [(50, 50)] * 2],
}


@pytest.mark.parametrize("shapes", SHAPES)
@pytest.mark.parametrize(
    ("resize", "interpolation"), [(28, "bilinear"), (33, "bilinear"), (28, "bicubic"), (32, "bicubic")]
)
def test_images_are_resized_and_cropped_as_torchvision_does_with_pillow(study, tmp_path, shapes, resize, interpolation):
    dataset = write_shapes(tmp_path / "own", SHAPES[shapes]) | {
        "image_size": 28,
        "resize": resize,
        "interpolation": interpolation,
    }
    (trial,) = study.write(dataset=dataset, scenario={"tasks": 1}).trials()
    reference = transforms.Compose(
        [transforms.Resize(resize, InterpolationMode(interpolation)), transforms.CenterCrop(28)]
    )
    expected = np.stack([reference(image) for image in files(tmp_path / "own", "test")]).astype(int)
    errors = np.abs(images(trial, 0, "test").pixels(torch.arange(4)).numpy() - expected)
    assert errors.max() <= (interpolation == "bicubic") and errors.mean() < 0.002
    assert np.array_equal(as_seen(np.load(cache_folder() / trial.tasks[0][0].test)[0], trial.framing), expected[0])


def test_small_images_are_stored_and_remembered_at_their_own_size(study):
    learner = new_learner(study, "replay", dataset={"image_size": 64, "interpolation": "bicubic"}, train={"epochs": 1})
    assert np.load(cache_folder() / learner.trial.tasks[0][0].train).shape == (8, 8, 8, 3)
    ctx = learn_task(learner)
    seen = [next(ctx.steps(some)).batch.images for some in (ctx.memory.images, ctx.train.subset(torch.arange(6)))]
    assert seen[0].shape == (4, 3, 64, 64) and any(torch.equal(seen[0][0], image) for image in seen[1])
    assert learner.stored_bytes() < 2 * 4 * 8 * 8 * 3


def test_a_copy_is_found_whichever_size_its_class_is_stored_at(study, tmp_path):
    dataset = write_shapes(tmp_path / "own", SHAPES["small and large"]) | {"image_size": 16}
    files(tmp_path / "own", "train")[0].save(tmp_path / "own" / "test" / "b" / "0.png")
    assert "1 of the test images are also" in study.write(dataset=dataset, scenario={"tasks": 1}).run()


@pytest.mark.parametrize(("height", "width", "scale"), [(32, 32, [0.05, 1]), (60, 100, [0.08, 1]), (20, 90, [0.6, 1])])
def test_random_boxes_are_distributed_as_torchvisions(height, width, scale):
    crop, blank = ResizedCrop(scale=scale), torch.empty(3, height, width)
    ours = crop_boxes(torch.tensor([[height, width]] * 1500), crop, torch.rand(1500, 10, 4))
    theirs = torch.tensor([transforms.RandomResizedCrop.get_params(blank, scale, crop.ratio) for _ in range(1500)])
    assert all(stats.ks_2samp(own, other).pvalue > 1e-3 for own, other in zip(ours.T, theirs.T, strict=True))


@pytest.mark.parametrize(
    ("shapes", "error"), [([[(16, 16)] * 2] * 2, 0.2), ([[(64, 32), (32, 48)], [(16, 16), (32, 32)]], 1.5)]
)
def test_a_random_crop_is_of_the_whole_image(study, tmp_path, shapes, error):
    dataset = write_shapes(tmp_path / "own", shapes, smooth=True) | {"image_size": 24, "resize": 32}
    (trial,) = study.write(dataset=dataset, scenario={"tasks": 1}, train={"augment": {"resized_crop": True}}).trials()
    pixels, stand_for = images(trial, 0, "train")._raw(torch.arange(4), uncropped=True)
    draws, originals = Draws.sample(trial.train.augment, 4, torch.default_generator), files(tmp_path / "own", "train")
    grids = torch.where(stand_for[:, :1] == stand_for[:, 1:], pixels.shape[1], stand_for)
    boxes = crop_boxes(grids, draws.crop, draws.crop_draws).long().tolist()
    for found, image, grid, box in zip(
        cropped(pixels, stand_for, 24, draws), originals, grids.tolist(), boxes, strict=True
    ):
        assert grid[0] / grid[1] == image.height / image.width
        expected = functional.resized_crop(functional.resize(image, grid), *box, [24, 24])
        assert np.abs(found.numpy().astype(int) - expected).mean() < error


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
@pytest.mark.parametrize(("side", "size"), [(32, 28), (8, 28), (32, 5), (3, 2)])
def test_a_cpus_random_crops_are_those_of_a_gpu(side, size, interpolation):
    generator = torch.Generator().manual_seed(0)
    pixels = torch.randint(256, (50, side, side, 3), dtype=torch.uint8, generator=generator)
    lengths = side * torch.rand(2, 50, generator=generator)
    lengths[:, 0] = side
    starts = (side - lengths) * torch.rand(2, 50, generator=generator)
    axes = [(start, length, side, size, interpolation) for start, length in zip(starts, lengths, strict=True)]

    found = resampled_by_taps(pixels, *[axis_taps(*axis) for axis in axes])

    differences = (found.int() - resampled(pixels, *[axis_weights(*axis) for axis in axes])).abs()
    # The sums are in another order, which decides a value that lies between two bytes.
    assert differences.max() <= 1
    assert differences.float().mean() < 1e-3


def test_colour_jitter_and_cutout_equal_torchvisions_one_image_at_a_time():
    augment = Augment(flip=False, brightness=0.4, contrast=0.4, saturation=0.6, hue=0.5, cutout=4)
    pixels, draws = (
        torch.randint(256, (40, 8, 8, 3), dtype=torch.uint8),
        Draws.sample(augment, 40, torch.default_generator),
    )
    pixels[0] = 77
    for row, found in enumerate(to_images(pixels, draws)):
        image = pixels[row].permute(2, 0, 1) / 255
        for name in ("brightness", "contrast", "saturation", "hue"):
            image = getattr(functional, f"adjust_{name}")(image, getattr(draws, name)[row].item())
        y, x = (8 * draws.holes[row]).long().tolist()
        image[:, max(y - 2, 0) : y + 2, max(x - 2, 0) : x + 2] = 0
        assert torch.allclose(found, image, atol=1e-4)


@pytest.mark.parametrize("policy", ["cifar10", "imagenet", "svhn"])
def test_auto_augment_equals_torchvisions_under_the_same_draws(policy):
    pixels = torch.randint(30, 200, (100, 20, 20, 3), dtype=torch.uint8)
    pixels[::10, ..., 0] = 77
    draws = Draws.sample(Augment(flip=False, auto_augment=policy), 100, torch.default_generator)
    reference = transforms.AutoAugment(transforms.AutoAugmentPolicy(policy), fill=[float(FILL)] * 3)
    for image, found, drawn in zip(pixels, to_images(pixels, draws), draws.policy_draws, strict=True):
        reference.get_params = lambda count, drawn=drawn: (int(drawn[0] * count), drawn[1:3], (drawn[3:] >= 0.5).long())
        assert torch.allclose(found, reference(image.permute(2, 0, 1)) / 255, atol=1e-6)


def test_auto_augment_never_waits_for_a_gpu_and_takes_few_calls():
    pixels = torch.randint(256, (128, 32, 32, 3), dtype=torch.uint8)
    draws = Draws.sample(Augment(auto_augment="cifar10"), 128, torch.default_generator)
    expected = to_images(pixels, draws)
    with StandIn() as stand_in:
        found = to_images(pixels.to(DEVICE, non_blocking=True), draws)
        assert stand_in.waits == [] and stand_in.calls < 300
        assert torch.equal(found.cpu(), expected)


def test_a_run_with_every_augmentation_resumes_exactly(study, twin, tmp_path):
    dataset = write_shapes(tmp_path / "own", [[(30, 20), (20, 24)] * 2, [(8, 8)] * 4]) | {
        "image_size": 12,
        "resize": 14,
    }
    augment = {"resized_crop": True, "hue": 0.1, "contrast": 0.1, "auto_augment": "imagenet", "cutout": 3}
    spec = {"dataset": dataset, "scenario": {"tasks": 2}, "train": {"augment": augment}, "methods": ["icarl"]}
    study.write(**spec, checkpoints={"every_seconds": 0}).train(until=(2, 1)).train()
    assert study.numbers() == twin.write(**spec).train().numbers()
