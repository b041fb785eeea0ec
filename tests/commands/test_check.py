import pytest

from cil_bench.commands.check import examination
from support.recipes import entries, entry
from support.studies import MEDDLERS, ROOT, cli

FAULTY = str(ROOT / "tests" / "support" / "faulty.py")


@pytest.fixture
def on_the_cpu_alone(monkeypatch):
    """Leaves out the last two trainings, which have tests of their own."""
    for attempt in ("_try_on_stand_in", "_try_in_bfloat16"):
        monkeypatch.setattr(examination._Examination, attempt, lambda _: None)


def test_all_of_our_recipes_pass_when_trained_in_one_go(study, monkeypatch):
    # Every recipe is restored in test_resume and test_sharing, and is put on the stand-in in test_stand_in.
    monkeypatch.setattr(examination, "INTERRUPTIONS", ())
    monkeypatch.setattr(examination._Examination, "_try_on_stand_in", lambda _: None)
    output = cli("check", study.write(methods=entries()).spec)
    assert output.count(": passed\n") == len(entries())
    # Only those that fill a reservoir from the first step get a note, and the one that never trains.
    assert len(output.splitlines()) == len(entries()) + 4


def test_the_headline_methods_and_a_prompted_transformer_pass_all_of_it(study):
    methods = [{"use": ["icicle_plus", "drift_fusion"]}, entry("l2p")]
    output = cli("check", study.write(methods=methods).spec)
    assert output.count(": passed\n") == len(output.splitlines()) == 2


def test_recipes_are_named_as_in_a_spec():
    assert cli("check", "LwF+replay") == "LwF+replay: passed\n"
    assert "Did you mean 'icicle'?" in cli("check", "icycle", status=2)


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("none", "finetune: passed"),
        ("forgetful", "restoring a checkpoint between tasks changes the scores after task 2"),
        ("counting", "restoring a checkpoint within a task changes the scores after task 1"),
        ("object", "must be tensors and plain data"),
        ("batch", "depend on the other images in its batch"),
        ("detached", "flaw's loss 'size' has no gradient"),
        ("flat", "flaw's loss 'size' has no gradient"),
        ("stage", "the backbone's conv1.weight is frozen, but it changed in task 1"),
        ("norm", "the backbone's bn1.running_mean is frozen"),
        ("teacher", "the teacher's encoder.model.layer3.0.bn1.running_mean is frozen"),
    ],
)
def test_each_fault_is_caught(study, on_the_cpu_alone, kind, message):
    study.write(methods=[{"use": "finetune", "parts": {"flaw": {"kind": kind}}}], plugins=[FAULTY])
    assert message in cli("check", study.spec, status=int(kind != "none"))


def test_plugins_on_the_command_line_join_those_of_the_spec(study):
    (study.folder / "empty.py").write_text("from cil_bench.plugin import Plugin\nplugin = Plugin()\n")
    study.write(methods=[{"use": "finetune", "parts": {"flaw": {"kind": "none"}}}], plugins=[FAULTY])
    assert "passed" in cli(
        "check", study.spec, "--plugin", study.folder / "empty.py", "--plugin", study.folder / "empty.py"
    )


@pytest.mark.parametrize(
    ("use", "parts", "passes", "message"),
    [
        ("lwf", {"bystander": {"does": "weights"}}, False, "`first_task = False`, but changes the network in attach"),
        ("lwf", {"bystander": {"does": "late hook"}}, False, "restoring a checkpoint between tasks changes the scores"),
        ("lwf", {"bystander": {"does": "settings"}}, False, "it changes torch's use of oneDNN for the whole process"),
        ("lwf", {"paired_trainer": {}}, True, "lwf: passed"),
        ("lwf", {"paired": {}}, False, "'Paired' object has no attribute 'start'"),
        ("lwf", {"scaled": {}}, True, "scaled reads its later option `weight` in the first task"),
        ("lwf", {"namesake": {"loss": "cross_entropy"}}, False, "cross_entropy and namesake both have a loss named"),
        ("lwf", {"graft": {"how": "appended"}}, True, "added in attach train in the group `adapter`"),
        ("lwf", {"graft": {"how": "unused"}}, False, "added to the network get no gradient"),
        ("lwf", {"graft": {"how": "late"}}, False, "added encoder.model.layer3.1.gain too late"),
        ("lwf", {"graft": {"how": "closure"}}, False, "the teacher's outputs follow the student"),
        ("finetune", {"tempered": {}}, True, "finetune: passed"),
        ("finetune", {"tempered": {"declared": False}}, False, "tempered.offsets gets a gradient, but never moves"),
    ],
)
def test_each_misuse_of_the_interface_is_found(study, on_the_cpu_alone, use, parts, passes, message):
    study.write(methods=[{"use": use, "parts": parts}], plugins=[MEDDLERS])
    assert message in cli("check", study.spec, status=int(not passes))


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("none", "finetune: passed"),
        ("mixed", "mul was given tensors on both the CPU and the GPU"),
        ("numpy", "cannot become a NumPy array"),
        ("generator", "rand was given a CPU generator"),
        ("unsteady", "adaptive_avg_pool2d does not have a deterministic implementation"),
        ("resumed", "mul was given tensors on both the CPU and the GPU"),
    ],
)
def test_what_would_fail_only_on_a_gpu_is_found_with_its_line(study, kind, message):
    study.write(methods=[{"use": "finetune", "parts": {"cpu_only": {"kind": kind}}}], plugins=[FAULTY])
    output = cli("check", study.spec, status=int(kind != "none"))
    assert message in output and ("on a GPU it would fail" in output and "faulty.py:" in output) == (kind != "none")
