"""Small picture files, and a build's records as plain values."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

import tfrtool
from tests.support import with_warnings

RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)


def encoded(image, format="PNG", orientation=None, **options):
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][0x0112] = orientation
    stream = io.BytesIO()
    image.save(stream, format, **options)
    return stream.getvalue()


def png(pixels):
    return encoded(Image.fromarray(np.asarray(pixels)))


def plain_png(size, colour=(1, 2, 3)):
    return encoded(Image.new("RGB", size, colour))


def png_chunk(name, body):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def noise(size, seed=0):
    values = np.random.default_rng(seed).integers(0, 256, (size[1], size[0], 3), np.uint8)
    return Image.fromarray(values)


def landscape(size):
    """Detail at every scale, weaker as it gets finer, as in a sharp photograph."""
    layers = (noise((size[0] // step, size[1] // step), step) for step in (1, 2, 4, 8, 16, 32, 64))
    values = sum(np.asarray(layer.resize(size), float) - 128 for layer in layers)
    grey = values[..., :1]
    return Image.fromarray((128 + 0.25 * grey + 0.06 * values).clip(0, 255).astype(np.uint8))


def scene(seed):
    """Smooth blobs of colour, which survive resizing and differ for each seed."""
    return noise((12, 9), seed).resize((320, 240), Image.Resampling.BICUBIC)


def decibels(pixels, expected):
    """The peak signal-to-noise ratio."""
    errors = np.asarray(pixels, float) - np.asarray(expected)
    return 10 * np.log10(255**2 / max(np.mean(errors**2), 1e-9))


def marked(size=(40, 20), box=(0, 0, 10, 10)):
    """A blue picture with a red rectangle."""
    image = Image.new("RGB", size, BLUE)
    image.paste(RED, box)
    return image


def opened(data):
    return Image.open(io.BytesIO(data))


def save(path, data):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(data.encode() if isinstance(data, str) else data)


def save_images(*names):
    data = encoded(marked())
    for name in names:
        save(f"images/{name}", data)


def records_in(files):
    return [
        {name: values.tolist() for name, values in tfrtool.decode_example(payload).items()}
        for payload in tfrtool.read_records(files)
    ]


def build(labels=None, **options):
    """The records made from `images` in the current folder, in order, and all that was said."""
    options = {"shuffle": False, "force": True, **options}
    _, said = with_warnings(tfrtool.create, "images", labels, "out.tfrecord", **options)
    return records_in("out.tfrecord"), "\n".join(said)
