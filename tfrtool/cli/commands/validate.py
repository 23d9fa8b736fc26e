from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from tfrtool.cli import console, options, outcome
from tfrtool.cli.cluster import on_cluster
from tfrtool.cli.command import command, option
from tfrtool.text import counted, listed, printable

if TYPE_CHECKING:
    from tfrtool.checks.report import Problem, Validation

_MOST_NAMES = 50


@command
@options.files
@options.schema(
    "Apply a schema: inline, a JSON or TOML file, TFDV's .pbtxt or .pb, or features.json.",
    group="Checks",
)
@option("--images", group="Checks", is_flag=True, help="Decode every image.")
@option("--records", group="Checks", type=options.Count(), help="Expect this many records.")
@option(
    "--manifest",
    group="Checks",
    metavar="FILE",
    help="Compare with what `tfrtool index --format manifest` wrote.",
)
@option("--strict", group="Checks", is_flag=True, help="Fail on warnings too.")
@options.as_json
@options.for_output(
    "--junit", metavar="FILE", help="Also write the report as JUnit XML, over any earlier one."
)
@options.force
@options.for_output(
    "--max-places",
    type=options.Count(1),
    default=5,
    show_default=True,
    help="Places to list for each problem.",
)
@options.proto
@options.from_split
@options.max_record_size
@options.max_pixels(group="Reading")
@options.jobs
@on_cluster
def validate(files: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Check a dataset, and report every problem.

    Checksums, shard sets, kinds, raw pixel sizes and boxes are always checked. The exit code is 1
    when there is an error.

    \b
    Examples:
      tfrtool validate train@16.tfrecord
      tfrtool validate data/ --schema schema.json --images --strict
      tfrtool validate data/ --manifest manifest.json --junit report.xml
    """
    from tfrtool.tasks.validate import validate as check

    outcome.refuse_json_with("--junit", flags["junit"], as_json)
    with console.progress() as progress:
        result = check(files, progress=progress, **flags)
    if as_json:
        console.print_json(result.to_dict())
    elif flags["junit"] != "-":
        _print_report(result, flags["max_places"])
    click.get_current_context().exit(0 if result.ok else 1)


def _print_report(result: "Validation", max_places: int) -> None:
    for severity, heading, details in _blocks(result.problems, max_places):
        colour = "red" if severity == "error" else "yellow"
        label = (f"{severity}: ", {"fg": colour, "bold": True})
        console.print_spans([label, (heading, {"bold": True})])
        _print_indented(details)
    if result.not_applied:
        console.print_line("Rules of the schema that were not applied:", bold=True)
        _print_indented(result.not_applied)
    if not (result.ok and console.settings.quiet):
        console.print_line(result.summary(), fg="green" if result.ok else "red")


def _blocks(problems: "list[Problem]", max_places: int) -> Iterator[tuple[str, str, list[str]]]:
    """Yield each block's severity, heading and lines. Features outside the schema share one."""
    unexpected = [each for each in problems if each.kind == "unexpected"]
    for problem in problems:
        if problem.kind != "unexpected" or len(unexpected) == 1:
            yield problem.severity, problem.heading(), problem.details()
        elif problem is unexpected[0]:
            heading = f"{len(unexpected):,} features not in the schema"
            yield problem.severity, heading, list(_unexpected_lines(unexpected, max_places))


def _unexpected_lines(problems: "list[Problem]", max_places: int) -> Iterator[str]:
    for each in problems[:max_places]:
        yield f"{each.feature!r} ({counted(each.count, 'record')}), {each.details()[0]}"
    if rest := problems[max_places:]:
        yield f"also {listed((repr(each.feature) for each in rest), _MOST_NAMES)}"


def _print_indented(lines: list[str]) -> None:
    """Wrap at spaces on a terminal, which would otherwise split words. Don't wrap in a pipe."""
    import textwrap

    width = console.window_size()[0] - 2
    wrapper = textwrap.TextWrapper(
        width, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )
    for line in lines:
        for part in wrapper.wrap(printable(line)) if console.is_terminal() else [line]:
            console.print_line(f"  {part}")
    console.print_line()
