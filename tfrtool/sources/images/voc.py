"""Boxes in a folder of Pascal VOC XML files."""

import re
from xml.etree import ElementTree

from tfrtool import storage
from tfrtool.errors import DataError, Place
from tfrtool.sources.classes import Numbering
from tfrtool.sources.images.boxes import BoxedImage, box_source, class_names, declared_size
from tfrtool.sources.images.collector import Collector
from tfrtool.sources.images.folder import is_clutter, readable
from tfrtool.sources.images.listing import LabelledImages
from tfrtool.textio.text_file import TextFile

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]*encoding=["'](?!(?i:utf))([\w.-]+)""")


def read_voc(
    folder: str, collector: Collector, numbering: Numbering, encoding: str | None
) -> LabelledImages:
    names = sorted(n for n in storage.walk(folder, is_clutter) if n.lower().endswith(".xml"))
    if not names:
        raise DataError(
            "holds no Pascal VOC XML files", Place(folder), hint="Name them, or a label list."
        )
    # The name inside a file is often stale or copied from another, so its own name goes first.
    stems = [readable(name)[: -len(".xml")] for name in names]
    namesakes = collector.folder.find(stems, collector.folder.choose_rule(stems[:200]))
    images = []
    for name, namesake in zip(names, namesakes, strict=True):
        try:
            image = _read_file(storage.join(folder, name), encoding)
        except ElementTree.ParseError as error:
            collector.refuse(0, f"not valid XML ({error})", name)
        except ValueError as error:
            collector.refuse(0, error.reason if isinstance(error, DataError) else str(error), name)
        else:
            found = namesake >= 0 and readable(collector.folder.names[namesake])
            image.path = found or image.path or name[: -len(".xml")]
            images.append(image)
    return box_source(images, numbering.assign(class_names(images), folder), collector)


def _read_file(path: str, encoding: str | None) -> BoxedImage:
    declared = _DECLARED_ENCODING.match(storage.read_bytes(path, 200))
    text = TextFile(path, encoding or (declared[1].decode() if declared else None)).read()
    root = ElementTree.fromstring(text.lstrip())
    if root.tag != "annotation":
        raise ValueError(f"not Pascal VOC: it holds <{root.tag}>, not <annotation>")
    size = declared_size(*(_text(root, f"size/{side}") for side in ("width", "height")))
    image = BoxedImage(_text(root, "filename"), size=size)
    for item in root.iterfind("object"):
        image.add(
            [_text(item, f"bndbox/{corner}") for corner in _CORNERS],
            _text(item, "name"),
            difficult=int(_text(item, "difficult").lower() in ("1", "true")),
            truncated=int(_text(item, "truncated").lower() in ("1", "true")),
            view=_text(item, "pose"),
        )
    return image


def _text(element: ElementTree.Element, path: str) -> str:
    return element.findtext(path, "").strip()
