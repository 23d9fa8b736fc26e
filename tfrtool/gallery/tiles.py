"""A record's picture at thumbnail size, with the words and boxes that go with it."""

import math
import re
import zlib
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
from PIL import Image, ImageDraw

from tfrtool.conventions.boxes import StoredBox
from tfrtool.conventions.features import Record, read_record, texts_of
from tfrtool.conventions.image_feature import ImageFeature
from tfrtool.conventions.roles import FeatureRoles
from tfrtool.decoders import mask
from tfrtool.errors import DataError, ParseError, UsageError
from tfrtool.gallery.overlay import coloured, overlaid
from tfrtool.gallery.transformed import Transformed
from tfrtool.images.convert import to_mode
from tfrtool.images.decode import open_image
from tfrtool.images.formats import image_format
from tfrtool.images.geometry import NO_MARGINS, Size, choose_reduction
from tfrtool.images.masks import Ids, size_mismatch
from tfrtool.images.recipe import Colour
from tfrtool.summary.classes import ClassCount, class_title
from tfrtool.text import counted, listed, shorten

_MOST_BOXES = 300
_LONGEST_TEXT = 300
# Bright enough to carry black text, and to stand out on a photograph.
_BOX_COLOURS: tuple[Colour, ...] = (
    *((255, 196, 0), (0, 220, 255), (255, 112, 166), (118, 235, 70), (255, 138, 51)),
    *((186, 150, 255), (45, 230, 180), (255, 105, 97), (120, 175, 255), (235, 240, 90)),
)


@dataclass(frozen=True)
class Tile:
    record: int
    index: int | None  # which of the record's pictures, where it has several
    label: str  # with the class's name, where the records have one
    caption: str
    name: str  # the stored file name or id
    boxes: list[StoredBox]
    size: Size | None = None  # of the whole picture
    thumbnail: Image.Image | None = field(default=None, repr=False)  # RGB, and never enlarged
    problem: str | None = None  # why there is no picture, or no boxes or mask
    mask_ids: tuple[int, ...] | None = None  # those in the mask that is laid over it

    @property
    def number(self) -> str:
        return f"#{self.record}" + ("" if self.index is None else f"[{self.index}]")

    @property
    def title(self) -> str:
        boxes = counted(len(self.boxes), "box", "boxes") if self.boxes else ""
        ids = f"ids {listed(map(str, self.mask_ids), 8)}" if self.mask_ids else ""
        return with_label_word(self.label) or self.caption or boxes or ids

    def to_dict(self) -> dict[str, Any]:
        width, height = self.size or (None, None)
        return {
            "record": self.record,
            "index": self.index or 0,
            "width": width,
            "height": height,
            "label": self.label or None,
            "caption": self.caption or None,
            "name": self.name or None,
            "boxes": len(self.boxes),
            "mask_ids": self.mask_ids and list(self.mask_ids),
            "problem": self.problem,
        }

    def visible_boxes(self) -> list[StoredBox]:
        """The boxes clipped to the picture, largest first so that small ones are drawn on top."""
        inside = []
        for box in self.boxes[:_MOST_BOXES]:
            if all(map(math.isfinite, box[:4])):
                x1, y1, x2, y2 = (min(1.0, max(0.0, corner)) for corner in box[:4])
                (xmin, xmax), (ymin, ymax) = sorted((x1, x2)), sorted((y1, y2))
                inside.append(box._replace(xmin=xmin, ymin=ymin, xmax=xmax, ymax=ymax))
        return sorted(inside, key=lambda box: (box.xmin - box.xmax) * (box.ymax - box.ymin))


TileGroup: TypeAlias = tuple[ClassCount | None, list[Tile]]  # a class, if any, and its samples


def with_label_word(title: str) -> str:
    """Prefix a title that is only a number, as in "label 3"."""
    return f"label {title}" if re.fullmatch(r"-?[0-9]+", title) else title


def pixel_corners(box: StoredBox, size: Size) -> tuple[float, float, float, float]:
    """Left, top, right and bottom in a picture of this size."""
    right, bottom = size[0] - 1, size[1] - 1
    return box.xmin * right, box.ymin * bottom, box.xmax * right, box.ymax * bottom


def draw_outlines(picture: Image.Image, boxes: list[StoredBox], width: int) -> None:
    for box in boxes:
        corners = [round(value) for value in pixel_corners(box, picture.size)]
        ImageDraw.Draw(picture).rectangle(corners, outline=box_colour(box), width=width)


def box_colour(box: StoredBox) -> Colour:
    """Choose a colour by the box's class, so that it is the same in every picture."""
    is_number = box.label.isdecimal() and len(box.label) < 20
    number = int(box.label) if is_number else zlib.crc32(box.name.encode())
    return _BOX_COLOURS[number % len(_BOX_COLOURS)]


