"""The hidden file that says which build the unfinished shards belong to."""

import hashlib
import json
from contextlib import suppress
from typing import Any

import numpy as np
import PIL
from google import protobuf
from PIL import features
from zlib_ng import zlib_ng

from tfrtool import __version__, storage
from tfrtool.building.destination import Destination
from tfrtool.errors import StorageError, UsageError, warn
from tfrtool.images.resize import RESIZER_VERSION
from tfrtool.records.output import Output, write_file
from tfrtool.text import listed

FORMAT_VERSION = 1

_START_AFRESH = "Run without --resume to start again."


def cannot_resume(reason: str) -> UsageError:
    return UsageError(f"cannot resume: {reason}", hint=_START_AFRESH)


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:length]


def _library_versions() -> dict[str, Any]:
    return {
        "tfrtool": __version__,
        "numpy": np.__version__,
        "pillow": PIL.__version__,
        "libjpeg": features.version_codec("jpg"),
        "pic-scale": RESIZER_VERSION,
        "protobuf": protobuf.__version__,
        "zlib-ng": zlib_ng.ZLIBNG_VERSION,
    }


class Journal:
    def __init__(self, destination: Destination, inputs: str, flags: dict[str, Any]) -> None:
        """`inputs` is a digest of the source, and `flags` all else that decides the bytes."""
        self._destination = destination
        folder, name = storage.split(destination.beside("resume"))
        whose = _digest(f"{storage.split(destination.path)[1]} {destination.part}", 8)
        self.path = storage.join(folder, f".{name[-50:]}.{whose}.json")
        self._state: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "inputs": inputs,
            "flags": {name: str(value) for name, value in flags.items()},
            "libraries": _library_versions(),
        }
        # Builds that would differ in any way never share a hidden file.
        self._state["token"] = _digest(whose + json.dumps(self._state), 12)

    def token(self, split: str | None) -> str:
        return _token(self._state, split)

    def begin(self, splits: list[str | None]) -> bool:
        """Take over from an unfinished build, or clear it away. Returns whether one goes on."""
        earlier = self._read()
        if earlier is not None and self._destination.resume:
            self._check_same(earlier)
            return True
        if self._destination.resume:
            warn("there is no unfinished build of this output, so it starts from the beginning.")
        with suppress(KeyError, TypeError):
            for split in (earlier or {})["splits"]:
                self._leftovers(split, _token(earlier or {}, split)).discard()
        with write_file(self.path, force=True) as stream:
            stream.write(json.dumps({**self._state, "splits": splits}, indent=2).encode())
        return False

    def end(self) -> None:
        with suppress(StorageError):  # the error that led here matters more
            storage.remove(self.path)

    def _leftovers(self, split: str | None, token: str) -> Output:
        return Output(self._destination.split_path(split), force=True, token=token)

    def _read(self) -> dict[str, Any] | None:
        if not storage.exists(self.path):
            return None
        try:
            return dict(json.loads(storage.read_bytes(self.path)))
        except (ValueError, TypeError):
            return {}

    def _check_same(self, earlier: dict[str, Any]) -> None:
        if earlier.get("format_version") != FORMAT_VERSION:
            raise cannot_resume(f"{self.path} is damaged, or from another version of tfrtool")
        for part in ("libraries", "flags"):
            then, now = earlier.get(part, {}), self._state[part]
            changes = [
                f"{k} was {then.get(k)}, now {v}" for k, v in now.items() if then.get(k) != v
            ]
            if changes:
                raise cannot_resume(f"the {part} changed ({listed(changes, 3)})")
        if earlier.get("inputs") != self._state["inputs"]:
            raise cannot_resume("the labels, or which images there are, changed")


def _token(state: dict[str, Any], split: str | None) -> str:
    """Hidden names shorten the output's, which may cut off the split."""
    return f"{state['token']}{_digest(str(split), 4)}"
