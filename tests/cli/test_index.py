from pathlib import Path

import tfrtool
from tests.support import framed


def test_index_reports_what_it_wrote(run):
    tfrtool.write_records("a", [b"x", b"y"])
    assert run("index", "a").err == "Read 2 records in 1 file. Wrote a.idx.\n"
    report = run("index", "a", "--format", "manifest", "--json").json
    assert report == {
        "format": "manifest",
        "records": 2,
        "files": [
            {"path": "a", "compression": "none", "records": 2, "bytes": Path("a").stat().st_size}
        ],
        "sidecars": ["manifest.json"],
    }


def test_a_pipe_needs_an_output(run):
    data = framed(bytes(14), bytes(20))
    assert "-o" in run("index", "-", stdin=data, code=2).err
    assert run("index", "-", "-o", "-", stdin=data).out == "0 30\n30 36\n"
