import os

from tfrtool import storage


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
