"""The result of translating a TFDV or TFDS schema, including what could not be translated."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

Entry: TypeAlias = dict[str, Any]  # one feature, as a schema file writes it


@dataclass
class Translation:
    features: list[tuple[str, Entry]] = field(default_factory=list)
    feature_lists: list[tuple[str, Entry]] = field(default_factory=list)
    not_applied: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)  # features that it names and we do not read

    def skip_rule(self, feature: str, rule: str) -> None:
        self.not_applied.append(f"feature {feature!r}: {rule}")

    def skip_feature(self, feature: str, why: str) -> None:
        self.ignored.append(feature)
        self.skip_rule(feature, f"left out, as {why}")
