"""A key must last: whoever has stored results would otherwise train them all again."""

import pytest

from cil_bench.plan import trials
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.trial import ENGINE_VERSION, Trial
from cil_bench.store.folder import OutputFolder
from support.studies import ROOT, cli

PLUGIN = """
from cil_bench.plugin import PartOptions, Plugin

class IdleOptions(PartOptions):
    name = "idle"
    implementation = "cil_bench.api:Part"
    old: int = 1
    {}

plugin = Plugin(parts=[IdleOptions])
"""


@pytest.mark.parametrize("folder", sorted((ROOT / "leaderboard" / "results").iterdir()), ids=lambda path: path.name)
def test_every_stored_record_opens_under_its_key_and_states_every_option(folder):
    catalogue, stored = Catalogue.installed(), OutputFolder(folder)
    kinds = catalogue.heads | catalogue.parts
    assert stored.record_keys()
    for key in stored.record_keys():
        trial = stored.record(key).trial
        assert trial.key == key
        for component in (trial.head, *trial.parts):
            # An option that is missing here would take on whatever its default is today.
            assert kinds[component.name](**component.options).model_dump() == component.options, "Add a migration"


def test_a_new_option_trains_again_only_when_it_is_set(study, monkeypatch, trained):
    # An installed package's code is not hashed, as a file's is.
    monkeypatch.setattr(Catalogue, "version", lambda self, options: str(options.version))

    def trains(line, **options):
        (study.folder / "growing.py").write_text(PLUGIN.format(line))
        trained.clear()
        study.write(methods=[{"use": "lwf", "parts": {"idle": options}}], plugins=["growing.py"]).train()
        return bool(trained)

    assert trains("")
    assert not trains("new: int = 3") and not trains("new: int = 3", new=3)
    assert trains("new: int = 3", new=4) and trains("new: int = 3; version = 2")


def test_a_raised_engine_version_trains_again_but_is_no_conflict_of_data(study, twin, tmp_path, monkeypatch):
    study.run()
    monkeypatch.setattr(trials, "Trial", lambda **values: Trial(engine=ENGINE_VERSION + 1, **values))
    twin.write(methods=["lwf"]).run()
    assert twin.table().data_id[0] == study.table().data_id[0]
    cli("leaderboard", study.out, twin.out, "--out", tmp_path, "--plots", 0)
    twin.write(methods=["finetune"]).run()
    output = cli("leaderboard", study.out, twin.out, "--out", tmp_path, status=2)
    assert "tiny, finetune has results of cil-bench releases that train differently" in output
    assert len(output.splitlines()) == 2 and twin.table().key[0] != study.table().key[0]
