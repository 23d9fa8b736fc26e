"""The Object Detection API's label map: `item { id: 1 name: 'cat' }`."""

import re

from tfrtool.sources.class_forms.class_list import ID, ClassList, from_columns
from tfrtool.text import listed
from tfrtool.textio.textproto import Message, parse_blocks

ITEM = re.compile(r"^[^\S\n]*item\s*:?\s*\{", re.MULTILINE)
AVA_ITEM = re.compile(r"\A\s*label\s*\{\s+\w+\s*:")
_ID_FIELDS = ("id", "label", "label_id")  # the last two are Caffe SSD's and AVA's


def read(text: str, block: str) -> ClassList:
    items = list(parse_blocks(text, block))
    ids = list(map(_id, items))
    columns = [
        [_name(item, number, fields, text) for item, number in zip(items, ids, strict=True)]
        for fields in (("display_name", "name"), ("name", "display_name"))
    ]
    return from_columns(columns, ids)


def _id(item: Message) -> int:
    ids = next(filter(None, map(item.get, _ID_FIELDS)), [])
    if len(ids) > 1:
        raise ValueError(f"one item has several ids: {listed(map(str, ids))}")
    if not ids or not ID.fullmatch(str(ids[0])):
        raise ValueError("an item has no whole number as its id")
    return int(ids[0])


def _name(item: Message, number: int, fields: tuple[str, str], text: str) -> str:
    name = (item.get(fields[0]) or item.get(fields[1]) or [None])[-1]
    if not isinstance(name, str) or ("\ufffd" in name and "\ufffd" not in text):
        raise ValueError(f"the name of class {number} is not UTF-8 text in quotes")
    return name
