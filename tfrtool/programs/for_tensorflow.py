"""The tf.data program that reads a dataset."""

from collections.abc import Iterator

from tfrtool import storage
from tfrtool.errors import UsageError, warn
from tfrtool.programs.pictures import Decoding
from tfrtool.programs.source import (
    BATCH_SIZE,
    Call,
    assignments,
    dict_lines,
    files_lines,
    indented,
    literal,
    nested,
    program,
    sizes_source,
)
from tfrtool.programs.survey import Survey
from tfrtool.records.inputs import Inputs
from tfrtool.schema.field import Field
from tfrtool.schema.schema import Schema

FORMATS = frozenset({"jpeg", "png", "gif", "bmp", "webp"})

_DTYPES = {"int64": "tf.int64", "float": "tf.float32", "bytes": "tf.string"}
_COMPRESSIONS = {"none": "", "gzip": "GZIP", "zlib": "ZLIB"}


def check(inputs: Inputs) -> None:
    if inputs.on_damage == "skip":
        hint = "Save the intact records with `tfrtool repair`, and use that file."
        raise UsageError("TensorFlow cannot skip damage", hint=hint)
    if any(storage.is_url(path) and not path.startswith("gs://") for path in inputs.paths):
        warn("TensorFlow by itself reads only local files and gs://, so copy these first")


def write(survey: Survey) -> str:
    settings, function = files_lines(survey.inputs.paths), []
    end, batch = _records(survey.compressions), "batch"
    if schema := survey.schema:
        settings += dict_lines("features = ", {n: _spec(f) for n, f in schema.features.items()})
        if lists := schema.feature_lists:
            settings += dict_lines("feature_lists = ", {n: _list_spec(f) for n, f in lists.items()})
        function = ["def parse(record):", *indented(_parse_body(schema, survey.pictures))]
        end.append("dataset = dataset.map(parse, num_parallel_calls=tf.data.AUTOTUNE)")
        has_lists = lists or any(field.count is None for field in schema.features.values())
        if has_lists or any(picture.varies for picture in survey.pictures):
            batch = "ragged_batch"
    end.append(f"dataset = dataset.{batch}({BATCH_SIZE}).prefetch(tf.data.AUTOTUNE)")
    return program(["import tensorflow as tf"], survey.notes, settings, function, end)


def _records(compressions: list[str]) -> list[str]:
    names = [_COMPRESSIONS[each] for each in compressions]
    if len(set(names)) == 1:
        option = f", compression_type={literal(names[0])}" if names[0] else ""
        return [f"dataset = tf.data.TFRecordDataset(files{option})"]
    return [
        f"dataset = tf.data.Dataset.from_tensor_slices((files, {literal(names)}))",
        "dataset = dataset.flat_map(lambda file, kind: tf.data.TFRecordDataset(file, kind))",
    ]


def _spec(field: Field) -> str:
    if field.count is None:
        return f"tf.io.RaggedFeature({_DTYPES[field.type]})"
    return f"tf.io.FixedLenFeature({literal(field.shape)}, {_DTYPES[field.type]})"


def _list_spec(field: Field) -> str:
    if field.count is None:
        return _spec(field)
    option = "" if field.required else ", allow_missing=True"
    return f"tf.io.FixedLenSequenceFeature({literal(field.shape)}, {_DTYPES[field.type]}{option})"


def _parse_body(schema: Schema, pictures: list[Decoding]) -> list[str]:
    decoding = [line for picture in pictures for line in _decoding(picture)]
    if schema.feature_lists:
        return [
            "example, lists = tf.io.parse_single_sequence_example(record, features, feature_lists)",
            *decoding,
            'return {"context": example, "feature_lists": lists}',
        ]
    parsing = "tf.io.parse_single_example(record, features)"
    if not decoding:
        return [f"return {parsing}"]
    return [f"example = {parsing}", *decoding, "return example"]


def _decoding(picture: Decoding) -> list[str]:
    target = f"{'lists' if picture.is_in_list else 'example'}[{literal(picture.image.name)}]"
    calls = list(_calls(picture))
    if not picture.is_repeated:
        return assignments(calls, target, target)
    return [
        f"{target} = tf.map_fn(",
        f"    lambda value: {nested(calls, 'value')},",
        f"    {target},",
        f"    fn_output_signature=tf.TensorSpec({literal(picture.shape)}, tf.{picture.dtype}),",
        ")",
    ]


def _calls(picture: Decoding) -> Iterator[Call]:
    image = picture.image
    if image.base64:  # TensorFlow knows only the URL-safe alphabet
        yield Call("tf.strings.regex_replace(", ', "[+]", "-")')
        yield Call("tf.strings.regex_replace(", ', "/", "_")')
        yield Call("tf.io.decode_base64(", ")")
    if image.storage == "encoded":
        yield _decode_file(picture)
    elif image.storage != "numbers":
        function = "decode_raw" if image.storage == "raw" else "parse_tensor"
        yield Call(f"tf.io.{function}(", f", tf.{picture.dtype})")
    if image.storage in ("encoded", "tensor"):
        yield Call("tf.ensure_shape(", f", {literal(picture.shape)})")
    else:
        yield Call("tf.reshape(", f", {sizes_source(picture.stored_shape, 'example')})")
    if image.planar:
        yield Call("tf.transpose(", ", [1, 2, 0])")


def _decode_file(picture: Decoding) -> Call:
    channels = f", channels={picture.shape[2]}"
    if picture.formats == {"png"}:
        return Call("tf.io.decode_png(", f"{channels})")
    if picture.formats <= {"jpeg", "png"}:  # decode_jpeg reads PNG too
        return Call("tf.io.decode_jpeg(", f'{channels}, dct_method="INTEGER_ACCURATE")')
    return Call("tf.io.decode_image(", f"{channels}, expand_animations=False)")
