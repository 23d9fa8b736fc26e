"""The public surface as lines. To record additions: python -m tests.compatibility.surface"""

import dataclasses
import inspect
import json
import re
import shutil
import subprocess
import sys
import tempfile
from itertools import filterfalse
from pathlib import Path

import click
from google.protobuf.descriptor_pb2 import FileDescriptorSet

import tfrtool
from tfrtool.cli.main import COMMANDS
from tfrtool.cli.main import tfrtool as group

RECORDED = Path(__file__).with_name("surface.txt")
SAMPLES = Path(__file__).with_name("v1")

# Runs that between them show every key of each report. They go in order.
REPORTS = [
    "create images missing.txt made --on-error skip --size 8",
    "inspect made --pixels",
    "inspect made --count",
    "inspect made --code tfrtool",
    "inspect sequences.tfrecord",
    "parse made -o rows.csv",
    "slice made --range :2 -o head",
    "preview made -o sheet.png",
    "validate cut.tfrecord rows.tfrecord --schema n:bytes",
    "repair cut.tfrecord -o saved",
    "repack cut.tfrecord -o {split} --split a=0.5,b=0.5 --on-damage skip",
    "diff rows.tfrecord saved",
    "diff rows.tfrecord made",
    "diff rows.tfrecord saved --key n",
    "diff rows.tfrecord saved --overlap",
    "index made",
]
# The runs above already show the keys of a feature, which repeat here under other names.
PER_FEATURE = re.compile(r" \.(features|head\[\])\.")
FURTHER_REPORTS = [
    "inspect rows.tfrecord --where n>1",
    "slice rows.tfrecord --count",
    "diff made made --similar",
    "repack made -o smaller --size 4 --dedupe --similar",
    "repack rows.tfrecord -o fixed --set fixes.csv --key n",
    "create images labels.txt stable-{split} --size 8 --split a=0.5,b=0.5 --stable",
    "create images --masks masks --classes colours.csv segmented",
    "inspect segmented",
    "preview segmented -o masks.png",
    "inspect rows.tfrecord --proto example.desc",
]


def _parameters(name, function):
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        if not each.name.startswith("_") and each.name != "self":
            is_positional = each.kind is each.POSITIONAL_OR_KEYWORD
            yield f"{name}({each.name})" + (f" at {position}" if is_positional else "")
            if each.default is not each.empty:
                yield f"{name}({each.name}) is optional"


def _members(name, kind):
    names = {
        member for base in kind.__mro__ if "tfrtool" in base.__module__ for member in vars(base)
    }
    if dataclasses.is_dataclass(kind):
        names |= {each.name for each in dataclasses.fields(kind)}
    for member in sorted(each for each in names if not each.startswith("_")):
        yield f"{name}.{member}"
        if inspect.isroutine(method := getattr(kind, member, None)) and callable(method):
            yield from _parameters(f"{name}.{member}", method)


def python_names():
    for name in tfrtool.__all__:
        value = getattr(tfrtool, name)
        yield name
        if inspect.isclass(value) and issubclass(value, BaseException):
            yield from (f"{name} is a {base.__name__}" for base in value.__mro__[1:-1])
        elif inspect.isclass(value):
            yield from _parameters(name, value)
            if value.__base__ is not tfrtool.Dataset:
                yield from _members(name, value)
        elif callable(value):
            yield from _parameters(name, value)
            if dataclasses.is_dataclass(result := inspect.signature(value).return_annotation):
                yield from _members(f"{name}()", result)
    yield from _members("DataError", tfrtool.DataError)


def flags():
    for name in COMMANDS:
        for each in group.get_command(click.Context(group), name).params:
            if isinstance(each, click.Option):
                yield from (f"tfrtool {name} {flag}" for flag in (*each.opts, *each.secondary_opts))
                for choice in getattr(each.type, "choices", ()):
                    yield f"tfrtool {name} {each.opts[-1]} {choice}"


def _keys(path, value):
    if isinstance(value, list):
        for item in value:
            yield from _keys(f"{path}[]", item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from _keys(f"{path}.{key}", item)


def _write_further_inputs(folder):
    (folder / "fixes.csv").write_text("n,note\n1,checked\n")
    field = {"name": "features", "number": 1, "type": "TYPE_BYTES", "label": "LABEL_OPTIONAL"}
    file = {"name": "example.proto", "message_type": [{"name": "Example", "field": [field]}]}
    (folder / "example.desc").write_bytes(FileDescriptorSet(file=[file]).SerializeToString())


def _further_keys(folder):
    _write_further_inputs(folder)
    for name, *arguments in map(str.split, FURTHER_REPORTS):
        command = [sys.executable, "-m", "tfrtool", name, *arguments, "--json"]
        output = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE).stdout
        yield from _keys(f"tfrtool {name} --json ", json.loads(output))


def json_keys():
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(SAMPLES, folder, dirs_exist_ok=True)
        Path(folder, "cut.tfrecord").write_bytes((SAMPLES / "rows.tfrecord").read_bytes()[:-1])
        Path(folder, "missing.txt").write_text(
            (SAMPLES / "labels.txt").read_text() + "gone.png cat"
        )
        for report in REPORTS:
            command = [sys.executable, "-m", "tfrtool", *report.split(), "--json"]
            done = subprocess.run(command, cwd=folder, capture_output=True)
            assert done.stdout, done.stderr
            yield from _keys(f"tfrtool {report.split()[0]} --json ", json.loads(done.stdout))
        yield from filterfalse(PER_FEATURE.search, _further_keys(Path(folder)))


def current():
    return {*python_names(), *flags(), *json_keys()}


def recorded():
    return set(RECORDED.read_text("utf-8").splitlines())


if __name__ == "__main__":
    RECORDED.write_text("".join(f"{line}\n" for line in sorted(recorded() | current())), "utf-8")
