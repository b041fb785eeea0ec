"""Consistency, stability and purity, on worked cases and on a tiny copy of CUB."""

import io
import shutil

import pandas as pd
import pytest
import torch

from cil_bench.commands.object_parts.locations import LocatedImages
from cil_bench.data.sources import open_source
from cil_bench.evaluation import object_parts
from cil_bench.spec.schema import Dataset
from cil_bench.spec.trial import Framing
from support.layouts import HEIGHT, LEFT, TOP, WIDTH, write_cub
from support.studies import TRIPWIRES, cli

HIDDEN = [torch.nan, torch.nan]


def test_a_peak_is_at_the_centre_of_its_cell_and_a_patch_ends_with_the_image():
    maps = torch.zeros(1, 2, 7, 7)
    maps[0, 0, 2, 4] = maps[0, 1, 6, 0] = 1
    assert object_parts.peaks(maps)[0, 0].tolist() == pytest.approx([80, 144], abs=1)
    assert object_parts.patch_corners(maps)[0].tolist() == [[64, 128], [192, 0]]


def test_a_prototype_is_consistent_if_four_of_five_images_that_show_a_part_have_it_near():
    locations = torch.tensor([[[100.0, 100.0]]] * 5 + [[HIDDEN]])
    on_the_edge, outside = [64, 136], [63, 100]
    peaks = torch.tensor([[on_the_edge, on_the_edge]] * 3 + [[on_the_edge, outside]] + [[outside, outside]] * 2)
    near = object_parts.parts_near(peaks, locations)
    assert object_parts.is_consistent(near, locations).tolist() == [True, False]
    moved = object_parts.parts_near(peaks.flip(0), locations)
    assert object_parts.stability(near, moved).tolist() == pytest.approx([3 / 6, 1 / 6])
    assert object_parts.on_parts(near).tolist() == pytest.approx([4 / 6, 3 / 6])


def test_peaks_are_shared_within_sixteen_pixels_along_both_axes():
    two_together = [[100, 100], [116, 84], [100, 117]]
    all_together = [[50, 50]] * 3
    peaks = torch.tensor([two_together, all_together])
    assert object_parts.shared_peaks(peaks).tolist() == [(1 / 2 + 1) / 2, (1 / 2 + 1) / 2, (0 + 1) / 2]
    assert object_parts.shared_peaks(peaks[:, :1]).isnan().all()


def test_purity_joins_left_and_right_and_counts_only_images_that_show_the_part():
    inside, outside = [32.0, 5.0], [33.0, 5.0]
    # The parts are a left eye, a right eye and a tail.
    images = [
        [inside, outside, outside],
        [HIDDEN, inside, outside],
        [outside, HIDDEN, inside],
        [HIDDEN, HIDDEN, outside],
    ]
    found = object_parts.purity(torch.zeros(4, 1, 2), torch.tensor(images)[:, None], torch.tensor([0, 0, 2]))
    assert found.item() == pytest.approx(2 / 3)


@pytest.fixture
def cub(tmp_path):
    """Every image has its left eye at the centre of the box, its tail at the image's edge, and a hidden right eye."""
    root = write_cub(tmp_path / "CUB_200_2011", 3)
    (root / "parts").mkdir()
    (root / "parts" / "parts.txt").write_text("1 left eye\n2 right eye\n3 tail\n")
    parts = [f"1 {LEFT + WIDTH / 2} {TOP + HEIGHT / 2} 1", "2 0.0 0.0 0", "3 1.0 8.0 1"]
    (root / "parts" / "part_locs.txt").write_text("".join(f"{n} {part}\n" for n in range(1, 13) for part in parts))
    return root


@pytest.mark.parametrize("crop", [True, False])
def test_locations_follow_the_crop_and_what_it_cuts_off_is_hidden(cub, crop):
    located = LocatedImages(open_source(Dataset(name="cub200", root=str(cub), crop=crop), {}))
    images, locations = located.of_class("001.Bird_1", Framing(16, 16))
    assert located.kinds.tolist() == [0, 0, 2] and images.shape == (1, 3, 16, 16)
    assert locations[0, 0].tolist() == [112, 112] and locations[0, 1:].isnan().all()
    if not crop:
        located._points[cub / "images" / "001.Bird_1" / "4.jpg"][2] = (6.0, 12.0)
        assert located.of_class("001.Bird_1", Framing(16, 16))[1][0, 2].tolist() == [168, 56]


def measured(study, cub, *arguments):
    output = cli("object-parts", study.out, cub, *arguments)
    return pd.read_csv(io.StringIO(output[output.index("setting,") :]))


def test_an_earlier_step_measures_as_a_study_that_ended_there(study, twin, cub):
    dataset = {"name": "cub200", "root": str(cub), "validation": 0, "crop": False, "image_size": 16}
    spec = {"dataset": dataset, "methods": [{"use": "lwf", "head": "protopnet"}]}
    study.write(**spec).train()
    twin.write(**spec, scenario={"tasks": 2, "classes": 2}).train()
    earlier = measured(study, cub, "--step", 2)
    assert earlier.equals(measured(twin, cub)) and not earlier.equals(measured(study, cub))
    assert "has tasks 1 to 3" in cli("object-parts", study.out, cub, "--step", 4, status=2)


def test_a_model_whose_plugin_was_edited_is_refused(study, cub):
    plugin = shutil.copy(TRIPWIRES, study.folder / "parts_of_birds.py")
    method = {"use": "lwf", "head": "protopnet", "parts": {"diary": {"folder": str(study.folder)}}}
    dataset = {"name": "cub200", "root": str(cub), "validation": 0}
    study.write(dataset=dataset, methods=[method], plugins=[plugin.name]).train()
    assert len(measured(study, cub, "--plugin", plugin)) == 1
    plugin.write_text(plugin.read_text() + "EDITED = True\n")
    assert "has changed since it trained" in cli("object-parts", study.out, cub, "--plugin", plugin, status=2)


def test_the_command_measures_each_model_with_prototypes_and_names_what_is_missing(study, twin, cub):
    dataset = {"name": "cub200", "root": str(cub), "validation": 0, "crop": False}
    study.write(dataset=dataset, methods=["ncm", {"use": "lwf", "head": "protopnet"}]).train()
    (line,) = measured(study, cub).itertuples()
    # With one test image a class, another image's peaks are its own.
    assert line.method == "lwf" and line.consistency == line.consistency_chance and 0 <= line.purity <= 1
    assert "no such method with prototypes" in cli("object-parts", study.out, cub, "--method", "ncm", status=2)
    (cub / "parts" / "parts.txt").unlink()
    assert "need CUB's folder parts/" in cli("object-parts", study.out, cub, status=2)
    twin.write(methods=[{"use": "lwf", "head": "protopnet"}], scenario={"tasks": 1}).train()
    assert "only cub200 has the locations" in cli("object-parts", twin.out, cub, status=2)
