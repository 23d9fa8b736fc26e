"""The benchmarks' inputs, made once from seeded noise and scikit-image's photographs."""

import shutil
from pathlib import Path

import numpy as np
from PIL import Image

import tfrtool

FOLDER = Path("build/bench")

INTS = [f"int_{index:02}" for index in range(20)]
FLOATS = [f"float_{index:02}" for index in range(16)]
WORDS = [f"word_{index}" for index in range(4)]
TOKENS = 512


def table_columns(rows):
    """The 40 scalar features. Integers range from one digit to ten."""
    noise = np.random.default_rng(0)
    vocabulary = np.array([b"word%d" % number for number in range(1000)], object)
    return {
        **{name: noise.integers(0, 10 ** (1 + i % 10), rows) for i, name in enumerate(INTS)},
        **{name: noise.standard_normal(rows, np.float32) for name in FLOATS},
        **{name: noise.choice(vocabulary, rows) for name in WORDS},
    }


def _photographs(count, size):
    import skimage.data

    names = ("astronaut", "coffee", "chelsea", "rocket", "immunohistochemistry")
    originals = [Image.fromarray(getattr(skimage.data, name)()) for name in names]
    noise = np.random.default_rng(0)
    for index in range(count):
        original = originals[index % len(originals)]
        left, top = noise.integers(0, 40, 2).tolist()
        photo = original.resize(size, box=(left, top, original.width, original.height))
        if size[0] > 2 * original.width:  # an enlargement lacks the grain of a camera's sensor
            grain = noise.integers(-6, 7, (size[1], size[0], 1), np.int16)
            photo = Image.fromarray((np.asarray(photo) + grain).clip(0, 255).astype(np.uint8))
        yield photo


def _write_folder(folder, count, size):
    folder.mkdir()
    for index, photo in enumerate(_photographs(count, size)):
        photo.save(folder / f"{index}.jpg", quality=90)
    (folder / "labels.txt").write_text("".join(f"{i}.jpg {i % 10}\n" for i in range(count)))


def _write_images(path, count, key, encode):
    files = sorted(path_of("photos").glob("*.jpg"))
    values = [encode(file) for file in files]
    rows = ({key: values[i % len(values)], "label": i % 10} for i in range(count))
    tfrtool.write_records(path, map(tfrtool.encode_example, rows))


def _raw_pixels(file):
    return Image.open(file).resize((128, 128)).tobytes()


def _write_table(path, rows, compression=None):
    tfrtool.write_records(path, tfrtool.encode_examples(table_columns(rows)), compression)


def _write_table_shards(folder):
    tfrtool.write_records(folder / "table@8", tfrtool.read_records(path_of("table")))


def _write_tokens(path):
    tokens = np.random.default_rng(0).integers(0, 50_000, (200_000, TOKENS))
    tfrtool.write_records(path, tfrtool.encode_examples({"tokens": tokens}))


def _write_sentences(path):
    """From 1 to 512 token ids a record. Half of the records have fewer than 60."""
    noise = np.random.default_rng(0)
    lengths = noise.lognormal(np.log(60), 0.8, 100_000).clip(1, TOKENS).astype(int)
    rows = ({"ids": noise.integers(1, 50_000, length)} for length in lengths)
    tfrtool.write_records(path, map(tfrtool.encode_example, rows))


def _write_list(folder, lines):
    """Distinct paths that exist: many links to one folder of a thousand pictures."""
    (folder / "real").mkdir(parents=True)
    (folder / "images").mkdir()
    for index in range(1000):
        Image.new("RGB", (8, 8)).save(folder / f"real/{index:03}.jpg")
    with open(folder / "labels.txt", "w") as labels:
        for group in range(lines // 1000):
            (folder / f"images/{group:05}").symlink_to("../real")
            labels.writelines(f"{group:05}/{index:03}.jpg {index}\n" for index in range(1000))


def _write_shards(folder, count):
    rows = {
        "id": np.arange(10 * count),
        "score": np.zeros(10 * count),
        "name": ["a"] * (10 * count),
    }
    tfrtool.write_records(folder / f"t@{count}", tfrtool.encode_examples(rows))


_MAKERS = {
    "list": lambda path: _write_list(path, 10_000_000),
    "list_tenth": lambda path: _write_list(path, 1_000_000),
    "shards": lambda path: _write_shards(path, 10_000),
    "shards_tenth": lambda path: _write_shards(path, 1000),
    "photos": lambda path: _write_folder(path, 2000, (500, 375)),
    "large_photos": lambda path: _write_folder(path, 60, (4000, 3000)),
    "raw": lambda path: _write_images(path, 20_000, "img_raw", _raw_pixels),
    "jpeg": lambda path: _write_images(path, 4000, "image", Path.read_bytes),
    "table": lambda path: _write_table(path, 1_000_000),
    "table_gzip": lambda path: _write_table(path, 1_000_000, "gzip"),
    "table_shards": _write_table_shards,
    "table_tenth": lambda path: _write_table(path, 100_000),
    "table_small": lambda path: _write_table(path, 20_000),
    "table_tiny": lambda path: _write_table(path, 100),
    "sentences": _write_sentences,
    "tokens": _write_tokens,
}


def path_of(name, make=None):
    """The input's path. It is made if it is not there, by `make` or else by its maker here."""
    path, partial = FOLDER / name, FOLDER / f"{name}.partial"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(partial, ignore_errors=True)
        (make or _MAKERS[name])(partial)
        partial.rename(path)
    return path
