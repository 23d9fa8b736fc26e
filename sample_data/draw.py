"""Draw the sample images and their label list: `python sample_data/draw.py`.

The pictures differ in size, format and colour mode, as those of a real collection do.
"""

import colorsys
import math
import random
from pathlib import Path

from PIL import Image, ImageDraw

HERE = Path(__file__).parent
CLASSES = ("circle", "square", "star", "triangle")
PER_CLASS = 15
SIZES = ((160, 120), (120, 160), (128, 128), (200, 150), (96, 96), (180, 120))
# The first pictures of each class are saved in these ways, and the rest as RGB JPEGs.
SPECIAL = (("L", "jpg"), ("RGBA", "png"), ("P", "png"), ("CMYK", "jpg"), ("RGB", "webp"))
SMOOTHING = 4  # drawn this many times larger and scaled down, for soft edges


def colour(hue: float, saturation: float, value: float) -> tuple[int, ...]:
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(hue % 1, saturation, value))


def radii(shape: str) -> list[float]:
    """How far each corner lies from the centre."""
    return {"circle": [0.9] * 90, "square": [1] * 4, "star": [1, 0.45] * 5}.get(shape, [1] * 3)


def draw(shape: str, transparent: bool, rng: random.Random) -> Image.Image:
    size = rng.choice(SIZES)
    width, height = (side * SMOOTHING for side in size)
    hue = rng.random()
    backdrop = (*colour(hue + 0.5, 0.25, 0.95), 0 if transparent else 255)
    image = Image.new("RGBA", (width, height), backdrop)

    reach = min(width, height) * rng.uniform(0.3, 0.42)
    x, y = rng.uniform(reach, width - reach), rng.uniform(reach, height - reach)
    turn, corners = rng.uniform(0, math.tau), radii(shape)
    points = []
    for index, radius in enumerate(corners):
        angle = turn + math.tau * index / len(corners)
        points.append((x + reach * radius * math.cos(angle), y + reach * radius * math.sin(angle)))
    ImageDraw.Draw(image).polygon(points, colour(hue, 0.8, 0.8))
    return image.reduce(SMOOTHING)


def main() -> None:
    rng = random.Random(0)
    lines = []
    for label, shape in enumerate(CLASSES):
        (HERE / "images" / shape).mkdir(parents=True, exist_ok=True)
        for number in range(PER_CLASS):
            mode, extension = SPECIAL[number] if number < len(SPECIAL) else ("RGB", "jpg")
            image = draw(shape, mode == "RGBA", rng)
            image = image.convert("RGB").quantize(32) if mode == "P" else image.convert(mode)
            name = f"{shape}/{number:02}.{extension}"
            image.save(HERE / "images" / name, quality=85)
            lines.append(f"{name} {label}\n")
    (HERE / "labels.txt").write_text("".join(lines), encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
