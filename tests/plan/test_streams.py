"""Which images and classes a spec's streams hold."""

import numpy as np
import pytest
import torch
import yaml

from cil_bench.data.published_orders import LISTED_ORDERS
from cil_bench.data.scenario import class_order
from cil_bench.spec.scenario import Scenario
from cil_bench.store.spec_files import make_plan
from support.learners import images
from support.studies import cli, write_images


def streams(study, *overrides, **spec):
    return make_plan(study.write(**spec).spec, overrides).settings[0].streams


def test_named_orders_are_the_published_ones():
    classes = [f"{99 - label:02}" for label in range(100)]

    def first(order, seed=0):
        return [classes.index(name) for name in class_order(classes, Scenario(tasks=1, order=order), seed)[:4]]

    assert first("icarl") == first("seed", 1993) == [68, 56, 78, 8] and first("labels") == [0, 1, 2, 3]
    assert [first(f"podnet_{n}")[0] for n in (1, 2, 3)] == [87, 58, 71]
    assert all(sorted(order) == [*range(100)] for order in LISTED_ORDERS.values())


@pytest.mark.parametrize(("shots", "share", "held"), [(1, 0, 0), (1, 0.1, 1), (5, 0.1, 1), (5, 0.25, 2), (8, 0, 0)])
def test_shots_are_the_images_that_a_class_trains_on(study, shots, share, held):
    (trial,) = study.write(dataset={"shots": shots, "validation": share}).trials()
    assert [len(images(trial, 1, split)) for split in ("train", "validation", "test")] == [2 * shots, 2 * held, 10]


def test_each_seed_draws_its_own_shots_and_the_first_task_may_stay_whole(study):
    dataset = {"shots": 3, "full_first_task": True, "validation": 0}
    first, second = (study.write(dataset=dataset, seeds=[seed]).trials()[0] for seed in (0, 1))
    assert [len(images(first, task, "train")) for task in range(3)] == [16, 6, 6] and first.tasks[1] != second.tasks[1]
    whole = images(study.write(dataset={"validation": 0}).trials()[0], 1, "train").pixels(torch.arange(16))
    assert len(torch.cat([whole, images(first, 1, "train").pixels(torch.arange(6))]).unique(dim=0)) == 16


@pytest.mark.parametrize("order", ["ordered", "shuffled"])
def test_a_long_tail_falls_exponentially(study, order):
    (stream,) = streams(study, dataset={"name": "digits", "root": None, "imbalance": 20, "imbalance_order": order})
    counts = [stream.source.count(name, "train") for name in stream.classes]
    expected = np.geomspace(138, 138 / 20, 10).astype(int).tolist()
    assert sorted(counts, reverse=True)[1:] == expected[1:] and (counts[1:] == expected[1:]) == (order == "ordered")


def test_a_list_of_data_sets_gives_a_table_each_and_keeps_what_it_extends(study, twin):
    write_images(twin.folder / "flowers", "xyz")
    base = study.write(dataset={"name": "digits", "root": None, "image_size": 12}).spec
    twin.spec.write_text(
        yaml.safe_dump({"extends": str(base), "dataset": ["digits", {"name": "folder", "root": "flowers"}]})
    )
    found = [(s.name, s.streams[0].image_size, len(s.streams[0].classes)) for s in make_plan(twin.spec).settings]
    assert found == [("tiny dataset=digits", 12, 10), ("tiny dataset=flowers", 12, 3)]
    assert [setting.name for setting in make_plan(twin.spec, ["dataset=digits"]).settings] == ["tiny"]
    assert "tiny dataset=flowers" in cli("validate", twin.spec)


def test_joined_data_sets_are_taught_one_after_another(study):
    write_images(study.folder / "flowers", "xyz")
    dataset = {"name": "joined", "root": None, "of": [{"name": "folder", "root": "flowers"}, "digits"], "shots": 3}
    (stream,) = streams(study, dataset=dataset, scenario={"tasks": [3, 10], "order": "random"})
    assert sorted(stream.tasks[0]) == ["flowers/x", "flowers/y", "flowers/z"] and stream.tasks[1] != sorted(
        stream.tasks[1]
    )
    (record,) = study.train().records().values()
    assert record.steps[1].tasks[0].images == [5] * 3 and sum(record.steps[1].tasks[1].images) == 445


@pytest.mark.parametrize("dataset", [{"name": "digits", "shots": 2}, {"name": "joined", "of": ["digits"]}])
def test_digits_are_not_mirrored_however_they_are_sampled_or_joined(study, dataset):
    (method,) = make_plan(study.write(dataset=dataset | {"root": None}).spec).settings[0].methods
    assert not method.train.augment.flip


@pytest.mark.parametrize(("repeats", "is_told"), [(1, True), (466, True), (467, False)])
def test_a_preset_that_gets_under_a_tenth_of_its_papers_steps_is_told(study, repeats, is_told):
    output = cli("validate", study.write(methods=["icicle_paper", "icicle_plus"], train={"repeats": repeats}).spec)
    # Two epochs over 12 images, in batches of 8.
    told = "icicle_paper: Its settings were made for about 14,000 optimiser steps a task, and get at most "
    assert (f"{told}{2 * -(-12 * repeats // 8):,}," in output) == ("optimiser steps" in output) == is_told
