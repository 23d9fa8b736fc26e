"""tfrtool.keras on the backend that KERAS_BACKEND names. test_keras.py runs this file."""

from itertools import chain, count, repeat
from types import SimpleNamespace

import keras
import numpy as np
import pytest

import tfrtool
from tfrtool import Dataset, UsageError
from tfrtool.keras import PyDataset

pytestmark = pytest.mark.filterwarnings("error::tfrtool.TfrtoolWarning")
TOTAL = 23


@pytest.fixture
def records(workdir):
    numbers = np.arange(TOTAL)
    tfrtool.write_records("rows", tfrtool.encode_examples({"n": numbers, "m": 100 * numbers}))
    return tfrtool.TFRecordDataset("rows")


def batched(records, size=2):
    return records.batch(size).parse("n:int64,m:int64")


class Ranks(keras.metrics.Metric):
    """Counts each target, and notes the step in which it came."""

    def __init__(self):
        super().__init__(name="ranks")
        self.times = self.add_variable((TOTAL,), "zeros")
        self.when = self.add_variable((TOTAL,), "zeros")
        self.step = self.add_variable((), "zeros")

    def update_state(self, targets, predictions, sample_weight=None):
        present = keras.ops.sum(keras.ops.one_hot(keras.ops.cast(targets, "int32"), TOTAL), 0)
        self.times.assign_add(present)
        self.when.assign_add(present * self.step)
        self.step.assign_add(1.0)

    def result(self):
        return self.step + 0


class Doubler(keras.Model):
    def build(self, shape):
        self.factor = self.add_weight(shape=(), initializer=keras.initializers.Constant(2))

    def call(self, x):
        return keras.ops.cast(x, "float32") * self.factor


def compiled(**options):
    model, ranks = Doubler(), Ranks()
    model.compile(keras.optimizers.SGD(0.0), "mae", metrics=[ranks], **options)
    return model, ranks


def epochs_of(data, epochs, compiling=None, **options):
    """The numbers that a new model really trained on in each epoch, batch by batch."""
    (model, ranks), seen = compiled(**compiling or {}), []

    def note(epoch, logs):
        times, when = ranks.times.numpy().astype(int), ranks.when.numpy()
        seen.append([int(n) for n in np.argsort(when, kind="stable") for _ in range(times[n])])

    callback = keras.callbacks.LambdaCallback(on_epoch_end=note)
    model.fit(data, epochs=epochs, verbose=0, callbacks=[callback], **options)
    return seen


