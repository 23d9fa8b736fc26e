"""Arguments that get their values when an iterator is initialised."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.step import State, Step, UnknownSpec
from tfrtool.dataset.structure import is_dataset, leaves, map_leaves
from tfrtool.errors import UsageError
from tfrtool.example.arrays import BYTES, DType, as_dtype
from tfrtool.text import listed, suggestion


@dataclass(frozen=True)
class Placeholder:
    name: str
    dtype: DType | None


def placeholder(name: str, dtype: Any = None) -> Any:
    """Stand for an argument of a dataset, to be given to `Iterator.initialize` under `name`.

    With a `dtype`, the value is converted to it.
    """
    if not isinstance(name, str):
        raise UsageError("a placeholder needs a name", hint='Write placeholder("count").')
    return Placeholder(name, None if dtype is None else as_dtype(dtype))


class Unbound(Step):
    """A call that makes a dataset, put off until its placeholders have values."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def open(self, context: IteratorContext, state: State | None) -> NoReturn:
        raise UsageError(
            f"the dataset has placeholders: {listed(placeholder_names(self))}",
            hint="Use make_initializable_iterator(), and give them values with initialize().",
        )

    def spec(self, probe: bool) -> Any:
        if probe:
            self.open(IteratorContext(), None)
        raise UnknownSpec


def _may_wait(member: Any) -> bool:
    """Whether a list's member can be or hold a placeholder. Nested lists are only data."""
    return type(member) is Placeholder or is_dataset(member)


def placeholder_names(arguments: Any) -> list[str]:
    """The placeholders among arguments, in structures, lists and datasets too."""

    def find(value: Any) -> Iterator[str]:
        for leaf in leaves(value):
            leaf = getattr(leaf, "_step", leaf)
            if isinstance(leaf, Placeholder):
                yield leaf.name
            elif isinstance(leaf, Unbound):
                yield from find((leaf.args, leaf.kwargs))
            elif isinstance(leaf, list):
                yield from find(tuple(filter(_may_wait, leaf)))

    return sorted(set(find(arguments)))


def bind(step: Step, values: Mapping[str, Any]) -> Step:
    """Give the placeholders their values, and make the calls that were waiting for them."""
    names = placeholder_names(step)
    for name in sorted(values.keys() - names):
        hint = suggestion(name, names) or f"It has {listed(names) or 'none'}."
        raise UsageError(f"the dataset has no placeholder {name!r}", hint=hint)
    for name in sorted(names - values.keys()):
        raise UsageError(f"the placeholder {name!r} has no value", hint=f"Pass {name}=...")

    def fill(leaf: Any) -> Any:
        if isinstance(leaf, list):
            return [fill(each) if _may_wait(each) else each for each in leaf]
        if isinstance(leaf, Placeholder):
            as_given = leaf.dtype is None or leaf.dtype == BYTES
            return values[leaf.name] if as_given else np.asarray(values[leaf.name], leaf.dtype)[()]
        call = getattr(leaf, "_step", leaf)
        if isinstance(call, Unbound):
            return call.function(*map_leaves(fill, call.args), **map_leaves(fill, call.kwargs))
        return leaf

    bound: Step = fill(step)._step if names else step
    return bound
