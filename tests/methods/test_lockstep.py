"""Our training against numbers that other projects' code gave, from the same weights and batches.

`lockstep.json` names each reference. `support/lockstep.py` makes the inputs.
"""

import json
from pathlib import Path

import pytest

from support.lockstep import trajectory

REFERENCES = json.loads(Path(__file__).with_name("lockstep.json").read_text())


@pytest.mark.parametrize("recipe", REFERENCES)
def test_losses_and_weights_follow_the_reference(study, recipe):
    for ours, theirs in zip(trajectory(study, recipe), REFERENCES[recipe]["tasks"], strict=True):
        assert ours["losses"] == pytest.approx(theirs["losses"], rel=1e-4)
        assert ours["change"] == pytest.approx(theirs["change"], abs=1e-3 * theirs["change"][0])
