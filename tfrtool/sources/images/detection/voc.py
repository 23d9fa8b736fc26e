"""Boxes in a folder of Pascal VOC XML files."""

import re
from typing import NoReturn

from tfrtool import storage
from tfrtool.errors import DataError, Place
from tfrtool.sources.images.detection import boxes
from tfrtool.sources.images.folder import is_clutter, name_as_text
from tfrtool.sources.images.label_source import LabelSource
from tfrtool.sources.images.listing import LabelledImages
from tfrtool.textio.text_file import TextFile

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]*encoding=["'](?!(?i:utf))([\w.-]+)""")


def matches(source: LabelSource) -> bool:
    return storage.is_folder(source.path)


def is_single_file(source: LabelSource) -> bool:
    return bool(re.match(r"\s*<(\?xml|annotation)", source.start))


def refuse_single_file(source: LabelSource) -> NoReturn:
    raise DataError("this is XML", Place(source.path), hint="For Pascal VOC, name its folder.")


def read(source: LabelSource) -> LabelledImages:
    source.refuse_list_flags()
    numbering = source.box_numbering()
    folder, collector = source.path, source.collector
    names = sorted(n for n in storage.walk(folder, is_clutter) if n.lower().endswith(".xml"))
    if not names:
        hint = "Name them, or a label list."
        raise DataError("holds no Pascal VOC XML files", Place(folder), hint=hint)
    # The <filename> in a file is often stale, so an image named like the file itself is preferred.
    stems = [name_as_text(name)[: -len(".xml")] for name in names]
    namesakes = source.folder.find(stems, source.folder.choose_rule(stems))
    images = []
    for name, namesake in zip(names, namesakes, strict=True):
        try:
            image = _read_file(storage.join(folder, name), source.options.encoding)
        except ValueError as error:
            collector.refuse(0, error.reason if isinstance(error, DataError) else str(error), name)
        else:
            found = namesake >= 0 and name_as_text(source.folder.names[namesake])
            image.path = found or image.path or name[: -len(".xml")]
            images.append(image)
    ids = numbering.assign(boxes.class_names(images), folder)
    return boxes.list_boxed_images(images, ids, collector)


def _read_file(path: str, encoding: str | None) -> boxes.BoxedImage:
    from xml.etree import ElementTree  # slow to import, and no other kind of labels needs it

    declared = _DECLARED_ENCODING.match(storage.read_bytes(path, 200))
    text = TextFile(path, encoding or (declared[1].decode() if declared else None)).read()
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise ValueError(f"not valid XML ({error})") from None
    if root.tag != "annotation":
        raise ValueError(f"not Pascal VOC: it holds <{root.tag}>, not <annotation>")
    sides = (root.findtext(f"size/{side}", "").strip() for side in ("width", "height"))
    size = boxes.declared_size(*sides)
    image = boxes.BoxedImage(root.findtext("filename", "").strip(), size=size)
    for item in root.iterfind("object"):
        image.add(
            [item.findtext(f"bndbox/{corner}", "").strip() for corner in _CORNERS],
            item.findtext("name", ""),
            difficult=int(item.findtext("difficult", "").strip().lower() in ("1", "true")),
            truncated=int(item.findtext("truncated", "").strip().lower() in ("1", "true")),
            view=item.findtext("pose", "").strip(),
        )
    return image
