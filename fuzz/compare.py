"""Check that the C kernel and its twin agree on a corpus: python -m fuzz.compare FOLDER."""

import sys
from array import array
from pathlib import Path

import numpy as np
import simplejpeg

from fuzz.seeds import CELLS, FRAMES, GATHER, JPEG, PARSE_ALL, PARSE_ONE, RESAMPLE
from tfrtool.images import jpeg, jpeg_segments
from tfrtool.images.geometry import reduced_size
from tfrtool.images.views import View
from tfrtool.kernel import _native, twin
from tfrtool.kernel.types import Axis, Kind, OutputColumn, RawColumn


def take(data):
    """The first piece and the rest, as kernel_fuzzer.c cuts them."""
    end = 2 + int.from_bytes(data[:2], "little")
    return data[2:end], data[end:]


def comparable(raw):
    """Without the bits of each NaN, which Python's floats do not keep."""
    column = RawColumn._make(part if isinstance(part, int) else bytes(part) for part in raw)
    return column._replace(floats=repr(array("f", column.floats)))


def frames_outcome(kernel, data):
    bounds, stop = kernel.scan(data, 0, 2**31)
    return bytes(bounds), stop, kernel.find_header(data, min(1, len(data))), kernel.frame([data])


def parse_outcome(kernel, data, names):
    payloads = []
    while data:
        payload, data = take(data)
        payloads.append(payload)
    verdicts, *tables = kernel.parse(payloads, names, names)
    return verdicts, [{name: comparable(raw) for name, raw in table.items()} for table in tables]


def encode_outcome(kernel, data):
    columns = []
    while data and len(columns) < 3:
        kind, data, parts = Kind(data[0] & 3), data[1:], []
        for width in (8, 4 if kind == Kind.FLOAT else 8 if kind == Kind.INT64 else 1, 8):
            part, data = take(data)
            parts.append(part[: len(part) - len(part) % width])
        if kind == Kind.FLOAT:  # Python's floats turn a signalling NaN into a quiet one
            parts[1] = array("f", array("f", parts[1]).tolist()).tobytes()
        if kind:
            columns.append(OutputColumn(b"abc"[len(columns) :][:1], kind, *parts))
    rows = len(columns[0].lengths) // 8 if columns else 0
    try:
        return rows and [bytes(part) for part in kernel.encode(columns, rows)]
    except ValueError:
        return "refused"


def cells_outcome(kernel, data):
    if (found := kernel.find_cells(data, [b"{", b", ", b"}\n"])) is None:
        return None
    return [bytes(part) for part in (*found, *kernel.read_cells(data, *found))]


def resample_outcome(kernel, data):
    if len(data) < 17:
        return None
    channels, width, flags = 1 + data[0] % 5, 1 + data[1] % 64, [data[2] >> n & 1 for n in range(4)]
    height = (len(data) - 17) // (width * channels)
    down, across = (
        Axis(start / 4, stop / 4, low / 4, high / 4, root**2, (first ^ 128) - 128, length % 64)
        for start, stop, low, high, root, first, length in (data[3:10], data[10:17])
    )
    factors = np.arange(channels * flags[3], dtype=np.float32)
    out = np.empty(down.length * across.length * channels, np.float32 if flags[3] else np.uint8)
    pixels, shape = data[17:][: height * width * channels], (height, width, channels)
    try:
        kernel.resample(pixels, shape, down, across, *flags[:3], factors, factors, out)
    except ValueError:
        return "refused"
    return out.tobytes()


def jpeg_outcome(kernel, data):
    """Where the shortcut takes a whole file, libjpeg-turbo stands in for the twin."""
    if not (shape := _native.jpeg_shape(file := data[11:])):
        return None
    reduction = 1 << data[0] % 4
    width, height = size = reduced_size(shape[1::-1], reduction)
    whole = View.whole(size, reduction)
    out = np.empty((height, width, 3), np.uint8)
    if _native.render_jpegs([(file, reduction, 3, whole, False, b"", b"", out)]):
        return None
    if kernel is twin:  # with the checks that come before that library
        header = jpeg.read_header(file)
        if not header.zeros_end_blocks:
            jpeg.refuse_zeroed_stretch(file, header)
        out = simplejpeg.decode_jpeg(jpeg_segments.tidied(file), min_width=width)
    return out.tobytes()


def gather_outcome(kernel, data):
    size, data, parts = max(data[:1], default=0) or 1, data[1:], []
    for width in (8, 8, size, size):
        part, data = take(data)
        parts.append(part[: len(part) - len(part) % width])
    which, rows, *columns = parts
    if len(which) != len(rows) or not set(array("q", which)) <= {0, 1}:
        return None
    out = np.empty((len(rows) // 8, size), np.uint8)
    columns = tuple(np.frombuffer(each, np.uint8).reshape(-1, size) for each in columns)
    try:
        return kernel.gather(columns, which, rows, out) and out.tobytes()
    except ValueError:
        return "refused"


def outcome(kernel, data):
    target, data = data[0] % 8, data[1:]
    if target == RESAMPLE:
        return resample_outcome(kernel, data)
    if target == JPEG:
        return jpeg_outcome(kernel, data)
    if target == GATHER:
        return gather_outcome(kernel, data)
    if target == CELLS:
        return cells_outcome(kernel, data)
    if target == FRAMES:
        return frames_outcome(kernel, data)
    if target in (PARSE_ALL, PARSE_ONE):
        return parse_outcome(kernel, data, None if target == PARSE_ALL else [b"a"])
    return encode_outcome(kernel, data)


if __name__ == "__main__":
    inputs = {path: data for path in Path(sys.argv[1]).iterdir() if (data := path.read_bytes())}
    differing = [p for p, data in inputs.items() if outcome(_native, data) != outcome(twin, data)]
    for path in differing:
        print(f"the kernels disagree on {path}")
    print(f"{len(inputs)} inputs compared, {len(differing)} differ")
    sys.exit(bool(differing or not inputs))
