"""Random pipelines, written once against the names that tf.data and tfrtool share."""

import random

import numpy as np


def random_pipeline(seed, files, check=None):
    """A description, and a function that builds the pipeline from `tf.data` or `tfrtool`.

    `check` is a function that may raise. It is mapped over the numbers here and there.
    """
    builder = _Builder(random.Random(seed), files, check)
    build = builder.pipeline(depth=0)
    return " ".join(builder.words), build


class _Builder:
    def __init__(self, chance, files, check):
        self.chance, self.files, self.check, self.words = chance, files, check, []

    def pipeline(self, depth):
        """It gives int64 scalars until the last few steps."""
        steps = [self.source(depth)]
        for _ in range(self.chance.randint(0, 5 - 2 * depth)):
            if self.check and self.chance.random() < 0.5:
                steps.append(self.checking())
            steps.append(self.step())
        if depth == 0:
            steps.append(self.ending())

        def build(api, number_of):
            dataset = steps[0](api, number_of)
            for step in steps[1:]:
                dataset = step(api, dataset)
            return dataset

        return build

    def pick(self, options):
        name = self.chance.choice(list(options))
        self.words.append(name)
        return options[name]

    def source(self, depth):
        size, reads = self.chance.randint(0, 25), self.chance.choice([None, 2])
        values = np.arange(size, dtype=np.int64) * 3
        if depth == 0 and self.chance.random() < 0.4:
            join = self.join()
            parts = self.pipeline(1), self.pipeline(1)
            self.words.append(")")
            return lambda api, n: join(api.Dataset, [part(api, n) for part in parts])
        return self.pick(
            {
                f"range({size})": lambda api, _: api.Dataset.range(size),
                f"counter({size})": lambda api, _: api.Dataset.counter(4, 3).take(size),
                f"slices({size})": lambda api, _: api.Dataset.from_tensor_slices(values),
                f"generator({size})": lambda api, _: api.Dataset.from_generator(
                    lambda: iter(values), "int64", []
                ),
                f"records({reads})": lambda api, number_of: api.TFRecordDataset(
                    self.files["records"], num_parallel_reads=reads
                ).map(number_of),
                "lines": lambda api, number_of: api.TextLineDataset(self.files["lines"]).map(
                    number_of
                ),
                "fixed": lambda api, number_of: api.FixedLengthRecordDataset(
                    self.files["fixed"], 2, 3, 1
                ).map(number_of),
            }
        )

    def checking(self):
        return self.pick(
            {
                f"check({calls})": lambda _, d, calls=calls: d.map(self.check, calls)
                for calls in (None, 2)
            }
        )

    def join(self):
        seed, stop = self.chance.randint(-5, 2**33), self.chance.random() < 0.3
        weights = self.chance.choice([None, [0.3, 0.7], [5.0, 1.0]])
        choices = np.array([self.chance.randint(0, 1) for _ in range(30)])
        return self.pick(
            {
                "concatenate(": lambda _, parts: parts[0].concatenate(parts[1]),
                f"sample({weights},{seed},{stop},": lambda kind, parts: kind.sample_from_datasets(
                    parts, weights, seed, stop
                ),
                f"choose({stop},": lambda kind, parts: kind.choose_from_datasets(
                    parts, kind.from_tensor_slices(choices), stop
                ),
            }
        )

    def step(self):
        a, b = self.chance.randint(1, 4), self.chance.randint(1, 3)
        n, seed = self.chance.randint(1, 30), self.chance.randint(-5, 2**33)
        calls, again = self.chance.choice([None, -1]), self.chance.random() < 0.8

        def inner(api):
            return lambda x: api.Dataset.range(x % 4).map(lambda y: 10 * x + y)

        options = {
            f"map({calls})": lambda _, d: d.map(lambda x: x * 2 + 1, num_parallel_calls=calls),
            f"filter({a})": lambda _, d: d.filter(lambda x: x % (a + 1) != 0),
            f"take({n})": lambda _, d: d.take(n),
            f"skip({a})": lambda _, d: d.skip(a),
            f"shard({b},{a % b})": lambda _, d: d.shard(b, a % b),
            f"prefetch({a})": lambda _, d: d.prefetch(a),
            f"batch({a}).unbatch({again})": lambda _, d: d.batch(a, not again).unbatch(),
            "flat_map": lambda api, d: d.flat_map(inner(api)),
            f"interleave({a},{b},{calls})": lambda api, d: d.interleave(inner(api), a, b, calls),
            f"shuffle({n},{seed},{again})": lambda _, d: d.shuffle(n, seed, again),
            f"shuffle({a},{seed})": lambda _, d: d.shuffle(a, seed),
            f"window({a},{n % 5 + 1},{b},{again})": lambda _, d: d.window(
                a, n % 5 + 1, b, not again
            ).flat_map(lambda window: window),
            f"group_by_window({a},{b})": lambda _, d: d.group_by_window(
                lambda x: x % (a + 1), lambda key, group: group.map(lambda x: x + key), b + 1
            ),
            "scan": lambda _, d: d.scan(np.int64(1), lambda total, x: (total + x, total % 50)),
            f"take_while({n})": lambda _, d: d.take_while(lambda x: x % 37 != n),
            f"rebatch({a},{b})": lambda _, d: d.batch(3).rebatch([a, b], not again).unbatch(),
            "cache": lambda _, d: d.cache(),
        }
        # Under a second repeat, TensorFlow's count of passes is an accident of its optimiser.
        shuffles = [i for i, word in enumerate(self.words) if word.startswith("shuffle")]
        since_shuffle = self.words[shuffles[0] :] if shuffles else []
        mixes = self.words[0].startswith(("sample", "choose"))  # which may cut a pass short
        if not any(
            word.startswith(("repeat", "prefetch", "map(-1", "cache")) for word in since_shuffle
        ):
            options[f"repeat({b})"] = lambda _, d: d.repeat(b)
            options[f"repeat().take({3 * n})"] = lambda _, d: d.repeat().take(3 * n)
        elif not mixes and not any(word.startswith(("repeat", "take")) for word in since_shuffle):
            options[f"repeat({b})"] = lambda _, d: d.repeat(b)
        return self.pick(options)

    def ending(self):
        size, drop = self.chance.randint(1, 7), self.chance.random() < 0.3

        def rows(api, d):
            return d.filter(lambda x: x % 4 > 0).flat_map(
                lambda x: api.Dataset.range(x % 4).batch(4)
            )

        return self.pick(
            {
                "end": lambda _, d: d,
                f"batch({size},{drop})": lambda _, d: d.batch(size, drop),
                f"enumerate.batch({size})": lambda _, d: d.enumerate(5).batch(size, True).batch(2),
                f"dict.batch({size})": lambda _, d: d.map(
                    lambda x: {"x": x, "c": (1, 2.5, "s"), "v": [1, 2]}
                ).batch(size),
                "zip": lambda api, d: api.Dataset.zip({"a": d, "b": api.Dataset.range(9, 40)}),
                f"bucket({size},{drop})": lambda api, d: rows(api, d).bucket_by_sequence_length(
                    _length, [2], [size, 2], drop_remainder=drop
                ),
                f"padded_batch({size})": lambda api, d: rows(api, d).padded_batch(size),
                f"padded_batch({size},5)": lambda api, d: rows(api, d).padded_batch(
                    size, [5], np.int64(-1), drop
                ),
            }
        )