@pytest.mark.parametrize(("size", "at_once"), [(2, 1), (1, 10), (12, 1), (TOTAL, 1)])
def test_every_epoch_has_each_record_once_in_a_new_order(records, size, at_once):
    data = PyDataset(batched(records.shuffle(9, seed=1), size).prefetch(2), x="m", y="n")
    assert len(data) == -(-TOTAL // size)
    epochs = epochs_of(data, 3, {"steps_per_execution": at_once})
    assert [sorted(epoch) for epoch in epochs] == [list(range(TOTAL))] * 3
    assert size == TOTAL or epochs[0] != epochs[1] != epochs[2]


@pytest.mark.parametrize(("steps", "endless"), [(10, True), (2, True), (10, False)])
def test_steps_go_on_across_epochs_and_probes_lose_nothing(records, steps, endless):
    data = PyDataset(batched(records.repeat() if endless else records, 1), "m", "n", steps=steps)
    expected = [sorted(n % TOTAL for n in range(e * steps, (e + 1) * steps)) for e in range(3)]
    assert [sorted(epoch) for epoch in epochs_of(data, 3)] == expected


def test_steps_per_epoch_spreads_a_pass_over_epochs(records):
    epochs = epochs_of(PyDataset(batched(records), "m", "n"), 4, steps_per_epoch=4)
    assert epochs == [list(each) for each in (range(8), range(8, 16), range(16, 23), range(8))]


def test_validation_evaluate_and_predict_after_a_part_of_an_epoch(records):
    data, (model, _) = PyDataset(batched(records), "n", "m"), compiled()
    pairs = PyDataset(batched(records).map(lambda batch: (batch["n"], batch["n"])))
    history = model.fit(data, validation_data=pairs, epochs=2, steps_per_epoch=5, verbose=0).history
    assert history["val_loss"] == [11, 11]  # the mean of 2n - n
    assert model.evaluate(data, verbose=0)[0] == 98 * 11
    assert model.predict(data, steps=1, verbose=0).tolist() == [0, 2]
    for each in data, PyDataset(batched(records), "n"):
        assert model.predict(each, verbose=0).tolist() == list(range(0, 2 * TOTAL, 2))


@pytest.mark.parametrize("x", [["n", "m"], {"a": "n", "b": "m"}, None])
def test_several_inputs(records, x):
    names = list(x or "nm")
    first, second = (keras.Input((), name=name) for name in names)
    inputs = [first, second] if isinstance(x, list) else {names[0]: first, names[1]: second}
    model = keras.Model(inputs, second - first)
    predicted = model.predict(PyDataset(batched(records), x), verbose=0)
    assert predicted.tolist() == [99 * n for n in range(TOTAL)]


def test_lengths_may_vary_after_the_batches_that_keras_probes(workdir):
    rows = [{"ids": [length] * length} for length in (2, 2, 2, 2, 2, 5, 1)]
    tfrtool.write_records("sentences", map(tfrtool.encode_example, rows))
    parsed = tfrtool.TFRecordDataset("sentences").parse("ids:int64[]")
    data = PyDataset(parsed.bucket_by_sequence_length(lambda r: len(r["ids"]), [3], [1, 1]), "ids")
    ids = keras.Input((None,))
    model = keras.Model(ids, keras.ops.sum(ids, axis=1))
    assert model.predict(data, verbose=0).tolist() == [4, 4, 4, 4, 4, 25, 1]
    assert [data[i][0].tolist() for i in range(data.num_batches)] == [[r["ids"]] for r in rows]


def test_targets_and_weights_are_not_among_the_default_inputs():
    batches = Dataset.from_tensor_slices({"a": [1], "b": [2], "c": [3], "d": [4]}).batch(1)
    assert list(PyDataset(batches, y=["c", "b"], sample_weight="d")) == [({"a": 1}, (3, 2), 4)]


def test_counting_runs_no_function_and_a_cache_is_completed(records):
    calls = count()
    mapped = batched(records).map(lambda batch: (next(calls), batch["n"])[1])
    assert len(PyDataset(mapped)) == 12
    assert next(calls) == 1  # the batch that the constructor checks
    data = PyDataset(Dataset.range(3).map(lambda n: next(calls)).cache().batch(1))
    assert list(data) == list(data) == [(2,), (3,), (4,)]


@pytest.mark.parametrize(("later", "word"), [(2, "fewer"), (4, "more")])
def test_a_pass_of_another_length_is_pointed_out(later, word):
    lengths = chain([3], repeat(later))
    data = PyDataset(Dataset.from_generator(lambda: range(next(lengths)), "int64", []).batch(1))
    with pytest.warns(tfrtool.TfrtoolWarning, match=f"{word} than the 3 batches"):
        assert len([*data, *data]) == 6


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda r: PyDataset([1]), "must be a Dataset"),
        (lambda r: PyDataset(batched(r), "n", "mm"), "unknown feature 'mm'"),
        (lambda r: PyDataset(batched(r), "n", sample_weight="m"), "needs y"),
        (lambda r: PyDataset(batched(r), steps=0), "at least 1"),
        (lambda r: PyDataset(batched(r.repeat())), "endless"),
        (lambda r: PyDataset(batched(r.repeat().filter(bool))), "endless"),
        (lambda r: PyDataset(batched(r.take(0))), "no batches"),
        (lambda r: PyDataset(r.batch(2), "n"), "Call parse"),
        (lambda r: PyDataset(r.parse("n:int64")), "Call batch"),
        (lambda r: PyDataset(r.batch(2).parse("n:int64[]")), "padded_batch"),
        (lambda r: PyDataset(Dataset.zip(r, r, r, r).batch(2)), "tuples of 4"),
    ],
)
def test_mistakes_are_refused_at_once(records, make, message):
    with pytest.raises(UsageError, match=message):
        make(records)


def test_division_by_index_is_refused(records, monkeypatch):
    data = PyDataset(batched(records), "n")
    data.workers = 2
    with pytest.raises(UsageError, match="workers"):
        Doubler().predict(data, verbose=0)
    two_hosts = SimpleNamespace(auto_shard_dataset=True, num_data_shards=2)
    monkeypatch.setattr(keras.distribution, "distribution", lambda: two_hosts)
    with pytest.raises(UsageError, match="partition"):
        PyDataset(batched(records)).on_epoch_begin()
