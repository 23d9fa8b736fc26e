"""Random draws: what they depend on, and how they are distributed."""

import json
import pickle
import warnings
from collections import Counter
from itertools import islice

import numpy as np
import pytest
from PIL import Image

import tfrtool
from tests.pictures import encoded
from tfrtool import Dataset, ParseError, Ragged, TensorSpec, encode_example
from tfrtool.errors import StructureError

# Each pixel has a value of its own, so a crop of one pixel shows its draw.
GRID = np.arange(256, dtype=np.uint8).reshape(16, 16, 1)
FIELD = {"decode": "raw", "dtype": "uint8", "shape": [16, 16, 1], "transform": [{"random_crop": 1}]}
SCHEMA = {"features": {"x": FIELD}}
RECORD = encode_example({"x": GRID.tobytes()})
COUNT = 24


def records(count=COUNT):
    return Dataset.from_tensor_slices([RECORD] * count)


def parse(dataset, **options):
    return dataset.parse(SCHEMA, **options)


def decode(dataset, **options):
    return dataset.parse("x:bytes").decode(SCHEMA, **options)


def random_map(dataset, **options):
    return dataset.random_map(lambda _, rng: {"x": rng.integers(256)}, **options)


each_step = pytest.mark.parametrize("step", [parse, decode, random_map])


def drawn(elements):
    return [value for element in elements for value in np.ravel(element["x"]).tolist()]


@pytest.fixture(autouse=True)
def no_global_seed():
    yield
    tfrtool.set_seed(None)


@each_step
def test_draws_depend_on_the_seed_and_not_on_threads_or_batches(step):
    expected = drawn(step(records(), seed=1, num_parallel_calls=None))
    assert len(set(expected)) > COUNT // 2
    assert drawn(step(records(), seed=2)) != expected
    for threads in (None, 1, 3):
        for size in (1, 5, 64):
            dataset = step(records(), seed=1, num_parallel_calls=threads)
            assert drawn(dataset.map(lambda each: each).batch(size)) == expected
            assert (
                drawn(step(records(), seed=1, num_parallel_calls=threads).batch(size)) == expected
            )


@pytest.mark.parametrize("step", [parse, decode])
def test_batching_first_changes_no_draw(step):
    expected = drawn(parse(records(), seed=1))
    assert drawn(step(records().batch(5), seed=1)) == expected
    assert drawn(step(records().batch(5), seed=1, num_parallel_calls=None).skip(2)) == expected[10:]


@each_step
@pytest.mark.parametrize("threads", [None, 2])
def test_leaving_out_later_changes_no_draw(step, threads):
    def dataset():
        return step(records(), seed=1, num_parallel_calls=threads)

    expected = drawn(dataset())
    assert drawn(dataset().skip(7).take(9)) == expected[7:16]
    assert drawn(dataset().shard(3, 1)) == expected[1::3]


@each_step
def test_each_epoch_draws_anew(step):
    dataset = step(records(), seed=1)
    first, second = drawn(dataset), drawn(dataset)
    assert first != second
    assert drawn(step(records(), seed=1).repeat(2)) == first + second
    longer = drawn(step(records().repeat(2), seed=1))
    assert longer[:COUNT] == first != longer[COUNT:]


@each_step
@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize("threads", [None, 2])
def test_resuming_repeats_the_draws(step, seed, threads):
    def dataset():
        drawing = step(records(), seed=seed, num_parallel_calls=threads)
        return drawing.repeat(3).shuffle(6, seed=1).batch(5).prefetch(2)

    for stop in (0, 3, 7):
        iterator, resumed = iter(dataset()), iter(dataset())
        list(islice(iterator, stop))
        resumed.set_state(json.loads(json.dumps(iterator.get_state())))
        assert drawn(resumed) == drawn(iterator)


@each_step
def test_state_of_another_seed_is_refused(step):
    with pytest.raises(tfrtool.StateError, match="another pipeline"):
        iter(step(records(), seed=2)).set_state(iter(step(records(), seed=1)).get_state())


@each_step
def test_without_a_seed_draws_follow_the_global_one(step):
    def under(seed):
        tfrtool.set_seed(seed)
        return drawn(step(records())), drawn(step(records()))

    first, second = under(5)
    assert first != second
    assert under(5) == (first, second) != under(6)
    assert under(None) != under(None)


def test_parse_without_random_steps_leaves_the_global_seed_and_its_state_alone():
    tfrtool.set_seed(5)
    expected = list(Dataset.range(20).shuffle(20))
    tfrtool.set_seed(5)
    plain = records().parse("x:bytes").decode("x:raw-uint8[]")
    assert list(Dataset.range(20).shuffle(20)) == expected
    assert iter(plain).get_state()["seeds"] == []


