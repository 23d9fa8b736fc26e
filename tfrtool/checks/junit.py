"""JUnit XML, in which CI systems show what `validate` found."""

import re
from contextlib import suppress
from typing import NamedTuple

from tfrtool import storage
from tfrtool.errors import StorageError
from tfrtool.text import printable

_SUITE = "tfrtool validate"


class Case(NamedTuple):
    name: str
    heading: str
    details: list[str]
    fails: bool


def junit_xml(cases: list[Case]) -> bytes:
    from xml.etree import ElementTree

    totals = {"tests": str(len(cases)), "failures": str(sum(fails for *_, fails in cases))}
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, name=_SUITE)
    for name, heading, details, fails in cases:
        case = ElementTree.SubElement(suite, "testcase", classname="tfrtool", name=_xml(name))
        tag, keys = ("failure", {"message": _xml(heading)}) if fails else ("system-out", {})
        ElementTree.SubElement(case, tag, keys).text = "\n".join(map(_xml, [heading, *details]))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def is_own_junit(path: str) -> bool:
    """Whether this file is a report that `junit_xml` made, with no other suite merged into it."""
    start = rf'<\?xml [^>]*>\s*<testsuites [^>]*>\s*<testsuite [^>]*name="{_SUITE}">'
    with suppress(StorageError):  # it may be missing, or unreadable
        if storage.size_of(path) and re.match(start.encode(), storage.read_bytes(path, 300)):
            return storage.read_bytes(path).count(b"<testsuite ") == 1
    return False


def _xml(text: str) -> str:
    """Replace the characters that XML cannot hold even when escaped."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))
