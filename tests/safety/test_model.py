"""Random writes, replacements, kills, reads and resumes: the right records, or an error.

The model knows only which versions were ever written, and which was written last in full.
"""

import os
import random
import shutil
import sys
import warnings
from itertools import islice
from pathlib import Path

import pytest
from PIL import Image

import tfrtool
from tfrtool import TFRecordDataset, TfrtoolError

COUNT = 6  # records in each version
FOLDER = "out"


def key_of(payload):
    """A record's version, and its number in that version."""
    return divmod(int(tfrtool.decode_example(payload)["label"][0]), COUNT)


def killed_at(step, action):
    """Run `action` in a child that dies before its Nth change to a name. True if it finished."""
    if not (child := os.fork()):
        steps = iter(range(step))

        def count(event, _):
            if event in ("os.rename", "os.remove") and next(steps, None) is None:
                os._exit(9)

        sys.addaudithook(count)
        try:
            action()
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, 9)
    return code == 0


class World:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.splits = self.random.choice([{}, {"split": "train=0.5,test=0.5"}])
        self.version = 0
        self.whole = None  # the version that must be readable, if the last write finished
        self.interrupted = None  # a `create` that may be resumed
        self.readers = []  # each with what it has given so far
        self.paused = []  # each a saved state, with what was read before it
        self.completed = 0

    def writer(self):
        """A call that writes the next version."""
        self.version += 1
        labels = range(self.version * COUNT, (self.version + 1) * COUNT)
        Path("labels.txt").write_text("".join(f"{n % COUNT}.png {n}\n" for n in labels))
        tfrtool.write_records("in", tfrtool.encode_examples({"label": list(labels)}))
        output = f"{FOLDER}/{'{split}' if self.splits else 'x'}@{self.random.randint(1, 3)}"
        flags = {"force": True, "jobs": 1, **self.splits}
        if self.random.random() < 0.5:
            self.interrupted = None
            return lambda: tfrtool.repack("in", output, **flags)

        def create(**more):
            tfrtool.create("images", "labels.txt", output, size=2, **flags, **more)

        self.interrupted = create
        return create

    def write(self):
        self.writer()()
        self.whole, self.interrupted = self.version, None

    def kill(self):
        finished = killed_at(self.random.randrange(24), self.writer())
        self.whole = self.version if finished else None

    def resume(self):
        if self.interrupted:
            self.interrupted(resume=True)
            self.whole, self.interrupted = self.version, None

    def dataset(self):
        if not tfrtool.validate(FOLDER):
            raise TfrtoolError("validate refused it")
        return TFRecordDataset(f"{FOLDER}/*")

    def start_reading(self):
        try:
            reader = iter(self.dataset())
            got = list(islice(reader, self.random.randrange(COUNT)))
            self.paused.append((reader.get_state(), list(got)))
            self.readers.append((reader, got))
        except TfrtoolError:
            assert self.whole is None

    def go_on_reading(self):
        if self.readers:
            self.finish(*self.readers.pop())

    def restore_reader(self):
        if self.paused:
            state, got = self.paused.pop()
            try:
                reader = iter(self.dataset())
                reader.set_state(state)
            except TfrtoolError:
                return
            self.finish(reader, got)

    def read(self):
        try:
            got = list(self.dataset())
        except TfrtoolError:
            assert self.whole is None
        else:
            self.finish([], got)
            assert self.whole in (None, key_of(got[0])[0])

    def finish(self, reader, got):
        try:
            got.extend(reader)
            complete = True
        except TfrtoolError:
            complete = False
        keys = sorted(map(key_of, got))
        assert len({version for version, _ in keys}) <= 1
        if complete:
            assert [number for _, number in keys] == list(range(COUNT))
            self.completed += 1


@pytest.mark.parametrize("seed", range(12))
def test_a_reader_gets_one_whole_version_or_an_error(seed):
    os.mkdir("images")
    Image.new("RGB", (2, 2)).save("images/0.png")
    for number in range(1, COUNT):
        shutil.copy("images/0.png", f"images/{number}.png")
    world = World(seed)
    writes = [world.write, world.kill, world.kill, world.kill, world.resume]
    reads = [world.start_reading, world.go_on_reading, world.restore_reader]
    with warnings.catch_warnings(action="ignore"):
        for step in world.random.choices(writes + reads, k=40):
            step()
            world.read()
    assert world.completed
