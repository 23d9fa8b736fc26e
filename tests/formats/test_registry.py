from importlib import import_module

import pytest

from tfrtool.formats.registry import FORMATS


@pytest.mark.parametrize("row", FORMATS.values(), ids=list(FORMATS))
def test_each_format_has_the_writers_that_its_row_promises(row):
    if row.extra:
        pytest.importorskip(row.extra[0])
    module = import_module(f"tfrtool.formats.{row.module}")
    assert hasattr(module, "write_parsed") == row.takes_schema
    assert hasattr(module, "write_stored") != row.needs_schema
    assert not (row.needs_schema and row.surveys == "never")