def _length(row):
    if isinstance(row, np.ndarray):
        return len(row)
    import tensorflow as tf

    return tf.size(row)


def write_sources(folder):
    """Files whose records are the numbers from 10 to 44, as two digits."""
    import gzip

    from tests.support import framed

    numbers = [b"%d" % number for number in range(10, 45)]
    contents = {
        "records": [framed(*numbers[:20]), b"", framed(*numbers[20:])],
        "lines": [b"\r\n".join(numbers[:9]) + b"\r\n", b"\n".join(numbers[9:])],
        "fixed": [b"HHH" + b"".join(numbers[:30]) + b"F", b"HHH" + b"".join(numbers[30:]) + b"F"],
        "gzip": [gzip.compress(framed(*numbers[:20])), gzip.compress(framed(*numbers[20:]))],
    }
    files = {}
    for kind, parts in contents.items():
        files[kind] = [str(folder / f"{kind}{index}") for index in range(len(parts))]
        for index, data in enumerate(parts):
            (folder / f"{kind}{index}").write_bytes(data)
    return files


def plain(element):
    """An element with each leaf as its dtype, shape and values, so that `==` compares them all."""
    if isinstance(element, dict):
        return {key: plain(value) for key, value in element.items()}
    if isinstance(element, tuple):
        return tuple(map(plain, element))
    array = np.array(element, object) if isinstance(element, bytes) else np.asarray(element)
    return [array.dtype.name, array.shape, array.tolist()]