def test_parse_example_draws_anew_on_each_call_and_follows_the_global_seed():
    def under(seed):
        tfrtool.set_seed(seed)
        singles = [tfrtool.parse_single_example(RECORD, SCHEMA) for _ in range(COUNT)]
        return drawn(singles), drawn([tfrtool.parse_example([RECORD] * COUNT, SCHEMA)])

    assert all(len(set(each)) > COUNT // 2 for each in under(5))
    assert under(5) == under(5) != under(6)


@each_step
@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize("inside", [False, True])
def test_each_part_and_each_inner_dataset_has_draws_of_its_own(step, seed, inside):
    dataset = step(records(4 * COUNT), seed=seed)
    if inside:
        dataset = Dataset.range(4).flat_map(lambda _: step(records(), seed=seed))
    parts = [dataset.partition(2, index) for index in range(2)]
    epochs = [drawn(part) for _ in range(2) for part in parts]
    assert len({tuple(each[at : at + COUNT]) for each in epochs for at in (0, COUNT)}) == 8


@each_step
@pytest.mark.parametrize("inside", [False, True])
def test_draws_after_a_partition_differ_between_its_parts(step, inside):
    def after(index):
        if inside:
            return Dataset.range(2).partition(2, index).flat_map(lambda _: step(records(), seed=1))
        return step(records().partition(2, index), seed=1)

    assert drawn(after(1)) == drawn(after(1)) != drawn(after(0))


@pytest.mark.parametrize("step", [parse, decode])
def test_a_copy_in_another_process_would_draw_the_same(step):
    dataset = step(records())
    assert drawn(pickle.loads(pickle.dumps(dataset))) == drawn(dataset)


@each_step
def test_resuming_a_part_repeats_the_draws_of_its_inner_datasets(step):
    def dataset():
        inner = Dataset.range(6).interleave(lambda _: step(records(5)), cycle_length=2)
        return inner.partition(2, 1).repeat(2)

    iterator, resumed = iter(dataset()), iter(dataset())
    list(islice(iterator, 7))
    resumed.set_state(json.loads(json.dumps(iterator.get_state())))
    assert len(rest := drawn(iterator)) == 23
    assert drawn(resumed) == rest


def test_parts_agree_on_draws_that_choose_their_records():
    chosen = Dataset.range(200).random_map(lambda n, rng: (n, rng.random()))
    chosen = chosen.filter(lambda _, draw: draw < 0.5).take(60).random_map(lambda pair, _: pair[0])
    assert len({n for index in range(3) for n in chosen.partition(3, index)}) == 60


@each_step
def test_shard_after_unseeded_draws_is_no_cause_for_a_warning(step):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert len(drawn(step(records()).shard(2, 0))) == COUNT // 2


@pytest.mark.parametrize("step", [parse, decode])
def test_records_before_a_bad_one_keep_their_draws(step, tmp_path):
    tfrtool.write_records(tmp_path / "a", [RECORD] * 5 + [encode_example({"x": b"short"}), RECORD])
    source, found = tfrtool.TFRecordDataset(tmp_path / "a"), []
    with pytest.raises(ParseError, match=r"record 5 at byte .*'x'.* has 5 bytes"):
        found.extend(step(source, seed=1, num_parallel_calls=1))
    assert drawn(found) == drawn(parse(records(5), seed=1))
    with pytest.raises(ParseError, match="record 5 at byte"):
        list(step(source.batch(4), seed=1))


@pytest.mark.filterwarnings("ignore:ignore_errors")
@pytest.mark.parametrize("step", [parse, decode])
@pytest.mark.parametrize("threads", [None, 2])
def test_a_dropped_record_keeps_its_place_also_after_resuming(step, threads):
    bad = {3, 4, 11}
    payloads = [encode_example({"x": b"short"}) if n in bad else RECORD for n in range(COUNT)]
    expected = [draw for n, draw in enumerate(drawn(parse(records(), seed=1))) if n not in bad]

    def dataset():
        source = Dataset.from_tensor_slices(payloads)
        return step(source, seed=1, num_parallel_calls=threads).ignore_errors().batch(5)

    for stop in range(4):
        iterator, resumed = iter(dataset()), iter(dataset())
        first = drawn(islice(iterator, stop))
        resumed.set_state(iterator.get_state())
        assert first + drawn(resumed) == expected
        iterator.close()


@pytest.mark.filterwarnings("ignore:ignore_errors")
@pytest.mark.parametrize("threads", [None, 2])
def test_an_element_that_failed_earlier_takes_no_place(threads):
    def dataset():
        source = Dataset.range(COUNT).map(lambda n: 1 // (int(n) % 4))
        return random_map(source, seed=1, num_parallel_calls=threads)

    expected = drawn(random_map(records(COUNT * 3 // 4), seed=1))
    assert drawn(dataset().ignore_errors().batch(5)) == expected
    assert drawn(dataset().shard(2, 1).ignore_errors()) == expected[1::2]


def crops(steps, count, shape=(16, 16, 1), pixels=GRID):
    schema = {"features": {"x": {**FIELD, "shape": list(shape), "transform": steps}}}
    stored = Dataset.from_tensors({"x": pixels.tobytes()}).repeat(count).batch(count)
    return next(iter(stored.decode(schema, seed=3)))["x"]


def chi_square(values, kinds):
    counts, expected = Counter(values), len(values) / kinds
    assert len(counts) == kinds
    return sum((count - expected) ** 2 / expected for count in counts.values())


def test_crops_and_flips_are_uniform_and_independent():
    steps = [{"random_crop": {"size": 16, "padding": 1}}, "random_flip"]
    outcomes = [each.tobytes() for each in crops(steps, 1800)]
    assert chi_square(outcomes, 3 * 3 * 2) < 40.8  # the 99.9th percentile at 17 degrees of freedom


def test_neighbouring_records_draw_independently():
    corners = crops([{"random_crop": 15}], 1600)[:, 0, 0, 0].tolist()
    assert chi_square(list(zip(corners[::2], corners[1::2], strict=True)), 16) < 37.7  # at 15


@pytest.mark.parametrize("chance", [0, 0.2, 1])
def test_flip_has_its_probability(chance):
    share = (crops([{"random_flip": chance}], 1000)[:, 0, 0, 0] == 15).mean()
    assert abs(share - chance) <= 3.3 * (chance * (1 - chance) / 1000) ** 0.5


def test_decode_takes_any_leading_axes_and_nested_keys():
    grids = np.full((2, 3), GRID.tobytes(), object)
    element = ({"steps": {"x": grids, "reward": np.zeros(2)}}, 7)
    dataset = Dataset.from_tensors(element).decode({"features": {"steps/x": FIELD}}, seed=1)
    assert dataset.element_spec[0]["steps"]["x"] == TensorSpec((2, 3, 1, 1, 1), "uint8")
    [(found, label)] = dataset
    assert (found["steps"]["x"].shape, found["steps"]["reward"].shape) == ((2, 3, 1, 1, 1), (2,))
    assert (label, len(set(found["steps"]["x"].flat)) > 3) == (7, True)


@pytest.mark.parametrize("size", [None, 4])
def test_decode_agrees_with_parse_on_frames_masks_and_named_sizes(size):
    mask = encoded(Image.fromarray(GRID[..., 0]))
    features = {
        "x": {**FIELD, "repeated": True},
        "m": {"decode": "mask", "follows": "x", "repeated": True},
        "y": "raw-uint8[n,2]",
        "z": "raw-uint8[]",
    }
    rows = [
        {"x": [GRID.tobytes()] * n, "m": [mask] * n, "y": bytes(6), "n": 3, "z": bytes(n)}
        for n in (2, 1, 0, 3, 1, 2)
    ]
    source = Dataset.from_tensor_slices(list(map(encode_example, rows)))
    source = source.batch(size) if size else source
    at_once = source.parse({"features": features}, seed=1)
    later = source.parse("x:bytes[],m:bytes[],y:bytes,n:int64,z:bytes")
    later = later.decode({"features": features}, seed=1)
    assert {name: later.element_spec[name] for name in features} == at_once.element_spec
    for expected, found in zip(at_once, later, strict=True):
        for name in features:
            assert type(found[name]) is type(expected[name])
            assert found[name].tolist() == expected[name].tolist()


def test_steps_of_a_feature_list_share_a_draw():
    payload = tfrtool.encode_sequence_example({"n": 1}, {"x": [GRID.tobytes()] * 3})
    source = Dataset.from_tensor_slices([payload] * 8).batch(8)
    [at_once] = source.parse({"feature_lists": {"x": FIELD}}, seed=1)
    stored = source.parse({"feature_lists": {"x": "bytes"}})
    [later] = stored.decode({"feature_lists": {"x": FIELD}}, seed=1)
    frames = at_once["feature_lists"]["x"]
    assert isinstance(frames, Ragged)
    assert later["feature_lists"]["x"].tolist() == frames.tolist()
    assert {len(set(each.flat)) for each in frames} == {1} != {len(set(frames.values.flat))}


@pytest.mark.parametrize(
    ("element", "message"),
    [
        ({"y": b""}, "names 'x', which the elements lack.*They have y"),
        (b"", "They must be dicts. For records, use parse"),
        ({"x": 3}, "needs bytes, and 'x' holds int32"),
        (({"x": b""}, {"x": b""}), "two values named 'x'"),
    ],
)
def test_decode_refuses_other_elements(element, message):
    with pytest.raises(StructureError, match=message):
        list(Dataset.from_tensors(element).decode(SCHEMA))


def test_map_may_return_pillow_images():
    picture = Image.fromarray(np.tile(GRID, 3))
    [found] = Dataset.range(1).map(lambda _: {"one": picture, "two": [picture.convert("L")] * 2})
    assert np.array_equal(found["one"], np.tile(GRID, 3))
    assert (found["two"].dtype, found["two"].shape) == ("uint8", (2, 16, 16))
    [turned] = Dataset.range(1).random_map(lambda _, rng: picture.rotate(rng.uniform(0, 90)))
    assert (turned.dtype, turned.shape, turned.flags.writeable) == ("uint8", (16, 16, 3), True)
