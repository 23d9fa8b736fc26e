"""Captions in COCO's JSON. A picture's record holds all of its captions."""

from tfrtool.errors import warn
from tfrtool.sources.images.captioning.captions import (
    CaptionNoteReader,
    caption_note,
    refuse_class_flags,
)
from tfrtool.sources.images.collector import FirstFew
from tfrtool.sources.images.detection.coco_file import (
    as_coco,
    first_annotation,
    id_text,
    is_json,
    items_by_id,
    read_lists,
)
from tfrtool.sources.images.label_source import LabelSource
from tfrtool.sources.images.listing import LabelledImages
from tfrtool.text import counted

_WANTED = {"images": ("id", "file_name"), "annotations": ("id", "image_id", "caption")}


def matches(source: LabelSource) -> bool:
    annotation = first_annotation(source.text) if is_json(source) else {}
    return "caption" in annotation and "bbox" not in annotation


def read(source: LabelSource) -> LabelledImages:
    refuse_class_flags(source)
    collector = source.collector
    with as_coco(source.path):
        lists = read_lists(source.text, _WANTED)
        images = items_by_id(lists["images"], "image")
        paths = {key: str(each["file_name"]) for key, each in images.items()}
        captions: dict[str, list[str]] = {key: [] for key in paths}
        for annotation in lists["annotations"]:
            key, caption = id_text(annotation.get("image_id")), annotation.get("caption")
            if key in paths and type(caption) is str:
                captions[key].append(caption)
            else:
                fault = (
                    "it has no caption" if key in paths else f"its image_id {key} is not defined"
                )
                collector.refuse(0, f"annotation {annotation.get('id')}: {fault}", paths.get(key))
    collector.add_rows((paths[key], 0, caption_note(captions[key], source_id=key)) for key in paths)
    listing = collector.checked_listing(CaptionNoteReader())
    collector.report_oddities(listing)
    if (bare := FirstFew(paths[key] for key in paths if not captions[key])).count:
        warn(f"{source.path} has no caption for {counted(bare.count, 'image')}, all kept: {bare}.")
    return LabelledImages(listing, {}, collector.skipped)
