"""The `tfrtool` command: finds the subcommand, and turns failures into messages and exit codes."""

import os
import sys
import warnings
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn, cast

import click

from tfrtool import __version__
from tfrtool.cli import console
from tfrtool.cli.command import general_options
from tfrtool.cli.habits import refuse_habit
from tfrtool.cli.signals import stop_on_signals
from tfrtool.errors import TfrtoolError, TfrtoolWarning, check_choice, is_closed_pipe

COMMANDS = (
    "create",
    "inspect",
    "parse",
    "slice",
    "iterate",
    "preview",
    "validate",
    "repair",
    "repack",
    "diff",
    "index",
)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if not ctx.resilient_parsing:
                refuse_habit(cmd_name)
                check_choice("command", cmd_name, COMMANDS)
            return None
        module = import_module(f"{__package__}.commands.{cmd_name}")
        return cast(click.Command, getattr(module, cmd_name))


def _show_version(ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        from tfrtool import kernel

        console.print_line(f"tfrtool {__version__} (kernel: {kernel.NAME}, crc: {kernel.CRC})")
        ctx.exit()


@click.group(
    "tfrtool",
    cls=_LazyGroup,
    params=list(general_options()),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_version,
    help="Show the version and the kernel in use.",
)
def tfrtool() -> None:
    """Build, read, check and reshape TFRecord datasets.

    \b
    Examples:
      tfrtool create images/ labels.txt out.tfrecords
      tfrtool inspect out.tfrecords
      tfrtool iterate out.tfrecords --shuffle 1000 --repeat 2 --batch 128
    """


def main() -> NoReturn:
    # NumPy's BLAS starts a thread for each core on import, and no command does linear algebra.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator keeps what it has freed, which breaks the bound on memory.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    console.prepare_streams()
    warnings.showwarning = _show_warning
    warnings.simplefilter("always", TfrtoolWarning)
    stop_on_signals()
    try:
        code = _run()
        sys.stdout.flush()
    except (Exception, KeyboardInterrupt, SystemExit) as error:
        code = _report(error)
    try:
        sys.stdout.flush()
    except OSError:  # stop Python from reporting the same failure as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(code)


def _run() -> int:
    if "_TFRTOOL_COMPLETE" in os.environ:
        tfrtool.main(prog_name="tfrtool")
    # Not through click's own main(), which would turn a closed pipe into exit code 1.
    try:
        with tfrtool.make_context("tfrtool", sys.argv[1:]) as context:
            tfrtool.invoke(context)
    except click.exceptions.Exit as stop:
        return stop.exit_code
    return 0


def _report(error: BaseException) -> Any:
    """Say what went wrong, and return the exit code."""
    if is_closed_pipe(error):
        return 141
    if isinstance(error, SystemExit):
        return error.code
    if isinstance(error, KeyboardInterrupt):
        return 130
    if isinstance(error, click.exceptions.NoArgsIsHelpError):
        error.show()
        return 2
    with suppress(OSError):
        sys.stdout.flush()  # the data that came before the error goes first
    if console.settings.debug:
        import traceback

        traceback.print_exception(error)
    lines, code = _describe(error)
    console.error(lines)
    return code


def _describe(error: BaseException) -> tuple[list[str], int]:
    if isinstance(error, TfrtoolError):
        return error.lines(), error.exit_code
    if isinstance(error, click.UsageError):
        command = error.ctx.command_path if error.ctx else "tfrtool"
        message = " ".join(error.format_message().split())
        end = "" if message.endswith((".", "?", ")")) else "."
        return [f"{message}{end} See `{command} --help`."], 2
    if isinstance(error, MemoryError):
        return ["out of memory. Try a smaller batch or buffer, or fewer --jobs."], 3
    if isinstance(error, OSError):
        return [f"{error.filename or 'the output'}: {error.strerror or error}."], 3
    bug = f"unexpected {type(error).__name__}: {error}"
    return [f"{bug}. This is a bug in tfrtool; --debug shows where."], 3


def _show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    if issubclass(category, TfrtoolWarning) or console.settings.debug:
        console.warning(str(message))
