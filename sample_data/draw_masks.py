"""Draw the sample for segmentation: `python sample_data/draw_masks.py`.

As in Pascal VOC, each mask has a palette, 0 is the background, and 255 marks the shapes' edges.
"""

import math
import random

from draw import CLASSES, HERE, SIZES, colour, radii
from PIL import Image, ImageDraw

FOLDER = HERE / "segmentation"
COUNT = 8
EDGE = 255
PALETTE = {1: (128, 0, 0), 2: (0, 128, 0), 3: (128, 128, 0), 4: (0, 0, 128), EDGE: (224, 224, 192)}


def corners(shape: str, x: float, y: float, reach: float, turn: float) -> list[tuple[float, float]]:
    lengths = [reach * radius for radius in radii(shape)]
    angles = [turn + math.tau * index / len(lengths) for index in range(len(lengths))]
    pairs = zip(lengths, angles, strict=True)
    return [(x + length * math.cos(angle), y + length * math.sin(angle)) for length, angle in pairs]


def draw_pair(rng: random.Random) -> tuple[Image.Image, Image.Image]:
    width, height = size = rng.choice(SIZES)
    hue = rng.random()
    picture, mask = Image.new("RGB", size, colour(hue, 0.2, 0.95)), Image.new("P", size)
    mask.putpalette([level for index in range(256) for level in PALETTE.get(index, (0, 0, 0))])
    for centre, shape in zip((0.32, 0.68), rng.sample(CLASSES, 2), strict=True):
        reach, turn = min(size) * rng.uniform(0.22, 0.3), rng.uniform(0, math.tau)
        points = corners(shape, centre * width, rng.uniform(0.3, 0.7) * height, reach, turn)
        ImageDraw.Draw(picture).polygon(points, colour(hue + centre, 0.6, 0.8))
        ImageDraw.Draw(mask).polygon(points, CLASSES.index(shape) + 1, EDGE)
    return picture, mask


def main() -> None:
    rng = random.Random(0)
    for name in ("images", "masks"):
        (FOLDER / name).mkdir(parents=True, exist_ok=True)
    for number in range(COUNT):
        picture, mask = draw_pair(rng)
        picture.save(FOLDER / "images" / f"{number:02}.jpg", quality=85, optimize=True)
        mask.save(FOLDER / "masks" / f"{number:02}.png")
    names = "".join(f"{name}\n" for name in ("background", *CLASSES))
    (FOLDER / "classes.txt").write_text(names, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
