"""Pictures that have captions and no class, whichever format they came in."""

import json
from collections.abc import Sequence

from tfrtool.conventions.annotation import Annotation
from tfrtool.errors import UsageError
from tfrtool.sources.images.label_source import LabelSource


def caption_note(captions: Sequence[str], split: str = "", source_id: str | None = None) -> str:
    return json.dumps([captions, split, source_id], ensure_ascii=False)


class CaptionNoteReader:
    def annotation(self, note: str) -> Annotation:
        captions, _, source_id = json.loads(note)
        extras = {} if source_id is None else {"image/source_id": source_id}
        return Annotation(extras=extras, captions=captions)

    def stratum(self, note: str) -> str | None:
        return None

    def split(self, note: str) -> str:
        return str(json.loads(note)[1])

    def saved_form(self) -> str:
        return "Captions()"


def refuse_class_flags(source: LabelSource) -> None:
    options = source.options
    has_classes = options.classes and not options.wants_masks
    has_labels = options.type not in (None, "text") or options.has_separator
    if has_classes or has_labels or options.wants_boxes or any(options.columns):
        hint = "Leave out the flags for classes, columns and boxes."
        raise UsageError(f"{source.path} holds captions only", hint=hint)
