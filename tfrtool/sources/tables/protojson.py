"""Protobuf's JSON mapping of an Example or SequenceExample, as tagged values."""

from typing import Any

from tfrtool.kernel.types import Kind
from tfrtool.sources.tables.json_cells import Tagged, from_base64
from tfrtool.sources.tables.table import BadCell
from tfrtool.text import shown

_LISTS = {f"{kind.label}{ending}": kind for kind in Kind if kind for ending in ("List", "_list")}
_PARTS = {
    "features": ("feature",),
    "context": ("feature",),
    "featureLists": ("featureList", "feature_list"),
    "feature_lists": ("featureList", "feature_list"),
}


def is_proto_json(row: dict[str, Any]) -> bool:
    """Whether the row is shaped like protobuf's JSON, where every feature is an object."""
    if len(row) > 2 or not row or not row.keys() <= _PARTS.keys():
        return False
    for key, part in row.items():
        if type(part) is not dict or len(part) > 1 or not part.keys() <= {*_PARTS[key]}:
            return False
        members: Any = next(iter(part.values()), {})
        if type(members) is not dict or not set(map(type, members.values())) <= {dict}:
            return False
    return True


def from_proto_json(row: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any] | None]:
    """The features, and the feature lists of a SequenceExample. Raises BadCell."""
    parts: dict[str, Any] = {key: next(iter(part.values()), {}) for key, part in row.items()}
    given = parts.get("features") or parts.get("context") or {}
    features = {name: _feature(name, feature) for name, feature in given.items()}
    lists = parts.get("featureLists", parts.get("feature_lists"))
    if lists is None:
        return features, None
    return features, {
        name: [_feature(name, step) for step in _repeated(name, steps, "feature")]
        for name, steps in lists.items()
    }


def _feature(name: str, feature: Any) -> Tagged | None:
    if feature == {}:
        return None
    if type(feature) is not dict or len(feature) > 1 or not feature.keys() <= _LISTS.keys():
        raise _wrong_shape(name, feature, "one of bytesList, floatList and int64List")
    [(key, message)] = feature.items()
    kind, values = _LISTS[key], _repeated(name, message, "value")
    if not set(map(type, values)) <= ({str} if kind == Kind.BYTES else {str, int, float}):
        raise _wrong_shape(name, values, f"{kind.label} values")
    return Tagged(kind, [from_base64(v, 0) for v in values] if kind == Kind.BYTES else values)


def _repeated(name: str, message: Any, key: str) -> list[Any]:
    if type(message) is dict and message.keys() <= {key}:
        values = message.get(key, [])
        if type(values) is list:
            return values
    raise _wrong_shape(name, message, f'{{"{key}": [...]}}')


def _wrong_shape(name: str, found: Any, wanted: str) -> BadCell:
    return BadCell(0, f"feature {name!r}: in proto-json, expected {wanted}, not {shown(found)}")
