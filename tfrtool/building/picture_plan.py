"""Which columns of some tables are the picture and its label, and which id each class gets."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tfrtool.errors import DataError, Place, UsageError, check_choice, warn
from tfrtool.kernel.types import Kind
from tfrtool.sources.classes import Numbering, by_id, class_name, read_classes
from tfrtool.sources.images.options import LabelOptions
from tfrtool.sources.tables.settling import Survey, Surveyor
from tfrtool.text import listed

_BOX_COLUMN = re.compile(r"(^|[/_])(bbox|boxes|bboxes|keypoints)$")


@dataclass(frozen=True)
class PicturePlan:
    picture: str
    label: str | None = None
    is_caption: bool = False
    classes: Mapping[int, str] = field(default_factory=dict)
    # Where this is empty, a ClassLabel keeps its own ids, counted from `first_class`.
    ids: Mapping[str, int] = field(default_factory=dict)
    first_class: int = 0

    def ids_of(self, names: Sequence[str]) -> list[int]:
        if not all(map(class_name, names)):
            raise DataError("its label is blank")
        return [self.ids[class_name(name)] for name in names]


def plan_pictures(
    tables: Sequence[Survey], options: LabelOptions, surveyor: Surveyor, is_resized: bool
) -> PicturePlan:
    picture = _picture_column(tables, options.path_column)
    kinds = {name: kind for table in tables for name, kind in table.kinds.items()}
    if is_resized:
        others = [name for name in tables[0].picture_columns if name != picture]
        if unmoved := [*others, *filter(_BOX_COLUMN.search, kinds)]:
            warn(f"only {picture!r} is resized, and not {listed(map(repr, unmoved))}.")
    if (label := _label_column(tables, kinds, options)) is None:
        return PicturePlan(picture)
    name_lists = list(dict.fromkeys(tuple(each.class_names.get(label, ())) for each in tables))
    _check_label_type(label, kinds[label], any(name_lists), options.type)
    if options.type == "text":
        return PicturePlan(picture, label, is_caption=True)
    first = options.first_class
    numbering = read_classes(options.classes, first) if options.classes else Numbering(first)
    if any(name_lists):
        _check_all_have_names(tables, label)
        if len(name_lists) == 1 and not numbering.pinned:
            classes = dict(enumerate(name_lists[0], first))
            return PicturePlan(picture, label, classes=classes, first_class=first)
        if not numbering.pinned:
            warn(f"the tables list different classes for {label!r}, so all are numbered anew.")
        names = [name for each in name_lists for name in each]
    elif kinds[label] == Kind.BYTES:
        names = [text.decode(errors="backslashreplace") for text in surveyor.texts(tables, label)]
    else:
        return PicturePlan(picture, label, classes=numbering.names())
    ids = numbering.assign(filter(None, map(class_name, names)), tables[0].path)
    return PicturePlan(picture, label, classes=by_id(ids), ids=ids)


def _picture_column(tables: Sequence[Survey], named: str | None) -> str:
    found = tables[0].picture_columns
    if named is not None:
        check_choice("image column", named, found)
    elif len(found) > 1 and "image" not in found:
        raise UsageError(
            f"{tables[0].path} has several columns that may be images: {listed(map(repr, found))}",
            hint="Choose one with --path-column.",
        )
    picture = named or ("image" if "image" in found else found[0])
    for table in tables:
        if picture not in table.picture_columns:
            raise DataError(f"it has no image column {picture!r}", Place(table.path))
        if table.list_kinds:
            reason = f"{table.path} has feature lists, which an image's record cannot hold"
            raise UsageError(reason, hint="Leave out --size, --encode and --layout.")
    return picture


def _label_column(
    tables: Sequence[Survey], kinds: Mapping[str, Kind], options: LabelOptions
) -> str | None:
    if options.type == "none":
        return None
    if options.label_column is not None:
        check_choice("column", options.label_column, kinds)
        return options.label_column
    usual = ("caption", "text", "label") if options.type == "text" else ("label", "labels")
    found = [name for name in usual if name in kinds][:1]
    found = found or [name for name in tables[0].class_names if name in kinds]
    if len(found) > 1:
        reason = f"{tables[0].path} has several columns of classes: {listed(map(repr, found))}"
        raise UsageError(reason, hint="Choose one with --label-column.")
    if not found and (options.type or options.classes):
        reason = f"{tables[0].path} has no column {usual[0]!r}"
        raise UsageError(reason, hint="Name the labels with --label-column.")
    return found[0] if found else None


def _check_label_type(label: str, kind: Kind, has_names: bool, asked: str | None) -> None:
    fitting = {Kind.BYTES: ["name", "text"], Kind.FLOAT: ["float"]}.get(kind, ["int"])
    if asked and asked not in fitting + ["name", "text"] * has_names:
        raise UsageError(
            f"--label-type {asked} does not suit {label!r}, which holds {kind.label} values",
            hint="A column's own type decides, and --schema changes that.",
        )


def _check_all_have_names(tables: Sequence[Survey], label: str) -> None:
    named = next(table for table in tables if label in table.class_names)
    for table in tables:
        if label in table.kinds and label not in table.class_names:
            raise DataError(
                f"it has no class names, but {named.path} has",
                Place(table.path),
                feature=label,
                hint="Save the tables in the same way, or pass --label-type none to keep the ids.",
            )