def fitted(size: Size, side: int) -> Size:
    """Scale a size so that its longer side is `side`."""
    scale = side / max(size)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def tiles_of(
    roles: FeatureRoles,
    transformed: Transformed | None,
    side: int,
    frames: int,
    numbered: tuple[int, bytes],
) -> list[Tile]:
    """One tile per picture of a record. Of many, `frames` evenly spread ones are taken."""
    number, payload = numbered
    image, record = roles.image, read_record(payload)
    assert image
    described, count = _described(number, record, roles), image.count(record)
    try:
        pictures = transformed.pictures(number, payload) if transformed else []
    except DataError as error:
        return [replace(described, problem=error.reason)]
    tiles = []
    for index in np.linspace(0, max(0, count - 1), min(frames, count or 1)).round().astype(int):
        tile = replace(described, index=int(index) if count > 1 else None)
        try:
            if pictures:
                size, picture = pictures[index].size, pictures[index]
            elif image.name in roles.masks:
                picture = coloured(mask.decode(image.data(record, index)))
                size = picture.size
            else:
                size, picture = _as_stored(image, record, int(index), side)
            tile = replace(tile, size=size, thumbnail=_thumbnail(picture, size, side))
        except (DataError, UsageError) as error:  # UsageError: a HEIC without its decoder
            tiles.append(replace(tile, problem=error.reason))
            continue
        # Each picture has the mask at its own position, and the last has any further ones too.
        own = slice(index, None if index == count - 1 else index + 1)
        try:
            tiles.append(_with_masks(tile, _masks(roles, transformed, numbered, record, own)))
        except DataError as error:
            tiles.append(replace(tile, problem=f"its mask: {error.reason}"))
    return tiles


def _masks(
    roles: FeatureRoles,
    transformed: Transformed | None,
    numbered: tuple[int, bytes],
    record: Record,
    own: slice,
) -> list[Ids]:
    """The masks to lay over a picture. After a transform, only those that follow it fit."""
    if transformed:
        return transformed.mask.arrays(*numbered)[own] if transformed.mask else []
    if not (roles.mask and roles.image) or roles.image.name in roles.masks:
        return []
    files = (
        value for value in record.get(roles.mask, ())[own] if isinstance(value, bytes) and value
    )
    return [mask.decode(data) for data in files]


def _with_masks(tile: Tile, masks: list[Ids]) -> Tile:
    if not (masks and tile.size and tile.thumbnail):
        return tile
    for each in masks:
        if (size := (each.shape[1], each.shape[0])) != tile.size:
            raise DataError(size_mismatch(size, tile.size))
    ids = tuple(np.unique(np.concatenate([np.unique(each) for each in masks])).tolist())
    return replace(tile, thumbnail=overlaid(tile.thumbnail, masks), mask_ids=ids)


def _described(number: int, record: Record, roles: FeatureRoles) -> Tile:
    def words(name: str | None) -> str:
        return shorten(listed(dict.fromkeys(texts_of(record, name)), 8), _LONGEST_TEXT)

    label, caption = words(roles.label), words(roles.caption)
    if roles.caption and roles.caption in roles.class_features:
        label, caption = class_title(label, caption) if label else caption, ""
    elif roles.label in roles.classes:
        labels = dict.fromkeys(texts_of(record, roles.label))
        titles = [class_title(each, roles.class_name(roles.label, each)) for each in labels]
        label = shorten(listed(titles, 8), _LONGEST_TEXT)
    tile = Tile(number, None, label, caption, words(roles.filename or roles.id), [])
    try:
        boxes = roles.boxes.read(record) if roles.boxes else []
    except ParseError as error:
        return replace(tile, problem=error.reason)
    box_labels = roles.boxes.label if roles.boxes else None
    boxes = [
        box._replace(name=shorten(roles.class_name(box_labels, box.label) or box.name, 60))
        for box in boxes
    ]
    if not all(-0.01 <= corner <= 1.01 for box in boxes for corner in box[:4]):
        tile = replace(tile, problem="a box lies outside the picture, whose edges are 0 and 1")
    return replace(tile, boxes=boxes)


def _as_stored(
    image: ImageFeature, record: Record, index: int, side: int
) -> tuple[Size, Image.Image]:
    is_file = image.storage == "encoded" and not image.holds_floats
    if is_file and image_format(data := image.data(record, index)):
        encoded = open_image(data)
        reduction = choose_reduction(max(encoded.size) / side, NO_MARGINS, encoded.most_reduction)
        return encoded.size, encoded.image(reduction)
    picture = image.picture(record, index)
    return picture.size, picture


def _thumbnail(picture: Image.Image, size: Size, side: int) -> Image.Image:
    """`size` is the whole picture's. A JPEG may have been decoded smaller."""
    picture = to_mode(picture, "RGBA" if picture.has_transparency_data else "RGB")
    if max(size) > side:
        picture = picture.resize(fitted(size, side), Image.Resampling.LANCZOS, reducing_gap=2)
    return _on_chequers(picture) if picture.mode == "RGBA" else picture


def _on_chequers(picture: Image.Image) -> Image.Image:
    rows, columns = np.indices(picture.size[::-1]) // max(1, max(picture.size) // 16)
    ground = Image.fromarray(np.where((rows + columns) % 2, 204, 255).astype(np.uint8))
    return Image.alpha_composite(ground.convert("RGBA"), picture).convert("RGB")


def scaled(thumbnail: Image.Image, side: int) -> Image.Image:
    """A copy whose longer side is `side`. Enlarging keeps the pixels square and sharp."""
    target = fitted(thumbnail.size, side)
    if (factor := math.ceil(side / max(thumbnail.size))) > 1:
        larger = (thumbnail.width * factor, thumbnail.height * factor)
        thumbnail = thumbnail.resize(larger, Image.Resampling.NEAREST)
    return thumbnail.resize(target, Image.Resampling.HAMMING)
