import os

import pytest

from tfrtool import StorageError, storage, write_records


def test_walk_finds_subfolders_on_a_drive_without_inode_numbers(workdir, monkeypatch):
    (workdir / "a/b").mkdir(parents=True)
    (workdir / "a/b/f").touch()
    stat = os.stat

    def without_inode(path, **options):
        mode, _, *rest = stat(path, **options)
        return os.stat_result((mode, 0, *rest))

    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", without_inode)
        assert list(storage.walk(".", lambda name: False)) == ["a/b/f"]


def test_a_connection_that_breaks_in_an_upload_is_no_closed_pipe(monkeypatch):
    memory = pytest.importorskip("fsspec.implementations.memory")

    def write(file, data):
        raise BrokenPipeError(32, "Broken pipe")

    monkeypatch.setattr(memory.MemoryFile, "write", write)
    with pytest.raises(StorageError, match=r"cannot write memory://broken/out.*Broken pipe"):
        write_records("memory://broken/out", [b"a"])
