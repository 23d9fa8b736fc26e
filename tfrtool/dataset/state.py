"""Saving and restoring a whole pipeline's position."""

import json
from collections.abc import Mapping
from typing import Any, Protocol

from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.step import Cursor, State, Step
from tfrtool.errors import StateError, TfrtoolError

FORMAT_VERSION = 1

_RESTART = "Use the same pipeline and files, or start without the state."


def save_pipeline(step: Step, context: IteratorContext, cursor: Cursor) -> State:
    """The state, with Steps in it. Describing a Step reads its files, so only `export` does."""
    seeds = [context.seeds_of(seeding) for seeding in step.seedings()]
    return {"pipeline": step, "seeds": seeds, "position": cursor.state()}


def open_pipeline(step: Step, context: IteratorContext, state: Mapping[str, Any]) -> Cursor:
    if state["pipeline"] != (described := step.describe()):
        raise StateError(
            "the state is from another pipeline, or its files have changed",
            details=[f"state: {state['pipeline']}", f"now:   {described}"],
            hint=_RESTART,
        )
    context.seeds.update(zip(step.seedings(), map(tuple, state["seeds"]), strict=True))
    return step.open(context, state["position"])


class Described(Protocol):
    """A part of a state, such as a Step, that is costly to put as text. Only `export` does that."""

    def describe(self) -> str: ...


def export(state: State, descriptions: dict[Described, str]) -> State:
    """The state as JSON values, with a text for each Described. `descriptions` caches those."""
    previous = dict(descriptions)
    descriptions.clear()

    def describe(part: Described) -> str:
        descriptions[part] = previous.get(part) or part.describe()
        return descriptions[part]

    exported: State = json.loads(json.dumps({"version": FORMAT_VERSION, **state}, default=describe))
    return exported


def restore(step: Step, context: IteratorContext, state: Any) -> Cursor:
    if not isinstance(state, Mapping) or not {"version", "pipeline", "position"} <= state.keys():
        raise StateError("this is not an iterator's state", hint="Pass what get_state() returned.")
    if state["version"] != FORMAT_VERSION:
        raise StateError(
            f"the state has format version {state['version']}, and this tfrtool reads "
            f"{FORMAT_VERSION}",
            hint="Upgrade tfrtool.",
        )
    try:
        return open_pipeline(step, context, state)
    except TfrtoolError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        reason = f"the state is damaged, or replaying it failed ({error!r})"
        raise StateError(reason, hint=_RESTART) from error


def shorter_input() -> StateError:
    """The error for a cursor whose input ends before it has reached its saved state."""
    return StateError("the input is shorter than when the state was saved")
