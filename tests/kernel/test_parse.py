"""The C parser, the twin and protobuf itself must read every encoding alike."""

import struct
import subprocess
import sys
from array import array
from types import SimpleNamespace

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import ROOT, entry, example, field, floats, ints, strings, varint
from tfrtool import kernel
from tfrtool.kernel import twin
from tfrtool.kernel.types import Kind, OutputColumn, Verdict

DESCRIPTORS = ROOT / "tfrtool/kernel/messages.desc"
UNKNOWN = b"\x78\x05"


def example_class_with_real_maps():
    """tf.train.Example as TensorFlow declares it, for protobuf's own map rules."""
    file = descriptor_pb2.FileDescriptorSet.FromString(DESCRIPTORS.read_bytes()).file[0]
    features = next(message for message in file.message_type if message.name == "Features")
    pair = features.nested_type[0]
    pair.name, pair.options.map_entry = "FeatureEntry", True
    pair.ClearField("oneof_decl")
    pair.field[0].ClearField("oneof_index")
    pair.field[0].ClearField("proto3_optional")
    features.field[0].type_name = ".tfrtool.Features.FeatureEntry"
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("tfrtool.Example"))


MapExample = example_class_with_real_maps()


def plain(feature):
    kind, values = feature
    if kind == Kind.FLOAT:
        return kind, [str(value) for value in array("f", bytes(values))]  # so that NaN equals NaN
    return kind, list(array("q", bytes(values))) if kind == Kind.INT64 else values


def decoded(implementation, payload):
    verdict, features, lists = implementation.decode(payload)
    return (
        verdict,
        {name: plain(feature) for name, feature in features.items()},
        {name: [plain(step) for step in steps] for name, steps in lists.items()},
    )


def parsed(implementation, payloads, names):
    def column(raw):
        *numbers, cells, steps, int64s, float32s, text, bounds = raw
        buffers = map(bytes, (cells, steps, int64s, text, bounds))
        return *numbers, *buffers, plain((Kind.FLOAT, float32s))

    verdicts, *parts = implementation.parse(payloads, names, names)
    return verdicts, [{name: column(raw) for name, raw in part.items()} for part in parts]


def by_protobuf(payload):
    try:
        message = MapExample.FromString(payload)
    except (DecodeError, UnicodeDecodeError):
        return None
    features = {}
    for name, feature in message.features.feature.items():
        chosen = feature.WhichOneof("kind")
        kind = Kind[chosen.removesuffix("_list").upper()] if chosen else Kind.NONE
        values = list(getattr(feature, chosen).value) if chosen else []
        features[name] = kind, list(map(str, values)) if kind == Kind.FLOAT else values
    return features


def joined(*parts, most=3):
    return st.lists(st.one_of(*parts), max_size=most).map(b"".join)


def wrapped(number, body):
    return body.map(lambda data: field(number, data))


int64s = st.integers(-(2**63), 2**63 - 1) | st.integers(0, 2**22)
varints = int64s.map(varint) | st.just(b"\x81\x80\x00")
float32s = st.floats(width=32).map(lambda value: struct.pack("<f", value))
unknown = st.sampled_from(
    [UNKNOWN, b"\x25abcd", b"\x29abcdefgh", field(9, b"x"), b"\x7b\x08\x01\x7c", field(300, b"")]
)
feature = joined(
    wrapped(1, joined(wrapped(1, st.binary(max_size=4) | st.just(bytes(200))), unknown)),
    wrapped(2, joined(wrapped(1, joined(float32s)), float32s.map(b"\x0d".__add__), unknown)),
    wrapped(3, joined(wrapped(1, joined(varints, most=9)), varints.map(b"\x08".__add__), unknown)),
    unknown,
)
names = st.sampled_from(["", "a", "ab", "label", "lapel", "é猫", "image/width", "x" * 20])
key = wrapped(1, names.map(str.encode))


def maps(number, value, *strays):
    usual = st.tuples(key, wrapped(2, value)).map(b"".join)
    entries = wrapped(1, usual | joined(key, wrapped(2, value), *strays))
    return wrapped(number, joined(entries, entries, unknown, most=4))


examples = joined(maps(1, feature), unknown)
messages = joined(
    maps(1, feature, unknown), maps(2, joined(wrapped(1, feature), unknown), unknown), unknown
)


