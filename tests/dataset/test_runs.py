"""Records reach the parser inside their blocks, and parsed rows are batched by columns."""

import json
import tracemalloc

import numpy as np
import pytest

import tfrtool
from tfrtool import Dataset, TFRecordDataset, kernel
from tfrtool.dataset import stacking
from tfrtool.dataset.holders import InBlock

SCHEMA = "n:int64,word:bytes"
SIZES = [300, 41, 0, 170, 260]
TOTAL = sum(SIZES)


@pytest.fixture
def files(workdir, monkeypatch):
    """Files of several blocks each, whose records are numbered straight through."""
    monkeypatch.setattr("tfrtool.records.stream.CHUNK_SIZE", 3000)
    numbers = iter(range(TOTAL))
    for file, size in enumerate(SIZES):
        rows = [{"n": n, "word": b"w%d" % n} for _, n in zip(range(size), numbers, strict=False)]
        tfrtool.write_records(f"t{file}", map(tfrtool.encode_example, rows))
    return [f"t{file}" for file in range(len(SIZES))]


def listed(files, **options):
    return Dataset.list_files(files, seed=1).interleave(TFRecordDataset, **options)


ORDERS = {
    "plain": lambda f: TFRecordDataset(f).shuffle(100, 1, False),
    "parallel reads": lambda f: TFRecordDataset(f, num_parallel_reads=4).shuffle(100, 1, False),
    "interleave": lambda f: listed(f, cycle_length=4).shuffle(100, 1, False),
    "interleave in blocks": lambda f: listed(f, cycle_length=2, block_length=3),
    "interleave on threads": lambda f: listed(f, cycle_length=3, num_parallel_calls=3),
    "shard": lambda f: TFRecordDataset(f).shard(2, 1).shuffle(100, 1, False).repeat(2),
    "prefetch": lambda f: TFRecordDataset(f).skip(5).prefetch(2).take(600),
    "concatenate": lambda f: TFRecordDataset(f[0]).concatenate(TFRecordDataset(f[1:])),
    "full shuffle": lambda f: TFRecordDataset(f).shuffle("all", 1, False),
}
SPELLINGS = {
    "batch, parse": lambda d: d.batch(64).parse(SCHEMA),
    "batch, prefetch, parse": lambda d: d.batch(64).prefetch(2).parse(SCHEMA),
    "batch, parse without threads": lambda d: d.batch(64).parse(SCHEMA, None),
    "parse, shuffle, batch": lambda d: d.parse(SCHEMA).shuffle(1).batch(64),
    "unbatch, batch": lambda d: d.batch(100).parse(SCHEMA).unbatch().batch(64),
}


def numbers_of(batches):
    return [n for batch in batches for n in batch["n"].tolist()]


def one_by_one(records):
    return [int(tfrtool.decode_example(record)["n"][0]) for record in records]


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("order", ORDERS)
def test_each_spelling_takes_the_block_path(files, monkeypatch, order, spelling):
    expected = one_by_one(ORDERS[order](files))
    sources, parse_frames = [], kernel.parse_frames
    monkeypatch.setattr(
        kernel, "parse_frames", lambda *given: sources.extend(given[0]) or parse_frames(*given)
    )
    monkeypatch.setattr(stacking, "stack", lambda _: pytest.fail("rows were stacked one by one"))

    batches = list(SPELLINGS[spelling](ORDERS[order](files)))

    assert numbers_of(batches) == expected
    assert [w for batch in batches for w in batch["word"]] == [b"w%d" % n for n in expected]
    # A record that is asked for alone, as at the end of a file, comes as bytes.
    assert sum(type(source) is InBlock for source in sources) > 0.75 * len(expected)


@pytest.mark.parametrize("spelling", ["batch, prefetch, parse", "parse, shuffle, batch"])
@pytest.mark.parametrize("order", ORDERS)
def test_each_spelling_resumes(files, order, spelling):
    expected = one_by_one(ORDERS[order](files))
    for done in (1, 5):
        iterator, resumed = (iter(SPELLINGS[spelling](ORDERS[order](files))) for _ in range(2))
        seen = numbers_of(next(iterator) for _ in range(done))
        resumed.set_state(json.loads(json.dumps(iterator.get_state())))
        assert seen + numbers_of(resumed) == expected


