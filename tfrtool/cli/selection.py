"""The flags that choose records and features. Their values are `Selection`'s keywords."""

from collections.abc import Mapping

import click

from tfrtool.cli import options
from tfrtool.cli.command import Decorator, combine, option
from tfrtool.errors import warn

GROUP = "Selection"

_REASONS = {"range": "outside --range", "where": "failing --where", "sample": "not in --sample"}


def _names_option(flag: str, text: str) -> Decorator:
    def join(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> str | None:
        return ",".join(values) if values else None

    return option(flag, group=GROUP, metavar="NAMES", multiple=True, callback=join, help=text)


def _last_condition(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> str | None:
    if len(given) > 1:
        warn("only the last --where counts. To apply all of them, join them with `and`.")
    return given[-1] if given else None


range_and_where = combine(
    option(
        "--range",
        group=GROUP,
        metavar="START:STOP:STEP",
        help="Records by number, as a Python slice: 0:10, -5:, ::2.",
    ),
    option(
        "--where",
        group=GROUP,
        metavar="CONDITION",
        multiple=True,
        callback=_last_condition,
        help="Records that match, such as 'label == 3 and width > 100'.",
    ),
)

# The command adds --seed itself, since it may have other uses for the seed.
record_flags = combine(
    range_and_where,
    option("--sample", group=GROUP, type=options.Count(), help="N records at random, in order."),
)

feature_flags = combine(
    _names_option("--keep", "Only these features, separated by commas. * matches any text."),
    _names_option("--drop", "All but these features."),
)

sample_seed = options.seed(
    "The seed for --sample, and for the schema's random transforms.", group=GROUP
)


def limit(text: str) -> Decorator:
    return option("--limit", group=GROUP, type=options.Count(), help=text)


def left_out(dropped: Mapping[str, int]) -> str:
    """Return a sentence for a summary, such as ` Left out 3 failing --where.`, or nothing."""
    parts = [f"{dropped[key]:,} {reason}" for key, reason in _REASONS.items() if dropped.get(key)]
    return f" Left out {', '.join(parts)}." if parts else ""
