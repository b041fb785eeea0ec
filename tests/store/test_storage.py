import errno
import fcntl
import os
import socket

import pytest

from cil_bench.base import locks
from cil_bench.store import file_systems
from cil_bench.store.storage import Storage, SupersededError
from support.buckets import Buckets


@pytest.mark.parametrize("scheme", ["", "memory://", "s3://lab"])
def test_a_superseded_run_can_neither_write_nor_delete(tmp_path, bucket, monkeypatch, scheme):
    old = Storage.take_over(f"{scheme}{tmp_path}")
    old.write("trials/kept", b"old")
    opening, newer = old._files.open, []

    def overtaken(*arguments):
        file = opening(*arguments)
        monkeypatch.setattr(old._files, "open", opening)
        newer.append(Storage.take_over(f"{scheme}{tmp_path}"))
        return file

    monkeypatch.setattr(old._files, "open", overtaken)
    with pytest.raises(SupersededError):
        old.write("trials/kept", b"late")
    with pytest.raises(SupersededError):
        old.delete("trials/kept")
    old.release()
    assert newer[0].read("trials/kept") == b"old" and newer[0].is_held()


def test_an_outage_is_waited_out_and_does_not_count_as_the_cost_of_a_checkpoint(bucket, monkeypatch):
    storage = Storage.take_over("s3://lab/run")
    slept = []
    monkeypatch.setattr(file_systems.time, "sleep", slept.append)
    monkeypatch.setattr(file_systems.time, "monotonic", lambda: 10.0 * len(slept))
    Buckets.refusals = 6
    assert storage.write("trials/a", b"content") == 0 and len(slept) == 6
    Buckets.refusals = 6
    assert storage.names("trials") == ["a"] and storage.read("trials/a") == b"content"
    Buckets.refusals = 1000
    with pytest.raises(OSError, match="has failed for 600 seconds: Could not connect"):
        storage.check_lease()


def test_a_mistyped_bucket_is_refused_and_not_created(study, bucket, trained):
    assert "bucket does not exist" in study.write(checkpoints={"storage": "s3://lba/run"}).run(status=2)
    assert Buckets.buckets == {"lab"} and trained == []


def test_no_credentials_are_sought_at_a_metadata_address_unless_the_user_says_so(bucket, monkeypatch):
    monkeypatch.delenv("AWS_EC2_METADATA_DISABLED", raising=False)
    Storage("s3://lab/run", "")
    assert os.environ["AWS_EC2_METADATA_DISABLED"] == "true"
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "false")
    Storage("s3://lab/run", "")
    assert os.environ["AWS_EC2_METADATA_DISABLED"] == "false"


@pytest.fixture(params=[errno.ENOSYS, errno.ENOLCK])
def no_flock(request, monkeypatch):
    def flock(*_):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr(fcntl, "flock", flock)
    locks.has_flock.cache_clear()
    yield
    locks.has_flock.cache_clear()


def test_without_flock_a_marker_left_on_another_host_is_named_with_its_remedy(study, no_flock):
    study.run()
    (study.out / ".lock").write_text("4242\nanother-host\n")
    output = study.run(status=2)
    assert "no flock" in output and f"delete {study.out / '.lock'}" in output
    (study.out / ".lock").unlink()
    study.run()


def test_without_flock_a_marker_of_another_host_never_blocks_the_cache(tmp_path, no_flock, monkeypatch):
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(socket, "gethostname", lambda: "another-host")
        left = locks.cache_lock(tmp_path / "entry.lock")
        left.acquire()
    with locks.cache_lock(tmp_path / "entry.lock").acquire(timeout=0), pytest.raises(TimeoutError):
        locks.cache_lock(tmp_path / "entry.lock").acquire(timeout=0)
