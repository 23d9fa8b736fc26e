"""Moving a record's boxes, areas, keypoints and masks as its picture moved."""

import re
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from tfrtool.conventions.boxes import (
    CORNERS,
    PACKED_CORNERS,
    BoxFeatures,
    find_boxes,
    is_named_as_position,
)
from tfrtool.conventions.features import Record
from tfrtool.conventions.masks import find_masks, is_named_as_mask
from tfrtool.errors import DataError, ParseError
from tfrtool.example.arrays import Array, object_array
from tfrtool.images import masks
from tfrtool.images.decode import open_image
from tfrtool.images.formats import image_format
from tfrtool.images.geometry import Placement, Size

_LARGEST_FRACTION = 1.5  # a box may pass the edge, but a larger number is in pixels
_KEYPOINTS = "image/object/keypoint/"
_ABOUT_A_MASK = re.compile(
    r"(format|name|path|file|id|label|text|type|count|num)s?$", re.IGNORECASE
)


@lru_cache(maxsize=1024)  # every record is asked about the same names
def is_named_as_annotation(name: str) -> bool:
    """Whether the feature may be drawn on the picture. Without one, nothing has to move."""
    return is_named_as_mask(name) or is_named_as_position(name)


class Annotations:
    """Make one for each record, and call `moved`.

    Whatever seems to be drawn on the picture either follows it or raises ParseError, unless
    `is_excused` says that the feature may stay as it is.
    """

    def __init__(
        self,
        record: Record,
        size: Size,
        placement: Placement,
        is_excused: Callable[[str], bool],
        notes: set[str],
    ) -> None:
        self._record, self._size, self._placement = record, size, placement
        self._is_excused, self._notes = is_excused, notes
        self._changes: dict[str, Array] = {}
        self._followed: set[str] = set()  # also those that needed no change

    def moved(self, max_pixels: int) -> dict[str, Array]:
        """Return the features that have new values."""
        groups = [each for each in find_boxes(self._record) if each.is_standard]
        for name in find_masks([self._record]):
            is_per_box = any(name.startswith(each.prefix) for each in groups)
            self._move_masks(name, 0 if is_per_box else masks.PADDING, max_pixels)
        self._move_keypoints()
        for boxes in groups:
            self._move_boxes(boxes)
        for name in self._record:
            if name not in self._followed:
                self._refuse_if_stale(name)
        return self._changes

    def _refuse(self, name: str, reason: str, hint: str = "") -> None:
        if not self._is_excused(name):
            hint += f" --drop {name} leaves it out, and --rename {name}={name} keeps it as it is."
            raise ParseError(
                f"it cannot follow the picture, since {reason}", feature=name, hint=hint
            )

    def _refuse_if_stale(self, name: str) -> None:
        values = self._record[name]
        if values.dtype == object:
            is_mask = is_named_as_mask(name) and not _ABOUT_A_MASK.search(name)
            if is_mask and any(image_format(each) or len(each) > 255 for each in values):
                self._refuse(name, "it is not a PNG of one channel")
        elif is_named_as_position(name):
            if not _are_fractions(values):
                self._refuse(name, "its positions are not fractions of the picture")
            elif not self._placement.is_scaling:
                hint = "It stays true with --fit stretch, shorter or shrink."
                self._refuse(name, "the order of its positions is not known", hint)
        elif is_named_as_mask(name) and len(values) % (self._size[0] * self._size[1]) == 0:
            self._refuse(name, "it is not a PNG of one channel")

    def _move_masks(self, name: str, padding: int, max_pixels: int) -> None:
        self._followed.add(name)
        moved = []
        for data in self._record[name]:
            try:
                image = open_image(data, max_pixels=max_pixels).image()
                if len(image.getbands()) > 1:
                    raise DataError("it is not a PNG of one channel")
                if image.size != self._size:
                    raise DataError(masks.size_mismatch(image.size, self._size))
            except DataError as error:
                self._refuse(name, error.reason)
                return
            ids = masks.placed(masks.stored_ids(image, data), self._placement, padding)
            moved.append(masks.encode_mask(ids, image.getpalette()))
        self._changes[name] = object_array(moved)
        if padding and self._placement.scaled != self._placement.canvas:
            self._notes.add(f"{name!r} was padded with {padding}, the id of pixels to ignore.")

    def _move_keypoints(self) -> None:
        """The Object Detection API's. One that is cut away becomes invisible, or else NaN."""
        names = [_KEYPOINTS + axis for axis in "xy"]
        if self._placement.is_scaling or not all(name in self._record for name in names):
            return
        x, y = (self._record[name] for name in names)
        if len(x) != len(y) or not all(map(_are_fractions, (x, y))):
            return
        points = [
            self._placement.move_point(each) for each in zip(x.tolist(), y.tolist(), strict=True)
        ]
        is_lost = np.array([each is None for each in points], bool)
        moved = np.array([each or (np.nan, np.nan) for each in points], np.float32).reshape(-1, 2)
        visibility = self._record.get(_KEYPOINTS + "visibility", np.zeros(0))
        if len(visibility) == len(x) and visibility.dtype != object:
            moved[is_lost | (visibility == 0)] = 0
            self._changes[_KEYPOINTS + "visibility"] = visible = visibility * ~is_lost
            counts = self._record.get(_KEYPOINTS + "num", ())
            if len(counts) and len(x) % len(counts) == 0:
                per_box = visible.reshape(len(counts), -1)
                self._changes[_KEYPOINTS + "num"] = np.count_nonzero(per_box, axis=1)
        self._changes.update(zip(names, moved.T, strict=True))
        self._followed.update(names)

    def _move_boxes(self, features: BoxFeatures) -> None:
        if not all(
            _are_fractions(self._record.get(name, np.zeros(0))) for name in features.corners
        ):
            return
        boxes = [box[:4] for box in features.read(self._record)]
        self._followed.update(features.corners)
        placement, (width, height) = self._placement, self._size
        # Fractions stay true under a plain scaling, even those of a box with no area.
        moved = boxes if placement.is_scaling else list(map(placement.move, boxes))
        areas = self._record.get(area_name := features.prefix + "area", np.zeros(0))
        if len(areas) == len(boxes) and areas.dtype != object:
            scaled = areas.astype(np.float64)
            for index, (old, new) in enumerate(zip(boxes, moved, strict=True)):
                drawn = (old[2] - old[0]) * width * (old[3] - old[1]) * height
                if new and drawn:
                    scaled[index] = placement.move_area(scaled[index], drawn, new)
            whole = areas.dtype.kind == "i"
            self._changes[area_name] = (np.rint(scaled) if whole else scaled).astype(areas.dtype)
        if placement.is_scaling:
            return
        edges = np.array([box or (0, 0, 0, 0) for box in moved], np.float32)
        if features.is_packed:
            order = [CORNERS.index(corner) for corner in PACKED_CORNERS]
            self._changes[features.corners[0]] = edges[:, order].ravel()
        else:
            self._changes.update(zip(features.corners, edges.T, strict=True))
        if None in moved:
            self._drop_boxes(features.prefix, np.array([box is not None for box in moved]))

    def _drop_boxes(self, prefix: str, stays: Array) -> None:
        """Take the boxes out of every list of their group. One may have several values per box."""
        self._notes.add("boxes with no area left inside the picture were dropped.")
        for name, values in {**self._record, **self._changes}.items():
            if name == prefix + "count":
                self._changes[name] = np.array([stays.sum()])
            elif name.startswith(prefix) and len(values) % len(stays) == 0:
                self._changes[name] = values.reshape(len(stays), -1)[stays].ravel()
            elif name.startswith(prefix):
                counts = f"{len(values)} values for {len(stays)} boxes"
                self._refuse(name, f"a box is cut away, and it has {counts}")


def _are_fractions(values: Array) -> bool:
    return values.dtype.kind == "f" and not (np.abs(values) > _LARGEST_FRACTION).any()
