"""`--similar`: its hits and false alarms on photographs, and its time and memory."""

import io
import itertools
from functools import cache, partial

import numpy as np
from PIL import Image

import tfrtool
from benchmarks.contenders import OUTPUT
from benchmarks.data import path_of
from benchmarks.growth import measure

PHOTOGRAPHS = (
    *("astronaut", "brick", "camera", "chelsea", "coffee", "coins", "grass", "gravel"),
    *("hubble_deep_field", "immunohistochemistry", "moon", "retina", "rocket"),
)
TILE_SIDES = (192, 96)
MANY = 100_000

# What becomes of a copy: its scale along each axis, and its JPEG quality.
COPIES = {
    "Quality 75": (1, 1, 75),
    "Quality 30": (1, 1, 30),
    "Twice the size, quality 75": (2, 2, 75),
    "Half the size, quality 90": (0.5, 0.5, 90),
    "Half the size, quality 50": (0.5, 0.5, 50),
    "Squeezed to 4:3, quality 75": (1, 0.75, 75),
}


@cache
def _photographs():
    import skimage.data

    return [Image.fromarray(getattr(skimage.data, name)()).convert("RGB") for name in PHOTOGRAPHS]


def _tiles(side):
    """Crops that share no pixel, and so are different pictures."""
    for photo in _photographs():
        corners = (range(0, length - side + 1, side) for length in photo.size)
        for left, top in itertools.product(*corners):
            yield photo.crop((left, top, left + side, top + side))


def _jpeg(picture, scale_x=1, scale_y=1, quality=95):
    size = round(picture.width * scale_x), round(picture.height * scale_y)
    picture.resize(size).save(file := io.BytesIO(), "JPEG", quality=quality)
    return file.getvalue()


def _write(path, files):
    tfrtool.write_records(path, (tfrtool.encode_example({"image": file}) for file in files))


def _hits(pictures, change):
    """The share of the copies that are paired with their own original."""
    _write(originals := f"{OUTPUT}.a", map(_jpeg, pictures))
    _write(copies := f"{OUTPUT}.b", (_jpeg(picture, *change) for picture in pictures))
    pairs = tfrtool.diff(originals, copies, similar=True, head=len(pictures)).head
    return f"{sum(pair.a == pair.b for pair in pairs) / len(pictures):.1%}"


def _false_alarms(pictures):
    _write(originals := f"{OUTPUT}.a", map(_jpeg, pictures))
    result = tfrtool.repack(originals, OUTPUT, dedupe=True, similar=True, force=True)
    return str(result.dropped["duplicate"])


def _collages(count, seed):
    """JPEGs of 128 x 128, each of four random crops."""
    photos, noise = _photographs(), np.random.default_rng(seed)
    for _ in range(count):
        collage = Image.new("RGB", (128, 128))
        for corner in itertools.product((0, 64), repeat=2):
            photo = photos[noise.integers(len(photos))]
            left, top = (int(noise.integers(length - 64)) for length in photo.size)
            collage.paste(photo.crop((left, top, left + 64, top + 64)), corner)
        yield _jpeg(collage, quality=75)


def _crowded(count):
    """Half are one picture, and half are black."""
    files = next(_collages(1, 0)), _jpeg(Image.new("RGB", (128, 128)))
    return itertools.islice(itertools.cycle(files), count)


def report_accuracy():
    sets = {"whole": _photographs()}
    for side in TILE_SIDES:  # the retina's black corners give equal tiles, of which one stays
        sets[f"of {side} x {side}"] = list({_jpeg(tile): tile for tile in _tiles(side)}.values())
    print(f"\n| Copy | {' | '.join(f'{len(each)} {name}' for name, each in sets.items())} |")
    print(f"|{' --- |' * (len(sets) + 1)}")
    for title, change in COPIES.items():
        print(f"| {title} | {' | '.join(_hits(each, change) for each in sets.values())} |")
    print(f"| False alarms | {' | '.join(map(_false_alarms, sets.values()))} |", flush=True)


def report_speed(many=MANY):
    """`diff` compares with 1,000 collages. Each collage that `repack` drops is a false alarm."""
    test = path_of("collages_test", lambda path: _write(path, _collages(1000, 0)))
    print("\n| Pictures | `diff --similar` | `repack --dedupe --similar` | Dropped |")
    print("| --- | --- | --- | --- |")
    for name, count, files, title in (
        ("collages", many, _collages(many, 0), "distinct"),
        ("crowded", many // 5, _crowded(many // 5), "of which half are equal and half black"),
    ):
        path = path_of(f"{name}_{count}", partial(_write, files=files))
        compared = measure(["diff", path, test, "--similar"], code=1)
        deduped = measure(["repack", path, "-o", OUTPUT, "--force", "--dedupe", "--similar"])
        dropped = count - sum(1 for _ in tfrtool.read_records(OUTPUT))
        print(f"| {count:,} {title} | {compared} | {deduped} | {dropped:,} |", flush=True)


def report():
    report_accuracy()
    report_speed()
