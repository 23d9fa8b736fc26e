"""Records in protobuf's own JSON mapping, one per line."""

from base64 import b64encode
from collections.abc import Iterable

from tfrtool.example.arrays import Array
from tfrtool.example.columns import Columns
from tfrtool.formats.frames import StoredFrame
from tfrtool.formats.jsonl import Texts, grouped, lines, list_texts, stored_objects
from tfrtool.formats.survey import ColumnSurvey
from tfrtool.formats.writer import WriteJob
from tfrtool.kernel.types import Kind, Verdict


def write_stored(job: WriteJob, frames: Iterable[StoredFrame], survey: ColumnSurvey) -> None:
    job.send(proto_json_lines(frame.columns) for frame in frames)


def proto_json_lines(columns: Columns) -> bytes:
    count = columns.row_count
    features = stored_objects(columns.features, count, _cells, b"{}")
    lists = stored_objects(columns.feature_lists, count, _cells, b"{}", b'{"feature":%b}')
    return lines(
        b'{"context":{"feature":%b},"featureLists":{"featureList":%b}}' % (context, steps)
        if verdict == Verdict.SEQUENCE
        else b'{"features":{"feature":%b}}' % context
        for verdict, context, steps in zip(columns.verdicts, features, lists, strict=True)
    )


def _cells(kind: Kind, values: Array, bounds: Array) -> Texts:
    if kind == Kind.FLOAT:
        texts = list_texts(values, bounds)
    elif kind == Kind.INT64:
        texts = grouped([b'"%d"' % value for value in values.tolist()], bounds)
    else:
        texts = grouped([b'"%b"' % b64encode(value) for value in values], bounds)
    key = kind.label.encode()
    form, empty = b'{"%bList":{"value":%%b}}' % key, b'{"%bList":{}}' % key
    return [empty if text == b"[]" else form % text for text in texts]
