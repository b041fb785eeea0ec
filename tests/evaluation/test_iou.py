import numpy as np
import pytest
import torch
from PIL import Image

from cil_bench.evaluation.iou import Overlap, bounded, overlap, top_masks
from cil_bench.store.folder import OutputFolder


def in_one_class(then, now):
    return overlap(then, now, torch.zeros(len(then), dtype=torch.long))


def slow_iou(then, now):
    first, second = (np.asarray(Image.fromarray(m.numpy()).resize((224, 224), Image.BICUBIC)) for m in (then, now))
    first, second = first >= np.percentile(first, 95), second >= np.percentile(second, 95)
    return (first & second).sum() / (first | second).sum()


def test_iou_of_two_overlapping_regions_by_hand():
    then, now = torch.zeros(2, 64 * 64)
    then[:205], now[100:305] = 1, 1
    assert in_one_class(then.view(1, 1, 64, 64), now.view(1, 1, 64, 64)) == Overlap(pytest.approx(105 / 305), None, 0)


def test_iou_of_a_wider_region_by_hand():
    falling = -torch.arange(64 * 64.0).view(1, 1, 64, 64)
    # The top quarters are the first 16 rows and the first 16 columns, which share a corner.
    found = overlap(falling, falling.mT, torch.zeros(1, dtype=torch.long), lambda maps: top_masks(maps, share=0.25))
    assert found.iou == pytest.approx(16 * 16 / (2 * 16 * 64 - 16 * 16))


def test_iou_and_its_chance_level_agree_with_masks_at_the_images_resolution():
    # Two images a class. A prototype favours the same places in both, which the chance level must reflect.
    labels = torch.arange(20).repeat(2)
    then = torch.rand(20, 3, 7, 7)[labels] + 0.5 * torch.rand(40, 3, 7, 7)
    now = then + 0.3 * torch.rand(40, 3, 7, 7)
    found = overlap(then, now, labels)
    assert found.iou == pytest.approx(np.mean([slow_iou(then[at], now[at]) for at in np.ndindex(40, 3)]), abs=0.02)
    with_the_other = [slow_iou(then[image, slot], now[image - 20, slot]) for image, slot in np.ndindex(40, 3)]
    assert found.chance == pytest.approx(np.mean(with_the_other), abs=0.02) and 0.1 < found.chance < found.iou


def test_iou_is_one_for_equal_maps_and_near_chance_for_unrelated_ones():
    maps = torch.rand(121, 10, 7, 7)
    assert in_one_class(maps, maps.clone()) == Overlap(1.0, pytest.approx(0.03, abs=0.012), 0)
    assert in_one_class(maps, torch.rand_like(maps)).iou == pytest.approx(0.03, abs=0.012)
    assert top_masks(maps).float().mean() == pytest.approx(0.05, abs=0.001)


def test_constant_maps_are_left_out_and_counted():
    varied, other, flat = torch.rand(1, 4, 4), torch.rand(1, 4, 4), torch.ones(1, 4, 4)
    found = in_one_class(torch.stack([varied, flat, varied]), torch.stack([other, flat, flat]))
    assert (found.iou, found.constant_maps) == (in_one_class(varied[None], other[None]).iou, 2)
    assert in_one_class(flat[None], flat[None]) == Overlap(None, None, 1)


def test_large_maps_are_averaged_down():
    maps = torch.rand(2, 3, 32, 32)
    assert torch.allclose(bounded(maps), maps.view(2, 3, 16, 2, 16, 2).mean((3, 5)))


def test_the_kept_maps_do_not_grow_with_the_resolution(study):
    study.write(methods=["icicle_plus"], dataset={"image_size": 80}, scenario={"classes": 1, "tasks": 1}).run()
    (checkpoint,) = study.out.glob("checkpoints/trials/*/task-*.pt")
    assert [maps.shape for maps in torch.load(checkpoint)["reference_maps"]] == [(5, 2, 16, 16)]


def test_iou_and_chance_are_reported_for_each_old_task_and_step(study):
    output = study.write(methods=["icicle_plus"], dataset={"image_size": 16}).run()
    pairs, (result,) = study.table("accuracy").dropna(), study.table().itertuples()
    assert pairs[["step", "task"]].values.tolist() == [[2, 1], [3, 1], [3, 2]]
    assert (result.iou, result.iou_chance) == pytest.approx((pairs.iou.mean(), pairs.iou_chance.mean()))
    assert "Chance IoU" in output and f"{result.iou_chance:.3f}" in output
    steps = OutputFolder(study.out).record(result.key).steps
    first, last = (step.tasks[0].examples[1] for step in steps[::2])
    assert (first.label, first.iou, last.prototype) == (1, 1, first.prototype)
    assert last.iou == pytest.approx(slow_iou(*map(torch.tensor, (first.similarities, last.similarities))), abs=0.1)
