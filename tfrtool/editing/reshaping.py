"""Which features a record is written with, and under which names: --keep, --drop and --rename."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from tfrtool.conventions.roles import find_class_names
from tfrtool.errors import ParseError, UsageError
from tfrtool.example.arrays import Array
from tfrtool.example.columns import Columns
from tfrtool.example.rewriting import rewrite
from tfrtool.kernel.types import Kind
from tfrtool.selection.batches import ExampleBatch, NameTest
from tfrtool.selection.selection import Selection

RenameArg: TypeAlias = str | Iterable[str] | Mapping[str, str]


def parse_renames(rename: RenameArg | None) -> dict[str, str]:
    if isinstance(rename, Mapping):
        pairs = list(rename.items())
    else:
        texts = [rename] if isinstance(rename, str) else rename or ()
        pairs = [part.partition("=")[::2] for text in texts for part in _split_renames(text)]
        pairs = [(old.strip(), new.strip()) for old, new in pairs]
    renames: dict[str, str] = {}
    for old, new in pairs:
        if not old or not new or ("=" in new and not isinstance(rename, Mapping)):
            raise UsageError(f"--rename cannot take '{old}={new}'", hint="Write OLD=NEW.")
        if renames.setdefault(old, new) != new:
            raise UsageError(f"--rename gives {old!r} two new names", hint="Keep one.")
    return renames


def _split_renames(text: str) -> list[str]:
    """`a=b,c=d` is two renames, and `a,b=c` is one."""
    return text.split(",") if text.count("=") > 1 else [text]


@dataclass
class Reshaper:
    selection: Selection  # for `keep` and `drop`
    keeps: NameTest  # the selection's test, or one that also knows a picture's new name
    renames: Mapping[str, str]
    relabelled: Sequence[str]
    stale_names: dict[str, str]  # gets each feature of names that is dropped, by its label feature

    def apply(self, batch: ExampleBatch) -> tuple[Sequence[bytes], Array]:
        """Return the payloads after keep, drop and rename, and a mask of those that changed."""
        if not (self.selection.edits or self.renames or self.relabelled):
            return batch.items, np.zeros(len(batch), bool)
        columns, edited = batch.kept_columns(self.keeps)
        self._drop_stale_names(columns, edited)
        parts = []
        for stored in (columns.features, columns.feature_lists):
            old_names = defaultdict(list)
            for name, column in stored.items():
                old_names[new_name := self.renames.get(name, name)].append(name)
                if new_name != name:
                    edited[column.rows] = edited[column.list_rows] = True
            for new_name, names in old_names.items():
                if len(names) > 1:
                    return self._apply_in_halves(batch, names, new_name)
            parts.append({new_name: stored[name] for new_name, (name,) in old_names.items()})
        renamed = columns._replace(features=parts[0], feature_lists=parts[1])
        return rewrite(batch.items, renamed, edited), edited

    def _drop_stale_names(self, columns: Columns, edited: Array) -> None:
        """Drop the class names of relabelled features, unless a flag says what becomes of them.

        They cannot follow, since a mapping does not say if it renumbers classes or corrects them.
        """
        kept = [name for name in self.relabelled if self.selection.keeps(name)]
        features, named = columns.features, self.selection.keep
        texts = [name for name in features if Kind.BYTES in features[name].stored_kinds]
        for label, text in find_class_names([*features, *kept], texts).items():
            if label in kept and text not in (*self.relabelled, *self.renames, *named):
                edited[features.pop(text).rows] = True
                self.stale_names[label] = text

    def _apply_in_halves(
        self, batch: ExampleBatch, old_names: list[str], new_name: str
    ) -> tuple[list[bytes], Array]:
        """Halve a batch in which two features get one name, which is fine if no record has both."""
        if len(batch) == 1:
            first, second = sorted(old_names)[:2]
            raise ParseError(
                f"--rename would give both {first!r} and {second!r} the name {new_name!r}",
                batch.place(0),
                hint="Rename or --drop the other as well.",
            )
        halves = np.array_split(np.arange(len(batch)), 2)
        (head, head_edited), (tail, tail_edited) = (self.apply(batch.take(h)) for h in halves)
        return [*head, *tail], np.concatenate([head_edited, tail_edited])
