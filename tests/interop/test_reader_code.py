import json

import numpy as np
import pytest
import tensorflow as tf

from tests.readable import CASES, as_lists, batches_of, run_program
from tfrtool import Ragged, encode_examples, reader_code, write_records

pytestmark = pytest.mark.filterwarnings("ignore::tfrtool.TfrtoolWarning")


def read(files):
    return list(map(as_lists, run_program(reader_code(files, "tensorflow"))))


@pytest.mark.parametrize("name", CASES)
def test_the_program_gives_the_records(workdir, name):
    payloads, rows = CASES[name]()
    write_records("data", payloads)
    assert read("data") == batches_of(rows)


def test_files_with_different_compression(workdir):
    for number, name in enumerate(["a", "b.gz", "c.zlib"]):
        write_records(name, encode_examples({"n": [number]}))
    assert read(["a", "b.gz", "c.zlib"]) == [{"n": [0, 1, 2]}]


def assert_same(ours, theirs):
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys()
        for name in ours:
            assert_same(ours[name], theirs[name])
    elif isinstance(theirs, tf.RaggedTensor) and isinstance(ours, Ragged):
        assert_same(ours.row_splits, theirs.row_splits)
        assert_same(ours.values, theirs.values)
    elif isinstance(ours, np.ndarray) and isinstance(theirs, tf.Tensor):
        np.testing.assert_array_equal(ours, theirs.numpy(), strict=True)
    else:  # pictures of several sizes, or as many in each record
        for row, other in zip(ours, theirs, strict=True):
            other = other.to_tensor() if isinstance(other, tf.RaggedTensor) else other
            assert_same(np.array(row.tolist(), row.dtype), other)


def test_both_programs_give_the_same_batches_of_the_corpus(corpus):
    expectations = json.loads((corpus / "records/expected.json").read_text())
    for name, expected in expectations.items():
        ours, theirs = (
            run_program(reader_code(corpus / "records" / name, library))
            for library in ("tfrtool", "tensorflow")
        )
        assert len(ours) == -(-expected["records"] // 32), name
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
