import json
import os
import pickle
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest

import tfrtool
from tests.pictures import encoded, noise, records_in, save
from tests.support import contents
from tfrtool import DataError, UsageError

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def _forty_images(workdir):
    """30 of class 0, then 10 of class 1."""
    for number in range(40):
        save(f"images/{number}.png", encoded(noise((4 + number % 7, 8), number)))
    save("list.txt", "".join(f"{number}.png {number // 30}\n" for number in range(40)))


def create(output, **options):
    return tfrtool.create("images", "list.txt", output, **{"size": "none", **options})


def numbers(files):
    return [int(record["filename"][0][:-4]) for record in records_in(files)]


def test_the_order_depends_on_the_seed_alone():
    create("plain", shuffle=False)
    create("one", jobs=1)
    create("many@3", jobs=4)
    create("other", seed=-1)
    assert numbers("plain") == sorted(numbers("one")) == list(range(40))
    assert numbers("plain") != numbers("one") == numbers("many@3") != numbers("other")


def test_splits_keep_each_labels_proportions_and_share_nothing():
    create("{split}@2", split="train=0.8,val=0.1,test=0.1")
    splits = [numbers(f"{name}@2") for name in ("train", "val", "test")]
    counts = [Counter(number // 30 for number in split) for split in splits]
    assert counts == [{0: 24, 1: 8}, {0: 3, 1: 1}, {0: 3, 1: 1}]
    assert sorted(number for split in splits for number in split) == list(range(40))


def test_a_repeated_image_stays_in_one_split():
    save("list.txt", Path("list.txt").read_text() * 2)
    create("{split}", split={"a": 0.5, "b": 0.5})
    assert not set(numbers("a")) & set(numbers("b"))


def test_splits_can_come_from_a_column_but_not_leave_the_folder():
    save("list.txt", "fold,file,label\nfit,0.png,1\nheld,1.png,1\nfit,2.png,0\n")
    create("{split}", split_by="fold", shuffle=False)
    assert (numbers("fit"), numbers("held")) == ([0, 2], [1])
    save("list.txt", "fold,file,label\n../up,0.png,1\n")
    with pytest.raises(DataError, match="cannot name a split"):
        create("{split}", split_by="fold")


def test_shards_are_as_full_as_their_size_allows():
    create("whole")
    files = create("cut/out.tfrecord", shard_size="2kB").files
    assert numbers("cut") == numbers("whole")
    firsts = [len(next(iter(tfrtool.read_records(file.path)))) + 16 for file in files]
    assert all(os.path.getsize(file.path) == file.bytes <= 2000 for file in files)
    assert all(file.bytes + size > 2000 for file, size in zip(files, firsts[1:], strict=False))


@pytest.mark.parametrize("options", [{"shard_size": 1000}, {"compression": "gzip"}])
def test_a_dry_run_writes_nothing_and_foresees_the_files(options):
    planned = create("out/x", size=8, dry_run=True, **options)
    assert not os.path.exists("out")
    built = create("out/x", size=8, **options)
    assert [file[:3] for file in planned.files] == [file[:3] for file in built.files]
    assert planned.files[0].bytes == pytest.approx(built.files[0].bytes, rel=0.1)


def test_the_parts_together_equal_one_run():
    create("whole/{split}@5.gz", split="a=0.5,b=0.5")
    for part in (2, 0, 1):
        create("parts/{split}@5.gz", split="a=0.5,b=0.5", part=f"{part}/3")
    with pytest.raises(UsageError, match="already exist"):
        create("parts/{split}@5.gz", split="a=0.5,b=0.5", part=(1, 3))
    with pytest.warns(tfrtool.TfrtoolWarning, match="left the shards of earlier runs"):
        create("parts/{split}@5.gz", split="a=0.5,b=0.5", part=(1, 3), force=True)
    assert contents("parts") == contents("whole")


class Retrying(ThreadPoolExecutor):
    """Runs each task twice from its pickle, as a cluster does that has lost sight of a worker."""

    def submit(self, function, *arguments):
        sent = pickle.dumps((function, *arguments))
        function, *arguments = pickle.loads(sent)
        super().submit(function, *arguments).result()
        return super().submit(function, *arguments)


@pytest.mark.parametrize(("name", "options"), [("x@3.gz", {}), ("x", {"shard_size": 1500})])
@pytest.mark.parametrize(
    "make_executor", [Retrying, lambda: ProcessPoolExecutor(2, get_context("spawn"))]
)
def test_an_executor_gives_the_same_bytes_and_report(make_executor, name, options):
    save("images/7.png", b"broken")
    local = create(f"out/{name}", on_error="skip", **options), contents("out")
    with make_executor() as executor:
        sent = create(f"out/{name}", on_error="skip", force=True, executor=executor, **options)
    assert (sent, contents("out")) == local


def interrupt(output, **options):
    """Stop a build after its 25th image."""
    done = []

    def progress(amount, total):
        done.append(amount)
        if sum(done) == 25:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        create(output, progress=progress, **options)
    assert all(name.startswith(".") for name in contents("out"))


@pytest.mark.parametrize(("name", "options"), [("x@4.gz", {}), ("x", {"shard_size": 3000})])
def test_a_resumed_build_keeps_finished_shards_and_ends_the_same(name, options):
    create(f"whole/{name}", **options)
    interrupt(f"out/{name}", **options)
    assert create(f"out/{name}", resume=True, **options).resumed_shards == 2
    assert contents("out") == contents("whole")


def edit_journal(**changes):
    (path,) = Path("out").glob(".*.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda: None, {"quality": 50}, "quality was 95, now 50"),
        (lambda: save("list.txt", "0.png 1"), {}, "the labels"),
        (lambda: save("images/3.png", encoded(noise((9, 9)))), {}, "an image in the finished"),
        (lambda: edit_journal(libraries={"tfrtool": "0.0"}), {}, "tfrtool was 0.0"),
        (lambda: edit_journal(format_version=2), {}, "another version"),
    ],
)
def test_resuming_is_refused_after_a_change_and_a_new_start_clears_up(change, options, message):
    interrupt("out/x@4", shuffle=False)
    change()
    with pytest.raises(UsageError, match=message):
        create("out/x@4", shuffle=False, resume=True, **options)
    assert create("out/x@4", shuffle=False, **options).resumed_shards == 0
    assert len(contents("out")) == 4


@pytest.mark.parametrize(
    ("output", "options", "message"),
    [
        ("x", {"part": "0/2"}, "name@N"),
        ("x@4", {"part": "2/2"}, "not a part"),
        ("x@4", {"shard_size": "1MB"}, "cannot be combined"),
        ("x", {"split": "a=1"}, r"no \{split\}"),
        ("{split}", {}, "nothing is split"),
        ("list.txt", {"force": True}, "a text file"),
        ("images/0.png", {"force": True}, "an image"),
    ],
)
def test_wrong_outputs_are_refused(output, options, message):
    with pytest.raises(UsageError, match=message):
        create(output, **options)
