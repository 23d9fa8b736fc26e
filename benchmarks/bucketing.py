"""Token sequences of many lengths, bucketed and padded, against tf.data's ways to do that."""

import tfrtool
from benchmarks.data import path_of
from benchmarks.timing import drain

BOUNDARIES = [32, 64, 128, 256]
SIZES = [256, 128, 64, 32, 16]


def ours(job):
    rows = tfrtool.TFRecordDataset(path_of("sentences")).shuffle(1000).parse("ids:int64[]")
    batches = rows.bucket_by_sequence_length(lambda row: len(row["ids"]), BOUNDARIES, SIZES)
    return drain(lambda: batches.prefetch(2))


def _tf_buckets(tf, parse):
    records = tf.data.TFRecordDataset(str(path_of("sentences")), buffer_size=4 << 20)
    rows = parse(records.shuffle(1000))
    batches = rows.bucket_by_sequence_length(lambda row: tf.size(row["ids"]), BOUNDARIES, SIZES)
    return drain(lambda: batches.prefetch(tf.data.AUTOTUNE))


def tf_by_record(job):
    import tensorflow as tf

    specs = {"ids": tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True)}

    def parse(records):
        return records.map(lambda one: tf.io.parse_single_example(one, specs), tf.data.AUTOTUNE)

    return _tf_buckets(tf, parse)


def tf_by_batch(job):
    import tensorflow as tf

    specs = {"ids": tf.io.RaggedFeature(tf.int64)}

    def parse(records):
        batches = records.batch(256).map(lambda b: tf.io.parse_example(b, specs), tf.data.AUTOTUNE)
        return batches.unbatch().map(lambda row: row)  # the map turns ragged rows into tensors

    return _tf_buckets(tf, parse)


CONTENDERS = {
    "tfrtool, bucketing": ours,
    "tf.data, parsing records": tf_by_record,
    "tf.data, parsing batches": tf_by_batch,
}
