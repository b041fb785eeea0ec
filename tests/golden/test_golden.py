"""No number may move without a raised version, or stored results would pass for today's."""

import copy

import pytest

from support import golden

PINNED = golden.pinned_values()


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    return golden.measure(tmp_path_factory.mktemp("golden"))


@pytest.mark.parametrize("method", golden.methods())
def test_losses_and_accuracies_are_the_pinned_ones(measured, method):
    if method not in PINNED:
        pytest.skip("not pinned yet: run scripts/golden")
    assert measured[method]["versions"] == PINNED[method]["versions"], "Run scripts/golden"
    assert list(golden.differences(measured[method], PINNED[method])) == []


def test_a_changed_value_is_pinned_only_with_a_raised_version():
    pinned = {"lwf": PINNED["lwf"]}
    found = copy.deepcopy(pinned)
    found["lwf"]["losses"][1][0]["logit_distillation"] *= 1.0001
    assert golden.updated(pinned, found) == (pinned, [])
    found["lwf"]["losses"][1][0]["logit_distillation"] *= 1.01
    kept, (refusal,) = golden.updated(pinned, found)
    assert kept == pinned and refusal.startswith("lwf: the logit_distillation loss of task 2, step 1 was")
    found["lwf"]["versions"]["logit_distillation"] += "0"
    assert golden.updated(pinned, found) == (found, [])
