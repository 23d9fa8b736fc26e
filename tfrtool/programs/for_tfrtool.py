"""The tfrtool program that reads a dataset."""

from collections.abc import Iterator

from tfrtool.images.formats import PARSED_FORMATS
from tfrtool.programs.pictures import Decoding
from tfrtool.programs.source import (
    BATCH_SIZE,
    Call,
    assignments,
    dict_lines,
    files_lines,
    indented,
    literal,
    program,
    sizes_source,
)
from tfrtool.programs.survey import Survey
from tfrtool.records.inputs import MAX_RECORD_SIZE, Inputs
from tfrtool.schema.field import Field
from tfrtool.schema.schema import Schema

FORMATS = frozenset(PARSED_FORMATS)

_DECODERS = {"encoded": "image", "raw": "raw", "tensor": "tensor"}


def check(inputs: Inputs) -> None:
    """Whatever the commands read, the library reads too."""


def write(survey: Survey) -> str:
    imports, settings, function = ["import tfrtool"], files_lines(survey.inputs.paths), []
    steps = f"batch({BATCH_SIZE})"
    if schema := survey.schema:
        settings += _schema_lines(schema, survey.pictures)
        steps += ".parse(schema)"
        if others := [each for each in survey.pictures if not _fits_schema(each)]:
            body = [line for each in others for line in _decoding(each, schema)]
            function = ["def decode(batch):", *indented([*body, "return batch"])]
            imports, steps = ["import numpy as np", *imports], f"{steps}.map(decode)"
        if any(each.image.base64 for each in others):
            imports = ["from base64 import urlsafe_b64decode", "", *imports]
    end = [
        f"records = tfrtool.TFRecordDataset(files{_reading_options(survey.inputs)})",
        f"dataset = records.{steps}.prefetch(2)",
    ]
    return program(imports, survey.notes, settings, function, end)


def _reading_options(inputs: Inputs) -> str:
    options = ', on_damage="skip"' if inputs.on_damage == "skip" else ""
    if inputs.max_record_size != MAX_RECORD_SIZE:
        options += f", max_record_size={inputs.max_record_size}"
    return options


def _fits_schema(picture: Decoding) -> bool:
    """Whether a schema can say how to decode it. Otherwise the program needs a function."""
    image = picture.image
    return not (image.base64 or image.planar or (image.storage == "numbers" and picture.varies))


def _schema_lines(schema: Schema, pictures: list[Decoding]) -> list[str]:
    lines = []
    for part, fields in (("features", schema.features), ("feature_lists", schema.feature_lists)):
        entries = {name: _stored_entry(field) for name, field in fields.items()}
        for picture in pictures:
            if picture.is_in_list == (part == "feature_lists"):
                entries[picture.image.name] = _picture_entry(picture, fields[picture.image.name])
        lines += dict_lines(f"{literal(part)}: ", entries, ",") if entries else []
    return ["schema = {", *indented(lines), "}"]


def _stored_entry(field: Field) -> str:
    return literal(field.type + (f"[{field.count or ''}]" if field.shape else ""))


def _picture_entry(picture: Decoding, stored: Field) -> str:
    if not _fits_schema(picture):
        is_vector = picture.is_repeated and not picture.is_in_list
        return literal("bytes[]") if is_vector else _stored_entry(stored)
    if picture.image.storage == "numbers":
        return literal({"type": stored.type, "shape": picture.shape})
    entry = {"decode": _DECODERS[picture.image.storage], "dtype": picture.dtype}
    repeated = {"repeated": True} if picture.is_repeated and not picture.is_in_list else {}
    return literal({**entry, "shape": picture.shape, **repeated})


def _decoding(picture: Decoding, schema: Schema) -> list[str]:
    """Statements that give the feature's column the form that `parse` would."""
    context = 'batch["context"]' if schema.feature_lists else "batch"
    owner = 'batch["feature_lists"]' if picture.is_in_list else context
    target = f"{owner}[{literal(picture.image.name)}]" + (".values" if picture.is_repeated else "")
    if picture.varies:
        empty = f"np.empty(len({target}), object)"
    else:
        empty = f"np.empty([len({target}), *{literal(picture.shape)}], np.{picture.dtype})"
    calls = list(_calls(picture, context))
    return [
        f"pictures = {empty}",
        f"for row, value in enumerate({target}):",
        *indented(assignments(calls, "value", "pictures[row]")),
        f"{target} = pictures",
    ]


def _calls(picture: Decoding, context: str) -> Iterator[Call]:
    image = picture.image
    if image.base64:
        yield Call("urlsafe_b64decode(", ' + b"==")')
    if image.storage == "encoded":
        yield Call("tfrtool.decode_image(", f", channels={picture.shape[2]})")
        return
    if image.storage == "raw":
        yield Call("tfrtool.decode_raw(", f", {literal(picture.dtype)})")
    yield Call("", f".reshape({sizes_source(picture.stored_shape, context, '[row]')})")
    if image.planar:
        yield Call("", ".transpose(1, 2, 0)")
