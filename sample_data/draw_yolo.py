"""Draw the sample of YOLO labels: `python sample_data/draw_yolo.py`.

Each picture has up to three shapes, and one has none.
"""

import math
import random
from pathlib import Path

from draw import CLASSES, SMOOTHING, colour, radii
from PIL import Image, ImageDraw

HERE = Path(__file__).parent / "yolo"
SHAPES_PER_PICTURE = {"train": (2, 3, 1, 0, 3, 2), "val": (3, 2)}
WIDTH, HEIGHT = 144, 96
COLUMNS = 3  # each shape has a column of its own, so that none hides another


def draw(count: int, rng: random.Random) -> tuple[Image.Image, list[str]]:
    """A picture, and a row for each shape in it."""
    hue, rows = rng.random(), []
    image = Image.new("RGB", (WIDTH * SMOOTHING, HEIGHT * SMOOTHING), colour(hue, 0.2, 0.95))
    for column in rng.sample(range(COLUMNS), count):
        label, reach = rng.randrange(len(CLASSES)), rng.uniform(15, 23)
        x, y = (column + 0.5) * WIDTH / COLUMNS, rng.uniform(reach, HEIGHT - reach)
        turn, corners = rng.uniform(0, math.tau), radii(CLASSES[label])
        xs, ys = [], []
        for index, radius in enumerate(corners):
            angle = turn + math.tau * index / len(corners)
            xs.append((x + reach * radius * math.cos(angle)) / WIDTH)
            ys.append((y + reach * radius * math.sin(angle)) / HEIGHT)
        points = [(a * image.width, b * image.height) for a, b in zip(xs, ys, strict=True)]
        ImageDraw.Draw(image).polygon(points, colour(hue + rng.uniform(0.3, 0.7), 0.8, 0.8))
        centre = [(min(each) + max(each)) / 2 for each in (xs, ys)]
        size = [max(each) - min(each) for each in (xs, ys)]
        rows.append(f"{label} {' '.join(f'{value:.6f}' for value in centre + size)}\n")
    return image.reduce(SMOOTHING), rows


def write(path: Path, lines: list[str]) -> None:
    path.write_text("".join(lines), encoding="utf-8", newline="\n")


def main() -> None:
    rng = random.Random(0)
    for split, counts in SHAPES_PER_PICTURE.items():
        for kind in ("images", "labels"):
            (HERE / kind / split).mkdir(parents=True, exist_ok=True)
        for number, count in enumerate(counts):
            image, rows = draw(count, rng)
            image.save(HERE / "images" / split / f"{number:02}.jpg", quality=85)
            write(HERE / "labels" / split / f"{number:02}.txt", rows)
    splits = [f"{split}: images/{split}\n" for split in SHAPES_PER_PICTURE]
    write(HERE / "data.yaml", [*splits, f"names: [{', '.join(CLASSES)}]\n"])


if __name__ == "__main__":
    main()
