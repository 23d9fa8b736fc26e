"""A dataset's pictures as files, with a label list that `create` reads."""

import io
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice

import numpy as np
from PIL import Image

from tfrtool import storage
from tfrtool.conventions.features import Record, read_record, texts_of
from tfrtool.conventions.image_feature import ImageFeature
from tfrtool.conventions.roles import FeatureRoles, find_label, find_roles
from tfrtool.errors import DataError, ParseError, Place, UsageError, warn
from tfrtool.example.arrays import shape_text
from tfrtool.example.columns import example_columns
from tfrtool.images.formats import image_format
from tfrtool.parallel import run_in_order
from tfrtool.records.batches import RecordBatch, peek
from tfrtool.records.output import Output
from tfrtool.records.spool import Spool
from tfrtool.schema.schema import Schema
from tfrtool.text import counted, listed, printable

LIST_NAME = "labels.txt"
NO_LABEL = "-1"  # as in the test splits of TensorFlow Datasets

_SAMPLE_RECORDS = 64
_OWN_NAME = re.compile(r"[0-9]{6,}[\w-]*\.[a-z]{3,4}(?=\s)")


def write_images(
    batches: Iterable[RecordBatch],
    folder: str,
    schema: Schema | None,
    *,
    force: bool,
    jobs: int | None,
) -> tuple[int, int]:
    """Return the numbers of records and pictures. No file appears until all are written."""
    _check_folder(folder, force)
    roles, batches = _find_picture_roles(batches, schema)
    counts = Counter[str]()
    with (
        storage.undoing_folder(folder),
        Output(storage.join(folder, LIST_NAME), force=force, sharded=False) as output,
        Spool[list[str]]() as staged,
    ):
        save = partial(_save, output, roles)
        with output.open() as listing:
            for names, label in run_in_order(save, _records(batches), jobs=jobs):
                counts.update(records=1, pictures=len(names), empty=not names)
                counts.update(unlabelled=bool(names) and not label)
                # A tab keeps a class name with spaces in one piece.
                gap = " " if re.fullmatch(r"[-0-9. ]*", label) else "\t"
                listing.writelines(f"{name}{gap}{label or NO_LABEL}\n".encode() for name in names)
                staged.add(names)
        _remove_earlier_export(folder)
        for names in staged.replay():
            for name in names:
                storage.rename(output.staged_path(name), storage.join(folder, name))
        output.commit()
    if counts["empty"]:
        warn(f"{counted(counts['empty'], 'record has', 'records have')} no picture.")
    if counts["unlabelled"]:
        subject = counted(counts["unlabelled"], "record has", "records have")
        warn(f"{subject} no label for the whole picture: {LIST_NAME} says {NO_LABEL} there.")
    return counts["records"], counts["pictures"]


def _check_folder(folder: str, force: bool) -> None:
    if not folder or (storage.exists(folder) and not storage.is_folder(folder)):
        raise UsageError(f"{folder!r} is not a folder", hint="--images takes a folder to fill.")
    if not force and storage.exists(folder) and storage.starting_with(folder, ""):
        raise UsageError(
            f"the folder {folder} is not empty", hint="Pass --force to use it, or choose another."
        )


def _remove_earlier_export(folder: str) -> None:
    """Remove the old list, then the pictures it names, so that no list has missing pictures."""
    if storage.exists(path := storage.join(folder, LIST_NAME)):
        lines = storage.read_bytes(path).decode(errors="replace").split("\n")
        storage.remove(path)
        for match in filter(None, map(_OWN_NAME.match, lines)):
            storage.remove(storage.join(folder, match[0]))


def _find_picture_roles(
    batches: Iterable[RecordBatch], schema: Schema | None
) -> tuple[FeatureRoles, Iterator[RecordBatch]]:
    head, _, stream = peek(batches, _SAMPLE_RECORDS)
    if not head:
        next(stream, None)  # raises if the file is damaged at its start
    records = [read_record(payload) for payload, _ in islice(_records(head), _SAMPLE_RECORDS)]
    roles = find_roles(records, schema)
    if schema and records:
        stored = {name for record in records for name in record}
        if absent := [name for name in schema.features if name not in stored]:
            hint = f"They have {listed(sorted(stored), 20)}."
            raise ParseError("not in any of the first records", feature=absent[0], hint=hint)
    if (image := roles.image) is None:
        raise ParseError(
            "no feature of the first records holds pictures",
            hint="Name it with --schema, as in 'img:raw-uint8[28,28,1]' or 'photo:image'.",
        )
    if image.guessed:
        shape = shape_text(image.shape)
        warn(f"took {image.name} for pictures of the shape {shape}. If not, pass --schema.")
    if schema and (field := schema.field_named(image.name)) and field.transform:
        warn(f"wrote {image.name} as stored, without its transform. `tfrtool preview` shows that.")
    if image.doubt:
        warn(image.doubt)
    if others := [other.name for other in roles.images[1:]]:
        warn(f"wrote {image.name}, and not {listed(others)}. --schema chooses the feature.")
    return roles, stream


def _records(batches: Iterable[RecordBatch]) -> Iterator[tuple[bytes, Place]]:
    for batch in batches:
        example_columns(batch, ())  # refuses a record that is not an Example
        yield from ((payload, batch.place(row)) for row, payload in enumerate(batch.items))


def _save(output: Output, roles: FeatureRoles, item: tuple[bytes, Place]) -> tuple[list[str], str]:
    """Stage one record's pictures, and return their file names and its label."""
    payload, place = item
    record, image, names = read_record(payload), roles.images[0], []
    count = image.count(record)
    for index in range(count):
        try:
            data, extension = _picture_file(image, record, index)
        except DataError as error:
            hint = error.hint or "`tfrtool validate --images` lists every such record."
            raise ParseError(error.reason, place, feature=image.name, hint=hint) from error
        # The number keeps names apart, even where letter case does not count.
        number = f"{place.record:06}-{index}" if count > 1 else f"{place.record:06}"
        names.append(f"{number}{_stem(texts_of(record, roles.filename))}.{extension}")
        with output.open(names[-1]) as stream:
            stream.write(data)
    labels = texts_of(record, roles.label or find_label(record))
    return names, printable(" ".join(labels)).strip()


def _stem(stored_names: list[str]) -> str:
    """Keep only letters, digits, - and _ of a stored name, so that it cannot leave the folder."""
    stem = re.sub(r"\.\w{1,5}$", "", stored_names[0]) if stored_names else ""
    encoding = sys.getfilesystemencoding()
    stem = stem.encode(encoding, "ignore").decode(encoding)
    safe = re.sub(r"[^\w-]+", "_", stem).encode()[-80:].decode(errors="ignore").strip("_")
    return f"_{safe}" if safe else ""


def _picture_file(image: ImageFeature, record: Record, index: int) -> tuple[bytes, str]:
    if image.storage == "encoded":
        data = image.data(record, index)
        if (name := image_format(data)) is None:
            raise ParseError("it is not an image file of a known format")
        return data, "jpg" if name == "jpeg" else name
    pixels, file = image.pixels(record, index), io.BytesIO()
    is_deep_grey = pixels.dtype == np.uint16 and pixels.shape[2] == 1
    picture = Image.fromarray(pixels[..., 0]) if is_deep_grey else image.picture(record, index)
    picture.save(file, "PNG", compress_level=3)
    return file.getvalue(), "png"