@st.composite
def mutated(draw):
    data = bytearray(draw(messages.filter(bool)))
    index = draw(st.integers(0, len(data) - 1))
    data[index : index + draw(st.integers(0, 2))] = draw(st.binary(max_size=2))
    return bytes(data)


@settings(max_examples=300)
@given(examples)
def test_odd_encodings_read_as_protobuf_reads_them(payload):
    verdict, features, _ = decoded(kernel, payload)
    if verdict == Verdict.FOREIGN:
        assert all(kind == Kind.NONE for kind, _ in by_protobuf(payload).values())
    else:
        assert features == by_protobuf(payload)


@settings(max_examples=400)
@given(messages | mutated() | st.binary(max_size=12))
def test_kernels_decode_alike(payload):
    assert decoded(kernel, payload) == decoded(twin, payload)


@settings(max_examples=100)
@given(st.lists(messages | mutated(), max_size=5), st.none() | st.lists(names.map(str.encode)))
def test_kernels_parse_batches_alike(payloads, wanted):
    assert parsed(kernel, payloads, wanted) == parsed(twin, payloads, wanted)


KEY = field(1, b"a")


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        (entry("a", field(3, b"\x08\x01\x08\x02")), {"a": (3, [1, 2])}),
        (entry("a", field(3, b"\x08\x01", field(1, b"\x02"), b"\x08\x03")), {"a": (3, [1, 2, 3])}),
        (entry("a", ints(1) + ints(-2)), {"a": (3, [1, -2])}),
        (entry("a", ints(1) + floats(2)), {"a": (2, ["2.0"])}),
        (entry("a", ints(1)) + entry("a", b""), {"a": (0, [])}),
        (field(1, field(2, ints(1)), KEY), {"a": (3, [1])}),
        (field(1, KEY), {"a": (0, [])}),
        (field(1, field(2, ints(1))), {"": (3, [1])}),
        (entry("", b""), {"": (0, [])}),
        (entry("", ints()), {"": (3, [])}),
        (entry("a", UNKNOWN), {"a": (0, [])}),
        (field(1, KEY, field(2, ints(1)), field(2, ints(2))), {"a": (3, [1, 2])}),
        (field(1, KEY, UNKNOWN, field(2, ints(1))), {"a": (3, [1])}),
        (UNKNOWN + entry("a", UNKNOWN + strings(b"x\0")), {"a": (1, [b"x\0"])}),
    ],
)
def test_each_odd_encoding(entries, expected):
    assert decoded(kernel, field(1, entries)) == (Verdict.EXAMPLE, expected, {})


@pytest.mark.parametrize(
    ("payload", "verdict"),
    [
        (b"", Verdict.EXAMPLE),
        (b"\x0a\x00\x12\x00", Verdict.SEQUENCE),
        (UNKNOWN, Verdict.FOREIGN),
        (example({"a": ints(1)}) + field(2, b"\xff"), Verdict.BAD_LISTS),
        (example({"a": ints(1)})[:-1], Verdict.MALFORMED),
        (example({"a": field(2, field(1, b"abcde"))}), Verdict.MALFORMED),
        (example({"a": field(3, field(1, b"\x80" * 10 + b"\x01"))}), Verdict.MALFORMED),
        (field(1, field(1, field(1, b"\xed\xa0\x80"))), Verdict.MALFORMED),
        (b"\x7b" * 5000 + b"\x7c" * 5000, Verdict.MALFORMED),
    ],
    ids=range(9),
)
def test_verdicts_hold_for_features_that_nobody_asked_for(payload, verdict):
    assert kernel.parse([payload], [b"other"], [])[0] == bytes([verdict])


@pytest.mark.parametrize(
    "foreign",
    [
        bytes.fromhex("0a 06 0a 04 08 01 10 02"),
        bytes.fromhex("12 06 0a 04 08 01 10 02"),
        field(1, field(1, KEY, b"\x10\x02")),
        field(1, field(1, field(2, b"\x08\x01"))),
        field(1, field(1, b"\x08\x01")) + field(2, b"\xff"),
    ],
    ids=range(5),
)
def test_another_message_that_nests_like_an_example_has_no_features(foreign):
    assert decoded(kernel, foreign) == (Verdict.FOREIGN, {}, {})
    verdicts, features, lists = kernel.parse([foreign, example({"n": ints(1)})], None, None)
    assert (list(verdicts), list(features), lists) == (
        [Verdict.FOREIGN, Verdict.EXAMPLE],
        ["n"],
        {},
    )


