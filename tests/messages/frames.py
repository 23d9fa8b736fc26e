"""Two message types, and records of them that are spelled out on the wire."""

import struct

from tests.support import field, varint

FRAME_PROTO = """
syntax = "proto3";
package cars;
import "google/protobuf/any.proto";
import "google/protobuf/timestamp.proto";
enum Type { UNKNOWN = 0; CAR = 1; BIKE = 2; }
message Context { string name = 1; double lat = 2; }
message Label { Type type = 1; float score = 2; }
message Tree { int32 value = 1; repeated Tree children = 2; }
message Frame {
  Context context = 1;
  uint64 frame_id = 2;
  repeated Label labels = 3;
  map<string, int64> counts = 4;
  map<int32, Label> by_id = 5;
  oneof source { string camera = 6; int64 lidar = 7; }
  bytes raw = 8;
  bool moving = 9;
  Tree tree = 10;
  google.protobuf.Timestamp time = 11;
  google.protobuf.Any extra = 12;
}
"""
OLD_PROTO = """
syntax = "proto2";
package old;
message Old {
  enum Size { SMALL = 1; }
  required int32 id = 1;
  optional int32 rate = 2 [default = 5];
  optional Size size = 3;
  repeated Old parts = 4;
  optional string text = 5;
  extensions 100 to 200;
}
extend Old { optional string note = 100; repeated int32 rate = 101; }
"""


def number(tag, value):
    return varint(tag << 3) + varint(value % 2**64)


def double(tag, value):
    return varint(tag << 3 | 1) + struct.pack("<d", value)


def context(name, lat):
    return field(1, field(1, name), double(2, lat))


def label(type, score):
    return number(1, type) + b"\x15" + struct.pack("<f", score)


def count(key, value):
    return field(4, field(1, key), number(2, value))


def tree(depth):
    return number(1, depth) + (field(2, tree(depth - 1)) if depth > 1 else b"")


NEXT_AFTER_TENTH = 0.10000000000000002
PAYLOADS = [
    context(b"a", 0.1)
    + number(2, 2**64 - 1)
    + field(3, label(1, 0.1))
    + field(3, label(2, 0.5))
    + count(b"a.b", 2**53 + 1)
    + count(b"c", 3)
    + field(5, number(1, 7), field(2, label(2, 0.25)))
    + field(6, b"front")
    + field(8, b"\xff\x00")
    + number(9, 1)
    + field(10, tree(5))
    + field(11, number(1, 86400)),
    context(b"b", NEXT_AFTER_TENTH) + number(2, 2**64 - 2) + field(3, label(9, 1)) + number(7, 0),
    b"",
]
