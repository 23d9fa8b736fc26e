"""The conversion script that tutorials teach: FOLDER OUTPUT [pool].

It prints its own time, which leaves out the import of TensorFlow.
"""

import multiprocessing
import random
import sys
import time
from pathlib import Path

import tensorflow as tf
from PIL import Image


def make_record(line):
    name, label = line.split()
    pixels = Image.open(Path(sys.argv[1], name)).resize((128, 128)).tobytes()
    feature = {
        "label": tf.train.Feature(int64_list=tf.train.Int64List(value=[int(label)])),
        "img_raw": tf.train.Feature(bytes_list=tf.train.BytesList(value=[pixels])),
    }
    return tf.train.Example(features=tf.train.Features(feature=feature)).SerializeToString()


if __name__ == "__main__":
    started = time.perf_counter()
    lines = Path(sys.argv[1], "labels.txt").read_text().splitlines()
    random.shuffle(lines)
    if sys.argv[3:]:
        records = multiprocessing.get_context("fork").Pool().imap(make_record, lines, 4)
    else:
        records = map(make_record, lines)
    with tf.io.TFRecordWriter(sys.argv[2]) as writer:
        for record in records:
            writer.write(record)
    print(time.perf_counter() - started)
