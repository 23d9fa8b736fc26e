import io
import sys
import warnings
from dataclasses import dataclass

import pytest

from tfrtool.errors import TfrtoolWarning
from tfrtool.example.decoding import decode_example
from tfrtool.sources.tables.opening import open_table
from tfrtool.sources.tables.table import Table


@dataclass
class Read:
    table: Table
    payloads: list[bytes]
    notices: list[str]

    @property
    def kinds(self):
        return {name: kind.label for name, kind in self.table.kinds.items()}

    @property
    def rows(self):
        return [
            {name: None if values is None else values.tolist() for name, values in row.items()}
            for row in map(decode_example, self.payloads)
        ]

    def column(self, name):
        return [row.get(name) for row in self.rows]

    def said(self, words):
        """Whether exactly one notice has these words."""
        return sum(words in notice for notice in self.notices) == 1


@pytest.fixture
def read(workdir, monkeypatch):
    """Read a table, after saving `content` under its name. The name `-` is standard input."""

    def read(name, content=None, **options):
        data = content.encode() if isinstance(content, str) else content
        if name == "-":
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        elif data is not None:
            (workdir / name).write_bytes(data)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("error")
            warnings.simplefilter("always", TfrtoolWarning)
            table = open_table(name, **options)
            payloads = [payload for batch in table.batches() for payload in batch]
        assert table.row_count in (None, len(payloads))
        return Read(table, payloads, [str(warning.message) for warning in caught])

    return read
