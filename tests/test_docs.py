"""The manual's examples run, its links lead somewhere, and its flags are those of `--help`."""

import importlib.util
import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

import tfrtool
from tests.support import ROOT
from tfrtool.cli.main import COMMANDS
from tfrtool.cli.main import tfrtool as group

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
LINK = re.compile(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)")
EXAMPLE = re.compile(r'^```(sh|python)(?: title="needs (\w+)")?\n(.*?)^```', re.M | re.DOTALL)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def flags_in_tables(page):
    rows = re.findall(r"^\| ((?:`-.*?`(?:, )?)+) \|", page.read_text("utf-8"), re.MULTILINE)
    return {flag for row in rows for flag in re.findall(r"`(--?[a-z][a-z-]*)", row)}


@pytest.mark.parametrize("name", COMMANDS)
def test_page_lists_exactly_the_commands_flags(name):
    command = group.get_command(click.Context(group), name)
    options = [each for each in command.params if isinstance(each, click.Option)]
    flags = {flag for each in options for flag in (*each.opts, *each.secondary_opts)}
    shared = flags_in_tables(ROOT / "docs/commands.md")
    assert flags_in_tables(ROOT / f"docs/commands/{name}.md") - shared == flags - shared
    assert all(each.help for each in options)
    assert f"Examples:\n  tfrtool {name} " in inspect.cleandoc(command.help)


def test_list_of_commands_cuts_no_summary_short():
    text = group.get_help(click.Context(group, terminal_width=78))
    rows = text.partition("Commands:\n")[2].splitlines()
    assert len(rows) == len(COMMANDS)
    assert [row for row in rows if row.endswith("...")] == []


def test_every_public_name_is_in_the_manual_and_has_a_docstring():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    assert [name for name in tfrtool.__all__ if not re.search(rf"[`.]{name}\b", manual)] == []
    assert [name for name in tfrtool.__all__ if not getattr(tfrtool, name).__doc__] == []


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in LINK.findall(page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@each_page
@pytest.mark.skipif(not shutil.which("bash"), reason="the examples are for a POSIX shell")
def test_examples_run(page, workdir, sample_data, executable):
    examples = [
        (kind, code)
        for kind, needs, code in EXAMPLE.findall(page.read_text("utf-8"))
        if not needs or importlib.util.find_spec(needs)
    ]
    if not examples:
        pytest.skip("no examples to run")
    run_examples(examples, workdir, sample_data, executable)


def run_examples(examples, workdir, sample_data, executable):
    """Top to bottom, in one Python process that hands the shell's blocks to bash."""
    in_bash = "__import__('subprocess').run(['bash', '-ec', {!r}], check=True)"
    steps = [in_bash.format(code) if kind == "sh" else code for kind, code in examples]
    shutil.copytree(sample_data, workdir, dirs_exist_ok=True)
    tfrtool.create("images", "labels.txt", "out.tfrecords")
    env = {**os.environ, "PATH": f"{Path(executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run([sys.executable, "-c", "\n".join(steps)], env=env, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[-3000:]
