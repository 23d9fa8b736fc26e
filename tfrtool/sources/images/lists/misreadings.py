"""Signs that what a list has beside its paths is no set of classes."""

import re
from collections import Counter

from tfrtool.errors import DataError, Place
from tfrtool.sources.images.labels import NEXT_LABEL, LabelNoteReader
from tfrtool.sources.images.lists.header import (
    CAPTION_HEADINGS,
    LABEL_HEADINGS,
    ListHead,
    bare_heading,
)
from tfrtool.textio.cells import NUMBER, first_amount

_MANY = 20  # among fewer pictures, each may well have its own class
_LONGEST_NAME = 6  # words
_RUN_LENGTH_HEADING = re.compile("encodedpixels|rle(?:mask)?|maskrle")
_NEARLY_ALL = 0.95
_LITTLE_WORDS = {"a", "an", "the", "is", "are", "in", "on", "at", "with", "of", "and", "to", "by"}
_FULL_STOP = re.compile(r"(?:\s\S{4,}|\s)[.!?]$|[\u3002\uff01\uff1f]$")  # not that of "Canis sp."
# As in `n01 10 5 30 25`, or `10,5,30,25,7 2,2,9,9,3`.
_PACKED_BOX = re.compile(rf"[^\W\d]\S*(?: {NUMBER.pattern}){{4,}}|(?:[0-9.]+,){{4}}[0-9]+ [0-9.]+,")


def refuse_if_no_classes(labels: Counter[str], head: ListHead, heading: str) -> None:
    """Refuse sentences and boxes. `labels` counts the lines that have each label."""

    def refusal(what: str, example: str, flag: str) -> DataError:
        reason = f"the labels look like {what}, such as {example.replace(NEXT_LABEL, ' ')[:80]!r}"
        hint = f"Pass {flag}, or --label-type name if they are classes."
        return DataError(reason, Place(head.path), hint=hint)

    sample = list(filter(None, labels))[:1000]
    if sample and bare_heading(heading) in ("caption", "captions"):
        raise refusal("captions", sample[0], "--label-type text")
    if sample and _RUN_LENGTH_HEADING.fullmatch(bare_heading(heading)):
        reason = f"column {heading!r} has run-length masks, which tfrtool does not decode"
        hint = "Save them as PNG files for --masks, or pass --label-type none to keep the text."
        raise DataError(reason, Place(head.path), hint=hint)
    if 2 * len(labels) <= labels.total():
        return
    boxes = [each for each in sample if _PACKED_BOX.match(each)]
    if 4 * len(boxes) > len(sample):
        raise refusal("boxes", boxes[0], "--layout detection")
    is_headed = bare_heading(heading) in CAPTION_HEADINGS
    sentences = [each for each in sample if (is_headed and " " in each) or _is_sentence(each)]
    if 2 * len(sentences) <= len(sample):
        return
    if is_headed or len(sample) >= _MANY or any(map(_is_no_name, sentences)):
        raise refusal("captions", sentences[0], "--label-type text")
    head.assumed.append("the labels are no captions (see --label-type text)")


def _is_no_name(sentence: str) -> bool:
    """Whether it is more than a long name, such as `End of no passing zone` or `Acme Corp.`."""
    words = sentence.replace(NEXT_LABEL, " ").casefold().split()
    is_ended = len(words) != 2 and bool(_FULL_STOP.search(sentence))
    return is_ended or len(words) > _LONGEST_NAME or words[0] in ("a", "an")


def _is_sentence(label: str) -> bool:
    words = label.replace(NEXT_LABEL, " ").casefold().split()
    has_little_word = len(words) >= 4 and not _LITTLE_WORDS.isdisjoint(words)
    return has_little_word or bool(_FULL_STOP.search(label))


def doubt_classes(
    labels: Counter[str], reader: LabelNoteReader, head: ListHead, heading: str
) -> None:
    """Object if nearly every picture has its own class, or if the classes are amounts."""
    if reader.type == "name" and (amount := first_amount(list(labels))):
        head.assumed.append(f"{amount!r} is a class name, and not a number")
    if len(labels) < max(_MANY, _NEARLY_ALL * labels.total()):
        return
    if reader.type == "int" and not reader.several and all(map(str.isdecimal, labels)):
        numbers = list(map(int, labels))
        if max(numbers) - min(numbers) < 2 * len(numbers):
            head.assumed.append("the labels are no serial numbers (see --label-type int)")
    elif reader.type == "name" and len(reader.ids) >= _NEARLY_ALL * len(labels):
        reason = f"nearly every picture has its own class, such as {next(iter(reader.ids))[:80]!r}"
        if head.options.label_column or bare_heading(heading) in LABEL_HEADINGS:
            head.assumed.append(f"{reason} (see --label-type)")
        else:
            hint = (
                "Name the labels in --label-column, or pass --label-type text for captions, "
                "none for no labels, or name if these are the classes."
            )
            raise DataError(reason, Place(head.path), hint=hint)
