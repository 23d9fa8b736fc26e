"""What every command is made of: help with grouped flags, and the flags that all of them take."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

import click

from tfrtool.cli import console
from tfrtool.storage.options import add_options, parse_options

Decorator: TypeAlias = Callable[[Callable[..., Any]], Callable[..., Any]]


class Option(click.Option):
    """An option that help lists under the heading `group`."""

    def __init__(self, *args: Any, group: str = "Options", **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.group = group


option = partial(click.option, cls=Option)


def choice(name: str, choices: str, text: str, group: str) -> Decorator:
    """A flag that takes one of the words in `choices`."""
    kind = click.Choice(choices.split(), case_sensitive=False)
    return option(name, group=group, type=kind, help=text)


def combine(*decorators: Decorator) -> Decorator:
    """Several decorators as one, in the order that they would be stacked."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def general_options() -> Iterator[Option]:
    def remember(_: click.Context, parameter: click.Parameter, given: bool) -> None:
        if given:
            setattr(console.settings, str(parameter.name), True)

    for names, text in (
        (["-q", "--quiet"], "Leave out progress and summaries. Warnings and errors remain."),
        (["--debug"], "Show a traceback with an error."),
    ):
        yield Option(
            names, group="General", is_flag=True, expose_value=False, callback=remember, help=text
        )
    yield Option(
        ["--storage-option"],
        group="General",
        metavar="KEY=VALUE",
        multiple=True,
        expose_value=False,
        callback=lambda _, __, given: add_options(parse_options(given)),
        help="Pass this to fsspec for URLs, such as anon=true. May be repeated.",
    )


class Command(click.Command):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += general_options()

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                groups.setdefault(getattr(parameter, "group", "General"), []).append(record)
        groups["General"] = groups.pop("General")
        for heading, records in groups.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def command(function: Callable[..., Any]) -> Command:
    """Make a command of a function. Its docstring is the help: a summary, then examples."""
    return click.command(function.__name__, cls=Command)(function)
