import gc
import os
import runpy
import sys
from pathlib import Path

import pytest
import torch

from cil_bench.tracking.environment import LOCAL_ONLY, local_uri
from cil_bench.training import frozen_layer_cache
from cil_bench.training.loop import TaskTraining
from support.studies import ROOT, Study, write_images

pytest_plugins = ["support.browsing", "support.buckets"]
GUARD = Path(__file__).parent / "support" / "guard"
# The libraries read these when they are imported, which collecting the tests may do.
os.environ.update(LOCAL_ONLY, HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
# The tests' own cluster is started by Ray, whose workers would otherwise starve beside the other test worker.
os.environ.update(RAY_worker_niceness="0")
# These take from 20 seconds to 3 minutes each, and the slowest are named first.
SLOW_FILES = [
    *("test_ray", "test_cluster", "test_resume", "test_check", "test_stand_in", "test_users_work", "test_tracking"),
    *("test_estimate", "test_no_peeking", "test_networks", "test_rebuild", "test_search", "test_run", "test_predict"),
    *("test_browser", "test_ui", "test_sharing", "test_parts", "test_golden", "test_user_plugin", "test_migrations"),
    *("test_browser_merged", "test_browser_cases", "test_layouts", "test_extending", "test_domains"),
    *("test_apple_gpu", "test_spec", "test_online"),
]
# The tests of the manual import its tools from scripts/.
sys.path.append(str(ROOT))
gc.set_threshold(500_000, 100, 100)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks the tests that use a browser, and puts the slow files first."""
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker("viewers")
    # A slow file that started last would leave the other worker idle.
    places = {name: place for place, name in enumerate(SLOW_FILES)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))


@pytest.fixture(scope="session", autouse=True)
def sandbox(tmp_path_factory):
    """An empty cache, and no contact beyond loopback for this process or any that it starts."""
    folder = tmp_path_factory.mktemp("sandbox")
    contacts = folder / "outside-contacts"
    contacts.touch()
    os.environ.update(
        CIL_BENCH_CACHE=str(folder / "cache"),
        OUTSIDE_CONTACTS=str(contacts),
        PYTHONPATH=os.pathsep.join(filter(None, [str(GUARD), os.environ.get("PYTHONPATH")])),
        no_proxy="*",
    )
    runpy.run_path(str(GUARD / "sitecustomize.py"))
    torch.set_num_threads(1)
    # No test cuts the power, and waiting for the disk is slow.
    os.fsync = lambda descriptor: None
    return contacts


@pytest.fixture(scope="module", autouse=True)
def quick_garbage_collection():
    """Hides what earlier files have imported from the collector, which `estimate` calls for every method."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def nobody_is_contacted(sandbox):
    torch.manual_seed(0)
    frozen_layer_cache._recent.clear()
    yield
    contacts = sandbox.read_text()
    sandbox.write_text("")
    assert contacts == ""


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    return write_images(tmp_path_factory.mktemp("pictures"))


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """An MLflow database for tests to copy, since creating one takes seconds."""
    from mlflow import MlflowClient

    folder = tmp_path_factory.mktemp("store")
    MlflowClient(local_uri(folder)).search_experiments()
    return folder / "mlflow.db"


@pytest.fixture
def study(tmp_path, pictures):
    return Study(tmp_path / "study", pictures)


@pytest.fixture
def twin(tmp_path, pictures):
    """A second study, to compare with the first."""
    return Study(tmp_path / "twin", pictures)


@pytest.fixture
def trained(monkeypatch):
    """The task of every epoch that is trained."""
    tasks, original = [], TaskTraining._train_epoch

    def counting(self, *arguments):
        tasks.append(self.ctx.task + 1)
        return original(self, *arguments)

    monkeypatch.setattr(TaskTraining, "_train_epoch", counting)
    return tasks


@pytest.fixture
def unserved(monkeypatch):
    """`ui` does all but serve, and returns."""
    path = os.environ["PATH"]
    monkeypatch.setenv("PATH", path)
    monkeypatch.setattr("cil_bench.tracking.mlflow_store.web_application", lambda *_: None)
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: os.environ.update(PATH=path))
