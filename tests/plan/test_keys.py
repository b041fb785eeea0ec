"""A key must last: whoever has stored results would otherwise train them all again."""

import json
import shutil

import pandas as pd
import pytest

from cil_bench.plan import trials
from cil_bench.spec.catalogue import Catalogue
from cil_bench.spec.trial import ENGINE_VERSION, Trial
from cil_bench.store.records import Record
from support import golden
from support.studies import INLINE, ROOT, cli

RELEASED = ROOT / "tests" / "store" / "released"
PLUGIN = """
from cil_bench.plugin import PartOptions, Plugin, added

class IdleOptions(PartOptions):
    name = "idle"
    implementation = "cil_bench.api:Part"
    old: int = 1
    {}

plugin = Plugin(parts=[IdleOptions])
"""


@pytest.mark.parametrize("folder", sorted((ROOT / "leaderboard" / "results").iterdir()), ids=lambda path: path.name)
def test_every_stored_record_has_the_key_in_its_files_name(folder):
    catalogue, files = Catalogue.installed(), list(folder.glob("trials/*.json"))
    kinds = catalogue.heads | catalogue.parts
    assert files
    for file in files:
        trial = Record.model_validate_json(file.read_bytes()).trial
        assert trial.key == file.stem
        for component in (trial.head, *trial.parts):
            assert kinds[component.name](**component.options).model_dump() == component.options


def test_options_that_are_new_stay_out_of_keys_at_their_defaults():
    pinned, found = json.loads(golden.KEYED.read_text()), golden.keyed_options()
    assert {name: found[name] for name in pinned} == pinned, "Give a new option its default through `added`"


def test_an_added_option_changes_the_key_only_when_it_is_set(study, monkeypatch):
    # An installed package's code is not hashed, as a file's is.
    monkeypatch.setattr(Catalogue, "version", lambda self, options, tasks: str(options.version))

    def key(line, **options):
        (study.folder / "growing.py").write_text(PLUGIN.format(line))
        return study.write(methods=[{"use": "lwf", "parts": {"idle": options}}], plugins=["growing.py"]).trials()[0].key

    new = "new: int = added(3)"
    assert key("") == key(new) == key(new, new=3) != key(new, new=4)


def test_a_folder_of_the_release_trains_nothing_and_keeps_its_results(tmp_path, trained):
    out = shutil.copytree(RELEASED / "format-2", tmp_path / "out")
    assert "8/8 trials done" in cli("run", RELEASED / "spec.yaml", "--out", out, *INLINE)
    before = pd.read_csv(RELEASED / "format-2" / "results.csv")
    # The release did not mark `icicle` as our variation.
    before["ours"] |= before.method == "icicle"
    pd.testing.assert_frame_equal(pd.read_csv(out / "results.csv")[before.columns], before)
    assert trained == [] and not (out / "earlier.csv").exists()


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
