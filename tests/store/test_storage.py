import pytest

from cil_bench.store.storage import Storage, SupersededError


@pytest.mark.parametrize("scheme", ["", "memory://"])
def test_a_superseded_run_can_neither_write_nor_delete(tmp_path, scheme):
    old = Storage.take_over(f"{scheme}{tmp_path}")
    with old.writing("trials/kept") as file:
        file.write(b"old")
    with pytest.raises(SupersededError), old.writing("trials/kept") as file:
        file.write(b"late")
        new = Storage.take_over(f"{scheme}{tmp_path}")
    with pytest.raises(SupersededError):
        old.delete("trials/kept")
    old.release()
    assert new.read("trials/kept") == b"old" and new.is_held()
