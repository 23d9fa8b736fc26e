"""The rows of a label file: a class number, then a box, a polygon or a pose, in fractions."""

import math
import re
from collections import Counter

from tfrtool import storage
from tfrtool.errors import DataError, Place, warn
from tfrtool.images.geometry import Box
from tfrtool.sources.images.detection.boxes import BoxedImage, read_number
from tfrtool.sources.images.detection.yolo.class_names import ClassNames
from tfrtool.text import counted
from tfrtool.textio.encoding_guess import evident_encoding

START = re.compile(r"\s*[0-9]+(\.0*)?([ \t]+-?\.?[0-9][-+.,0-9eE]*){4}")  # of a label file

_FORM = "A row is a class number, then a box's centre x and y, width and height, from 0 to 1."
_POSE_HINT = f"{_FORM} Rows with keypoints need kpt_shape in a YAML file, which may be --classes."
_FURTHEST = 1.5  # a larger coordinate is in pixels, and not a box that passes the edge
_ROUNDING = 1e-4  # an edge this little outside the picture comes from rounded numbers

_POLYGON = "the bounding box was stored for {} of a polygon or a turned box"
_POSE = "the box was stored without the keypoints for {}"
_SCORE = "the last number, such as a confidence or a track's id, was left out of {}"
_REPEAT = "a box is repeated in {}, and all were kept"


def read_text(path: str) -> str:
    """A small file's text, for one request. A byte that is not text will be no number either."""
    data = storage.read_bytes(path)
    return data.decode(evident_encoding(data[:1024]) or "utf-8", "replace").strip("\ufeff\x1a")


class RowReader:
    def __init__(self, names: ClassNames, keypoint_values: int) -> None:
        self._names, self._keypoint_values = names, keypoint_values
        self._changes: Counter[str] = Counter()
        self._polygon_sizes: set[int] = set()

    def add_boxes(self, image: BoxedImage, text: str, path: str) -> None:
        for number, line in enumerate(text.splitlines(), 1):
            if not (cells := line.split()):
                continue
            try:
                image.boxes.append((self._box(cells[1:]), self._names.name(cells[0]), {}))
            except DataError as error:
                raise DataError(error.reason, Place(path, line=number), hint=error.hint) from None
            except ValueError as error:
                raise DataError(str(error), Place(path, line=number), hint=_FORM) from None
        self._changes[_REPEAT] += len(image.boxes) - len({each[:2] for each in image.boxes})

    def warn_of_changes(self, origin: str) -> None:
        for change, count in self._changes.items():
            if count:
                warn(f"{origin}: {change.format(counted(count, 'row'))}.")
        # Outlines differ in length, and poses do not. A turned box always has 8 values.
        if len(self._polygon_sizes) == 1 and (size := min(self._polygon_sizes)) > 8:
            warn(
                f"{origin}: every polygon has {size // 2} points. If the rows are poses, their "
                f"boxes are wrong: put `kpt_shape: [{size // 2 - 2}, 2]` in the YAML file."
            )

    def _box(self, cells: list[str]) -> Box:
        more = len(cells) - 4
        is_pose = self._keypoint_values > 0 and more >= self._keypoint_values
        if is_pose:
            more -= self._keypoint_values
        if more in (0, 1):
            x, y, width, height = _fractions(cells[:4], _FORM)
            if width < 0 or height < 0:
                raise ValueError("the box's width or height is below 0")
            self._changes[_POSE] += is_pose
            self._changes[_SCORE] += more
            dx, dy = width / 2, height / 2
            return _tidy(x - dx), _tidy(y - dy), _tidy(x + dx), _tidy(y + dy)
        found = f"it has {counted(len(cells) + 1, 'value')}"
        if self._keypoint_values:
            raise ValueError(f"{found}, and kpt_shape asks for {5 + self._keypoint_values}")
        if more < 0 or more % 2:
            hint = _FORM if more < 0 else _POSE_HINT
            raise DataError(f"{found}, which is neither a box nor a polygon", hint=hint)
        points = _fractions(cells, _POSE_HINT)
        self._changes[_POLYGON] += 1
        self._polygon_sizes.add(len(cells))
        xs, ys = points[::2], points[1::2]
        return _tidy(min(xs)), _tidy(min(ys)), _tidy(max(xs)), _tidy(max(ys))


def _fractions(cells: list[str], hint: str) -> list[float]:
    try:
        numbers = list(map(float, cells))  # far quicker than read_number, for long polygons
    except ValueError:
        numbers = [math.nan]
    if not math.isfinite(sum(numbers)):
        numbers = list(map(read_number, cells))
    if abs(furthest := max(numbers, key=abs)) > _FURTHEST:
        raise DataError(f"{furthest:g} is not a fraction of the picture", hint=hint)
    return numbers


def _tidy(edge: float) -> float:
    """Undo rounding at the picture's edge, and drop the digits that arithmetic made up."""
    if -_ROUNDING < edge <= 0:
        return 0.0
    return 1.0 if 1 < edge < 1 + _ROUNDING else round(edge, 12)
