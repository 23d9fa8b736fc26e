"""Reading a JSON document that was written from a protobuf, with errors that name the key."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from tfrtool.errors import DataError
from tfrtool.text import shorten


class Node(NamedTuple):
    """A value and the keys that lead to it. As in protobuf, null is the same as absent."""

    value: Any
    key: str = ""

    def error(self, wanted: str) -> DataError:
        subject = shorten(self.key, 200) or "the document"
        if self.value is None:
            return DataError(f"{subject} is missing")
        found = shorten(json.dumps(self.value, default=repr), 40)
        return DataError(f"{subject} must be {wanted}, not {found}")

    @property
    def exists(self) -> bool:
        return self.value is not None

    def get(self, name: str) -> "Node":
        """A member, by its name in camel case. Its name in snake case is found too."""
        members = self._checked(Mapping, "an object", {})
        snake = re.sub("[A-Z]", lambda match: f"_{match[0].lower()}", name)
        return self._child(name, members.get(name, members.get(snake)))

    def members(self) -> dict[str, "Node"]:
        members = self._checked(Mapping, "an object", {})
        return {name: self._child(name, value) for name, value in members.items()}

    def items(self) -> list["Node"]:
        values = self._checked(list, "a list", [])
        return [Node(value, f"{self.key}[{at}]") for at, value in enumerate(values)]

    def text(self, default: str | None = None) -> str:
        return str(self._checked(str, "text", default))

    def flag(self) -> bool:
        return bool(self._checked(bool, "true or false", False))

    def integer(self, default: int | None = None) -> int:
        """Protobuf writes 64-bit integers as text."""
        if not self.exists and default is not None:
            return default
        if not (match := re.fullmatch(r"(-?[0-9]{1,18})(\.0)?", str(self.value))):
            raise self.error("a whole number")
        return int(match[1])

    def _child(self, name: str, value: Any) -> "Node":
        return Node(value, f"{self.key}.{name}" if self.key else name)

    def _checked(self, kind: type, wanted: str, default: Any) -> Any:
        value = self.value if self.exists else default
        if not isinstance(value, kind):
            raise self.error(wanted)
        return value
