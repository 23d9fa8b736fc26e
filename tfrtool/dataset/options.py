"""tf.data's Options, so that a ported pipeline can go on setting them."""

from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any


@dataclass(slots=True, kw_only=True)
class Options:
    """What `with_options` takes. Its attributes can be set as in tf.data, and have no effect."""

    autotune: Any = field(default_factory=SimpleNamespace)
    dataset_name: Any = None
    deterministic: Any = None
    experimental_deterministic: Any = None
    experimental_distribute: Any = field(default_factory=SimpleNamespace)
    experimental_external_state_policy: Any = None
    experimental_optimization: Any = field(default_factory=SimpleNamespace)
    experimental_service: Any = field(default_factory=SimpleNamespace)
    experimental_slack: Any = None
    experimental_symbolic_checkpoint: Any = None
    experimental_threading: Any = field(default_factory=SimpleNamespace)
    experimental_warm_start: Any = None
    framework_type: Any = None
    threading: Any = field(default_factory=SimpleNamespace)