def test_many_distinct_names_each_get_a_column():
    payloads = [example({f"name{row}": ints(row)}) for row in range(1000)]
    columns = kernel.parse(payloads, None, None)[1]
    assert {name: array("q", bytes(raw[6]))[0] for name, raw in columns.items()} == {
        f"name{row}": row for row in range(1000)
    }


@given(st.lists(st.tuples(st.none() | st.lists(int64s), st.lists(st.binary(max_size=200)))))
def test_encode_writes_the_canonical_bytes(rows):
    texts = [text for _, row_texts in rows for text in row_texts]
    bounds = [sum(map(len, texts[:end])) for end in range(len(texts) + 1)]
    lengths = [-1 if numbers is None else len(numbers) for numbers, _ in rows]
    values = [number for numbers, _ in rows for number in numbers or ()]
    text_lengths = array("q", [len(row_texts) for _, row_texts in rows])
    columns = [
        OutputColumn(b"n", Kind.INT64, array("q", lengths), array("q", values)),
        OutputColumn(b"t", Kind.BYTES, text_lengths, b"".join(texts), array("q", bounds)),
    ]
    assert kernel.split(*kernel.encode(columns, len(rows))) == [
        example({**({} if numbers is None else {"n": ints(*numbers)}), "t": strings(*row_texts)})
        for numbers, row_texts in rows
    ]


def test_encode_refuses_lengths_past_the_values():
    with pytest.raises(ValueError, match="do not fit"):
        kernel.encode([OutputColumn(b"n", Kind.FLOAT, array("q", [2]), bytes(4))], 1)


def test_descriptors_are_those_of_the_proto_files(tmp_path):
    pytest.importorskip("grpc_tools")
    sources = sorted(path.name for path in (ROOT / "proto").glob("*.proto"))
    compiler = [sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT / 'proto'}"]
    subprocess.run([*compiler, f"--descriptor_set_out={tmp_path / 'd'}", *sources], check=True)
    read = descriptor_pb2.FileDescriptorSet.FromString
    assert read((tmp_path / "d").read_bytes()) == read(DESCRIPTORS.read_bytes())


@st.composite
def table_rows(draw):
    """Records with the same keys in the same order, which the C parser has a shortcut for."""
    keys = draw(st.lists(names, min_size=1, max_size=4))
    scalar = (
        int64s.map(ints) | st.floats(width=32).map(floats) | st.binary(max_size=120).map(strings)
    )
    value = scalar | st.lists(int64s, max_size=60).map(lambda numbers: ints(*numbers))
    rows = [field(1, *(entry(key, draw(value)) for key in keys)) for _ in range(3)]
    last = bytearray(rows[-1])
    last[draw(st.integers(0, len(last) - 1))] ^= draw(st.sampled_from([0, 1, 2, 8, 16, 128]))
    return [*rows, bytes(last), rows[0]]


@settings(max_examples=300)
@given(table_rows(), st.none() | st.lists(names.map(str.encode)))
def test_kernels_parse_tables_alike(payloads, wanted):
    assert parsed(kernel, payloads, wanted) == parsed(twin, payloads, wanted)


def test_frames_are_parsed_where_they_lie():
    payloads = [example({"n": ints(n)}) for n in range(3)]
    data = kernel.frame(payloads[:2])
    block = SimpleNamespace(data=data, bounds=kernel.scan(data, 0, 100)[0])
    sources, rows = [payloads[2], block, block, block], array("q", [7, 1, 0, 1])
    assert kernel.payloads(sources, rows) == [payloads[n] for n in (2, 1, 0, 1)]
    columns = kernel.parse_frames(sources, rows, None, None)[1]
    assert list(array("q", bytes(columns["n"][6]))) == [2, 1, 0, 1]
    for row in (2, 2 << 32, -1):
        with pytest.raises(ValueError, match="outside"):
            kernel.parse_frames([block], array("q", [row]), None, None)
