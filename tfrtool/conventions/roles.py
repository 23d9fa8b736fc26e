"""Which features hold a dataset's labels, captions and file names, beside pictures and boxes."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from tfrtool.conventions.boxes import BOX_LABELS, BOX_TEXT, BoxFeatures, find_boxes
from tfrtool.conventions.features import Record, best_name
from tfrtool.conventions.image_feature import ImageFeature
from tfrtool.conventions.masks import find_masks
from tfrtool.conventions.pictures import find_images, images_of_schema
from tfrtool.schema.schema import Schema

# Records with a synset have the imagenet layout, in which the file name has no folders.
IMAGENET_NAME, IMAGENET_SYNSET = "image/filename", "image/class/synset"

# Patterns for a whole name, in any case, best first.
_LABELS = (
    "label|image/class/label",
    "labels|class|class_?(id|idx|index|label|num)|(image|img)[_/](class|label)|label_?id",
    "target|category|category_id|y|fine_label|species",
    r"(?!.*(object|bbox)).*[_/]label",
)
_CLASS_NAMES = ("image/class/text|(class|label)[_/]?(name|text|str)",)
_CAPTIONS = (
    *_CLASS_NAMES,
    "(.*[_/])?captions?(/text)?|text|description|title|(.*[_/])?instruction",
)
_FILE_NAMES = ("(image[_/])?file_?name", "(image|img)_(name|path)|path|(.*/)?file_?(path|name)")
_IDS = ("(image[_/])?(source_)?id|name",)


@dataclass(frozen=True)
class FeatureRoles:
    """Which features play which part. Each is None, or empty, where the records have none."""

    images: tuple[ImageFeature, ...] = ()  # the likeliest first
    label: str | None = None
    caption: str | None = None  # the label's name, or other text about the picture
    filename: str | None = None
    id: str | None = None
    boxes: BoxFeatures | None = None
    masks: tuple[str, ...] = ()  # the likeliest to have class ids first
    # Names that are kept beside the records: for a label feature, its classes from 0 up.
    classes: Mapping[str, Sequence[str]] = field(default_factory=dict, compare=False)
    unsigned: frozenset[str] = frozenset()  # int64 features that are declared to hold uint64

    def class_name(self, feature: str | None, label: object) -> str | None:
        names = self.classes.get(feature or "", ())
        text = str(label)
        return names[int(text)] if text.isdecimal() and int(text) < len(names) else None

    @property
    def image(self) -> ImageFeature | None:
        return self.images[0] if self.images else None

    @property
    def mask(self) -> str | None:
        return self.masks[0] if self.masks else None

    @property
    def class_features(self) -> tuple[str | None, str | None]:
        """The class feature and the class-name feature: the record's own, or else its boxes'."""
        name = best_name(_CLASS_NAMES, [self.caption or ""])
        label = self.label
        if not (label or name) and self.boxes:
            label, name = self.boxes.label, self.boxes.text
        return (label, name) if label else (name, None)


def find_roles(records: Sequence[Record], schema: Schema | None = None) -> FeatureRoles:
    """Find the roles from a few records. If `schema` declares pictures, those are used."""
    dtypes = {name: values.dtype.kind for record in records for name, values in record.items()}
    images = (images_of_schema(schema, records) if schema else []) or find_images(records)
    for image in images:
        dtypes.pop(image.name, None)
    texts = [name for name, dtype in dtypes.items() if dtype == "O"]
    boxes = (b for b in find_boxes(dtypes) if not b.is_packed or dtypes[b.corners[0]] == "f")
    return FeatureRoles(
        images=tuple(images),
        label=find_label(name for name, dtype in dtypes.items() if dtype != "f"),
        caption=best_name(_CAPTIONS, texts),
        filename=find_filename(texts),
        id=best_name(_IDS, dtypes),
        boxes=next(boxes, None),
        masks=find_masks(records, schema),
    )


def find_label(names: Iterable[str]) -> str | None:
    """The name that most likely is a record's class."""
    return best_name(_LABELS, names)


def find_class_names(names: Collection[str], text_names: Collection[str]) -> dict[str, str]:
    """Map the record's label feature, and its boxes', to the text feature that names the class."""
    pairs = (
        (find_label(names), best_name(_CLASS_NAMES, text_names)),
        (best_name(BOX_LABELS, names), best_name([BOX_TEXT], text_names)),
    )
    return {label: text for label, text in pairs if label and text}


def find_filename(text_names: Iterable[str]) -> str | None:
    """The bytes feature that most likely names the file that a record came from."""
    return best_name(_FILE_NAMES, text_names)
