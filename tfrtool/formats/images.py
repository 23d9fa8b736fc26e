"""A dataset's pictures as files, with a label list that `create` reads."""

import io
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from PIL import Image

from tfrtool import storage
from tfrtool.conventions.pictures import ImageFeature, Record
from tfrtool.conventions.roles import FeatureRoles, find_label, find_roles, read_record, texts_of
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

_SAMPLE = 64
_OWN_NAME = re.compile(r"[0-9]{6,}[\w-]*\.[a-z]{3,4}(?=\s)")


class _Saved(NamedTuple):
    names: list[str]
    label: str


def write_images(
    batches: Iterable[RecordBatch],
    folder: str,
    schema: Schema | None,
    *,
    force: bool,
    jobs: int | None,
) -> tuple[int, int]:
    """Return the numbers of records and of pictures. All are hidden until the last is written."""
    _check_folder(folder, force)
    layout, batches = _find_layout(batches, schema)
    counts = Counter[str]()
    with (
        storage.undoing_folder(folder),
        Output(storage.join(folder, LIST_NAME), force=force, sharded=False) as output,
        Spool[list[str]]() as staged,
    ):
        save = partial(_save, output, layout)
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
    """Only the pictures that the old list names, and the list first, so that none looks whole."""
    if storage.exists(path := storage.join(folder, LIST_NAME)):
        lines = storage.read_bytes(path).decode(errors="replace").split("\n")
        storage.remove(path)
        for match in filter(None, map(_OWN_NAME.match, lines)):
            storage.remove(storage.join(folder, match[0]))


def _find_layout(
    batches: Iterable[RecordBatch], schema: Schema | None
) -> tuple[FeatureRoles, Iterator[RecordBatch]]:
    head, _, stream = peek(batches, _SAMPLE)
    if not head:
        next(stream, None)  # damage at the very start is the better message
    records = [read_record(payload) for payload, _ in islice(_records(head), _SAMPLE)]
    layout = find_roles(records, schema)
    if schema and records:
        stored = {name for record in records for name in record}
        if absent := [name for name in schema.features if name not in stored][:1]:
            hint = f"They have {listed(sorted(stored), 20)}."
            raise ParseError("not in any of the first records", feature=absent[0], hint=hint)
    if (image := layout.image) is None:
        raise ParseError(
            "no feature of the first records holds pictures",
            hint="Name it with --schema, as in 'img:raw-uint8[28,28,1]' or 'photo:image'.",
        )
    if image.guessed:
        shape = shape_text(image.shape)
        warn(f"took {image.name} for pictures of the shape {shape}. If not, pass --schema.")
    if others := [other.name for other in layout.images[1:]]:
        warn(f"wrote {image.name}, and not {listed(others)}. --schema chooses the feature.")
    return layout, stream


def _records(batches: Iterable[RecordBatch]) -> Iterator[tuple[bytes, Place]]:
    for batch in batches:
        example_columns(batch, ())
        yield from ((payload, batch.place(row)) for row, payload in enumerate(batch.items))


def _save(output: Output, layout: FeatureRoles, item: tuple[bytes, Place]) -> _Saved:
    payload, place = item
    record, image, names = read_record(payload), layout.images[0], []
    count = image.count(record)
    for index in range(count):
        try:
            data, extension = _picture_file(image, record, index)
        except DataError as error:
            hint = error.hint or "`tfrtool validate --images` lists every such record."
            raise ParseError(error.reason, place, feature=image.name, hint=hint) from error
        # The number keeps names apart, even where letter case does not count.
        number = f"{place.record:06}" + f"-{index}" * (count > 1)
        names.append(f"{number}{_stem(texts_of(record, layout.filename))}.{extension}")
        with output.open(names[-1]) as stream:
            stream.write(data)
    labels = texts_of(record, layout.label or find_label(record))
    return _Saved(names, printable(" ".join(labels)).strip())


def _stem(stored_names: list[str]) -> str:
    """Nothing but letters, digits, - and _ survives, so no name can leave the folder."""
    stem = re.sub(r"\.\w{1,5}$", "", "".join(stored_names[:1]))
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
