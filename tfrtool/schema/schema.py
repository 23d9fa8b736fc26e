"""Schema: which features to read, and as what."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from tfrtool import storage
from tfrtool.errors import MissingFileError, SchemaError, check_choice, warn
from tfrtool.schema.field import PICTURE_FORMS, Field
from tfrtool.schema.files import (
    SCHEMA_EXTENSIONS,
    format_schema,
    parse_schema_json,
    read_schema_file,
)
from tfrtool.schema.inline import parse_inline
from tfrtool.schema.tfds import is_tfds_features, translate_tfds
from tfrtool.schema.translation import Translation
from tfrtool.storage import PathArg
from tfrtool.text import counted, listed, suggestion

AUTO = "auto"  # asks for a schema to be inferred
_Entries: TypeAlias = Iterable[tuple[str, Any]]


@dataclass(frozen=True)
class Schema:
    """The features to parse. For a SequenceExample, `features` is its context."""

    features: Mapping[str, Field]
    feature_lists: Mapping[str, Field] = field(default_factory=dict)
    # Inferred from the first records. Parsing then refuses other features, rather than drop them.
    inferred: bool = field(default=False, compare=False)
    # For a TFDV or TFDS schema: the rules that have no effect here, and the features not read.
    not_applied: tuple[str, ...] = field(default=(), compare=False)
    ignored: tuple[str, ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        for name, each, _ in named_fields(self):
            if each.follows is not None:
                with _errors_prefixed(f"feature {name!r}"):
                    _check_follows(each, {**self.feature_lists, **self.features})

    def all_fields(self) -> list[Field]:
        return [*self.features.values(), *self.feature_lists.values()]

    def field_named(self, name: str) -> Field | None:
        """The feature of this name, or else the feature list."""
        return self.features.get(name) or self.feature_lists.get(name)

    @cached_property
    def is_random(self) -> bool:
        """Whether any transform has a random step."""
        return any(each.transform.draws for each in self.all_fields())

    @classmethod
    @storage.takes_options
    def load(
        cls, source: "SchemaArg", *, storage_options: storage.StorageOptions | None = None
    ) -> "Schema":
        """Read an inline string, a `.json` or `.toml` file, or a dict of the files' structure.

        TFDV's `schema.pbtxt` or `.pb` and TFDS's `features.json` are read too. `not_applied` then
        lists their rules that have no counterpart here.
        """
        if isinstance(source, Schema):
            return source
        if isinstance(source, Mapping):
            return cls._from_structure(source)
        text = os.fspath(source)
        if storage.exists(text):
            with _errors_prefixed(text):
                return cls._from_structure(read_schema_file(text))
        if text.lstrip().startswith("{"):
            with _errors_prefixed("the schema"):
                return cls._from_structure(parse_schema_json(text))
        if storage.has_extension(text, *SCHEMA_EXTENSIONS) or not isinstance(source, str):
            raise MissingFileError(f"{text}: no such schema file", hint="Check the path.")
        return cls._from_entries(parse_inline(text), ())

    @classmethod
    def _from_structure(cls, structure: Any) -> "Schema":
        if is_tfds_features(structure):
            structure = translate_tfds(structure)
        if isinstance(structure, Translation):
            schema = cls._from_entries(structure.features, structure.feature_lists)
            if skipped := tuple(structure.not_applied):
                rules = counted(len(skipped), "rule")
                warn(f"the schema has {rules} with no effect here: {listed(skipped, 1)}.")
            return replace(schema, not_applied=skipped, ignored=tuple(structure.ignored))
        keys = ("features", "context", "feature_lists")
        if not isinstance(structure, Mapping) or (
            len(structure) > 1 and structure.keys().isdisjoint(keys)
        ):
            raise SchemaError('a schema starts with {"features": {"NAME": {"type": ...}}}')
        for key, entries in structure.items():
            check_choice("key", key, keys, SchemaError)
            if not isinstance(entries, Mapping):
                raise SchemaError(f'"{key}" must map each name to its type and shape')
        features = [*structure.get("features", {}).items(), *structure.get("context", {}).items()]
        return cls._from_entries(features, structure.get("feature_lists", {}).items())

    @classmethod
    def _from_entries(cls, entries: _Entries, list_entries: _Entries) -> "Schema":
        features, lists = _read_fields(entries), _read_fields(list_entries)
        if not features and not lists:
            raise SchemaError("the schema has no features", hint="Name one, as in label:int64.")
        for name, each in lists.items():
            if each.default is not None or each.size_features:
                raise SchemaError(
                    f"feature list {name!r} can have neither a default nor a shape from features"
                )
        return cls(features, lists)

    def to_dict(self) -> dict[str, Any]:
        """The structure that `load` takes."""
        parts = {"features": self.features, "feature_lists": self.feature_lists}
        return {
            part: {name: each.to_dict() for name, each in entries.items()}
            for part, entries in parts.items()
            if entries
        }

    @storage.takes_options
    def save(
        self,
        path: PathArg,
        *,
        force: bool = False,
        storage_options: storage.StorageOptions | None = None,
    ) -> None:
        """Write a `.toml` file, or JSON under any other name."""
        from tfrtool.records.output import write_file  # only here, to keep start-up quick

        text = format_schema(self.to_dict(), toml=storage.has_extension(os.fspath(path), ".toml"))
        with write_file(path, force=force) as stream:
            stream.write(text.encode())


SchemaArg: TypeAlias = Schema | Mapping[str, Any] | PathArg


class NamedField(NamedTuple):
    name: str
    field: Field
    is_list: bool  # whether it is one of a SequenceExample's feature lists


def named_fields(schema: Schema) -> list[NamedField]:
    """The features, and then the feature lists. A name may occur in both."""
    features = [NamedField(name, each, False) for name, each in schema.features.items()]
    return features + [NamedField(name, each, True) for name, each in schema.feature_lists.items()]


def _read_fields(entries: _Entries) -> dict[str, Field]:
    found: dict[str, Field] = {}
    for name, entry in entries:
        with _errors_prefixed(f"feature {name!r}"):
            if name in found:
                raise SchemaError("it appears twice in the schema", hint="Remove one.")
            if isinstance(entry, str):  # the inline form, as in {"xy": "float[2]"}
                entry = dict(parse_inline(f"_:{entry}"))["_"]
            if not isinstance(entry, Mapping | Field):
                raise SchemaError(f'expected something like {{"type": "int64"}}, not {entry!r}')
            found[name] = entry if isinstance(entry, Field) else Field.from_dict(entry)
    return found


def _check_follows(mask: Field, fields: Mapping[str, Field]) -> None:
    name = str(mask.follows)
    if (picture := fields.get(name)) is None:
        hint = suggestion(name, fields) or "Add that picture to the schema."
        raise SchemaError(f"it follows {name!r}, which is not in the schema", hint=hint)
    if not picture.can_transform:
        raise SchemaError(f"it follows {name!r}, which needs {PICTURE_FORMS}")
    if mask.resized_to and mask.shape != (picture.shape or ())[:2]:
        hint = "Leave out the mask's shape: it gets the picture's."
        raise SchemaError(f"its shape is not that of {name!r}, which it follows", hint=hint)


@contextmanager
def _errors_prefixed(where: str) -> Iterator[None]:
    try:
        yield
    except SchemaError as error:
        raise SchemaError(f"{where}: {error.reason}", hint=error.hint) from None


def load_schema(schema: SchemaArg | None) -> Schema | None:
    """The schema that was given, or None when one is to be inferred."""
    return None if schema is None or schema == AUTO else Schema.load(schema)


def schema_file(schema: SchemaArg | None) -> list[str]:
    """The path that `schema` may be, if any, for an output to keep clear of."""
    return [os.fspath(schema)] if isinstance(schema, str | os.PathLike) else []