def test_small_batches_are_parsed_several_at_a_time(files, monkeypatch):
    sizes, parse_frames = [], kernel.parse_frames
    monkeypatch.setattr(
        kernel, "parse_frames", lambda *given: sizes.append(len(given[0])) or parse_frames(*given)
    )
    batches = list(TFRecordDataset(files).shuffle(100, 1).batch(4).parse(SCHEMA).prefetch(2))
    assert [len(batch["n"]) for batch in batches] == [4] * (TOTAL // 4) + [TOTAL % 4]
    assert sum(sizes) == TOTAL
    assert len(sizes) < len(batches) / 5


@pytest.mark.parametrize("drop_remainder", [False, True])
def test_a_state_from_inside_a_group_of_batches_resumes(files, drop_remainder):
    def batches():
        records = TFRecordDataset(files).shuffle(30, 1).batch(7, drop_remainder)
        return iter(records.prefetch(1).parse(SCHEMA).prefetch(2))

    expected = one_by_one(TFRecordDataset(files).shuffle(30, 1))[: 770 if drop_remainder else None]
    iterator, seen = batches(), []
    for number, batch in enumerate(iterator):
        seen += batch["n"].tolist()
        if number % 13 == 0:
            (resumed := batches()).set_state(iterator.get_state())
            assert seen + numbers_of(resumed) == expected
    assert seen == expected


def test_a_misfit_in_a_group_of_batches_comes_after_the_batches_before_it(workdir):
    rows = [{"n": n, "word": 0 if n == 42 else b"w"} for n in range(100)]
    tfrtool.write_records("t", map(tfrtool.encode_example, rows))
    seen = []
    with pytest.raises(tfrtool.ParseError, match=r"record 42 .*stored as int64"):
        seen.extend(TFRecordDataset("t").batch(4).parse(SCHEMA))
    assert numbers_of(seen) == list(range(40))


def test_batches_that_were_parsed_together_equal_those_parsed_alone(workdir):
    rows = [{"v": list(range(n % 5)), "m": [n] * 4, "raw": bytes([n] * 3)} for n in range(90)]
    tfrtool.write_records("t", map(tfrtool.encode_example, rows))
    records, schema = TFRecordDataset("t").batch(4), "v:int64[],m:int64[2,2],raw:raw-uint8[3]"
    for found, expected in zip(records.parse(schema), records.parse(schema, None), strict=True):
        assert found["v"].row_splits.tolist() == expected["v"].row_splits.tolist()
        for name, column in expected.items():
            assert found[name].tolist() == column.tolist()
        found["m"][:] = -1  # which must not reach the next batch


def test_rows_whose_keys_differ_in_order_are_batched_by_name():
    a, b = np.arange(3), np.arange(10, 13)
    parts = Dataset.range(2).map(lambda n: {"b": b, "a": a} if n else {"a": a, "b": b})
    (batch,) = parts.unbatch().batch(6)
    assert (batch["a"].tolist(), batch["b"].tolist()) == ([0, 1, 2] * 2, [10, 11, 12] * 2)


def test_damage_that_interleave_reads_ahead_to_is_raised_in_its_turn(files, workdir):
    data = bytearray((workdir / "t3").read_bytes())
    data[tfrtool.RecordFile("t3").place(50).offset + 13] ^= 1
    (workdir / "t3").write_bytes(data)
    batches, seen = TFRecordDataset(["t0", "t3"], num_parallel_reads=2).batch(20).parse(SCHEMA), []
    with pytest.raises(tfrtool.DataLossError, match=r"t3.*record 50"):
        seen.extend(batches)
    assert numbers_of(seen) == [n for turn in range(50) for n in (turn, 341 + turn)]


def test_interleave_calls_the_inner_functions_in_their_turn():
    calls = []

    def inner(start):
        return Dataset.range(start, start + 30).map(lambda n: calls.append(int(n)) or n)

    (batch,) = Dataset.range(0, 200, 100).interleave(inner, 2).batch(60)
    assert calls == batch.tolist()


def test_gathered_rows_equal_stacked_ones(workdir):
    rows = [{"v": list(range(n % 4)), "m": [n] * 4, "raw": bytes([n] * 3)} for n in range(90)]
    tfrtool.write_records("t", map(tfrtool.encode_example, rows))
    schema = "v:int64[],m:int64[2,2],raw:raw-uint8[3]"
    parsed = TFRecordDataset("t").batch(7).parse(schema).unbatch().shuffle(20, 1, False)
    for found, expected in zip(parsed.batch(25), parsed.map(dict).batch(25), strict=True):
        for name, column in expected.items():
            assert (type(found[name]), found[name].dtype) == (type(column), column.dtype)
            assert found[name].tolist() == column.tolist()


def test_unbatched_numbers_outlive_a_buffer_that_a_map_uses_again():
    buffer = np.zeros(2, np.int64)
    pairs = Dataset.range(3).map(lambda n: buffer.fill(n) or buffer)
    assert next(iter(pairs.unbatch().batch(6))).tolist() == [0, 0, 1, 1, 2, 2]


def test_a_full_shuffle_that_is_read_ahead_gives_the_batches_before_damage(files, workdir):
    order = one_by_one(TFRecordDataset("t0").shuffle("all", 1))
    data = bytearray((workdir / "t0").read_bytes())
    places = [tfrtool.RecordFile("t0").place(n).offset for n in range(SIZES[0])]
    data[places[order[200]] + 13] ^= 1
    (workdir / "spoilt").write_bytes(data)
    sizes = np.diff([*places, len(data)])
    lines = (f"{place} {size}\n" for place, size in zip(places, sizes, strict=True))
    (workdir / "spoilt.idx").write_text("".join(lines))  # or finding the offsets would meet it
    seen = []
    with pytest.raises(tfrtool.DataLossError, match=f"record {order[200]} "):
        seen.extend(TFRecordDataset("spoilt").shuffle("all", 1).batch(64).parse(SCHEMA))
    assert numbers_of(seen) == order[:192]


def test_a_shuffle_lets_go_of_blocks_that_are_mostly_drawn(workdir, monkeypatch):
    monkeypatch.setattr("tfrtool.records.stream.CHUNK_SIZE", 100_000)
    monkeypatch.setattr("tfrtool.dataset.shuffle_queue._MOST_PINNED_BYTES", 200_000)
    tfrtool.write_records("t", [bytes(1000)] * 8000)
    batches = TFRecordDataset("t").shuffle(1000, 1).batch(50)
    next(iter(batches))  # so that imports are not counted
    tracemalloc.start()
    try:
        assert sum(map(len, batches)) == 8000
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    # The buffer holds 1 MB. Keeping each block until its last record left would take over 5 MB.
    assert peak < 3_000_000
