"""Translating TensorFlow Data Validation's schema into one of ours.

Each rule is popped from the message as it is translated, and what is left is reported as not
applied. The `_apply_` functions fill in an entry, and yield the rules that they could not apply.
"""

import math
from collections.abc import Iterator
from typing import Any

from tfrtool.errors import SchemaError
from tfrtool.schema.translation import Entry, Translation
from tfrtool.textio.textproto import Message

_TYPES = {"BYTES": "bytes", "INT": "int64", "FLOAT": "float", 1: "bytes", 2: "int64", 3: "float"}
_UNREAD_TYPES = (None, "TYPE_UNKNOWN", "STRUCT", 0, 4)
_UNCHECKED_STAGES = ("PLANNED", "ALPHA", "DEPRECATED", "DISABLED", "DEBUG_ONLY")
_DOMAIN_TYPES = {"int_domain": "int64", "float_domain": "float", "string_domain": "bytes"}
_NOT_RULES = {"name", "annotation", "is_categorical", "is_embedding", "tensor_representation_group"}
_SEQUENCE = "##SEQUENCE##"  # the struct whose members are a SequenceExample's feature lists
_NUMBER = (int, float)


def translate_tfdv(schema: Message) -> Translation:
    result = Translation()
    if "feature" not in schema:
        what = "a label map, not" if "item" in schema else "not"
        raise SchemaError(f"this is {what} a TFDV schema", hint="That has feature { ... } blocks.")
    domains = {
        _pop(domain, "name", str): (kind, domain)
        for kind in _DOMAIN_TYPES
        for domain in _pop_all(schema, kind, dict)
    }
    for feature in _pop_all(schema, "feature", dict):
        if feature.get("name") == [_SEQUENCE]:
            for member in _pop_all(_pop(feature, "struct_domain", dict, {}), "feature", dict):
                _add_feature(member, domains, result, is_list=True)
        else:
            _add_feature(feature, domains, result, is_list=False)
    result.not_applied += _left_over(schema)
    return result


def _pop_all(message: Message, key: str, kind: Any) -> list[Any]:
    values = message.pop(key, [])
    for value in values:
        if not isinstance(value, kind):
            found = "a block" if type(value) is dict else repr(value)
            raise SchemaError(f"{key} cannot be {found}")
    return values


def _pop(message: Message, key: str, kind: Any, default: Any = None) -> Any:
    values = _pop_all(message, key, kind)
    return values[-1] if values else default


def _left_over(message: Message, prefix: str = "") -> Iterator[str]:
    return (prefix + key for key in message if key not in _NOT_RULES)


def _add_feature(
    feature: Message, domains: dict[str, Any], result: Translation, *, is_list: bool
) -> None:
    if (name := _pop(feature, "name", str)) is None:
        raise SchemaError("a feature has no name")
    stage = _pop(feature, "lifecycle_stage", str | int)
    if _pop(feature, "deprecated", int) or stage in _UNCHECKED_STAGES:
        result.ignored.append(name)
        return
    if (stated := _pop(feature, "type", str | int)) in _UNREAD_TYPES:
        result.skip_feature(name, f"its type is {stated or 'not given'}")
        return
    if stated not in _TYPES:
        hint = "Use BYTES, INT or FLOAT."
        raise SchemaError(f"feature {name!r}: unknown type {stated!r}", hint=hint)
    entry: Entry = {"type": _TYPES[stated], "shape": [None]}
    unapplied = [*_apply_presence(feature, entry)]
    if not is_list:  # a feature list's counts are of steps, not of values
        unapplied += _apply_counts(feature, entry)
    unapplied += _apply_domain(feature, entry, domains)
    for rule in (*unapplied, *_left_over(feature)):
        result.skip_rule(name, rule)
    (result.feature_lists if is_list else result.features).append((name, entry))


def _apply_presence(feature: Message, entry: Entry) -> Iterator[str]:
    presence = _pop(feature, "presence", dict, {})
    fraction, count = _pop(presence, "min_fraction", _NUMBER), _pop(presence, "min_count", int)
    # A feature that only some environments have, such as a label, cannot be required of all.
    if feature.keys() & {"in_environment", "not_in_environment"}:
        entry["required"] = False
        yield "presence"
        return
    entry["required"] = fraction == 1
    entry["min_fraction"] = fraction if fraction and fraction != 1 else None
    entry["min_count"] = count or None
    yield from _left_over(presence, "presence.")


def _apply_counts(feature: Message, entry: Entry) -> Iterator[str]:
    counts = _pop(feature, "value_count", dict, {})
    entry["min_len"], entry["max_len"] = _pop(counts, "min", int), _pop(counts, "max", int)
    yield from _left_over(counts, "value_count.")
    if (shape := _pop(feature, "shape", dict)) is None:
        return
    sizes = [_pop(dim, "size", int, 0) for dim in _pop_all(shape, "dim", dict)]
    if min(sizes, default=1) < 1:
        yield "shape"
    elif entry["required"]:
        entry["shape"] = sizes
    else:
        entry["min_len"] = entry["max_len"] = math.prod(sizes)


def _apply_domain(feature: Message, entry: Entry, domains: dict[str, Any]) -> Iterator[str]:
    if (name := _pop(feature, "domain", str)) is not None:
        if name not in domains:
            raise SchemaError(f"the domain {name!r} is not defined")
        kind, domain = domains[name][0], dict(domains[name][1])
    elif kind := next((kind for kind in _DOMAIN_TYPES if kind in feature), None):
        domain = _pop(feature, kind, dict)
    else:
        return
    if _DOMAIN_TYPES[kind] != entry["type"]:
        yield f"{kind} on a feature of type {entry['type']}"
        return
    if kind == "string_domain":
        entry["values"] = _pop_all(domain, "value", str) or None
        constraints = _pop(feature, "distribution_constraints", dict, {})
        if (mass := _pop(constraints, "min_domain_mass", _NUMBER, 1)) != 1:
            entry["values_fraction"] = mass
        yield from _left_over(constraints, "distribution_constraints.")
    else:
        entry["min"], entry["max"] = _pop(domain, "min", _NUMBER), _pop(domain, "max", _NUMBER)
        entry["allow_nan"] = not _pop(domain, "disallow_nan", int)
        entry["allow_inf"] = not _pop(domain, "disallow_inf", int)
    yield from _left_over(domain, f"{kind}.")
