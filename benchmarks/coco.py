"""Time and peak memory of `create` on an annotation file of COCO train2017's size."""

import json
import random

from PIL import Image

from benchmarks.contenders import OUTPUT
from benchmarks.data import path_of
from benchmarks.growth import measure

IMAGES, ANNOTATIONS, CATEGORIES = 118_287, 860_001, 80
WIDTH, HEIGHT = 640, 480


def _images():
    for number in range(IMAGES):
        name = f"{number:012}.jpg"
        yield {
            "license": 1,
            "file_name": name,
            "coco_url": f"http://images.example.org/train2017/{name}",
            "height": HEIGHT,
            "width": WIDTH,
            "date_captured": "2013-11-14 11:18:45",
            "flickr_url": f"http://photos.example.org/4/3153/2970773875_{name}",
            "id": number,
        }


def _annotations():
    """In no order of their images. One in a hundred is a crowd, with run lengths for a polygon."""
    rng = random.Random(0)
    coordinates = [round(rng.uniform(10, HEIGHT / 2), 2) for _ in range(10_000)]
    for number in range(ANNOTATIONS):
        start, is_crowd = rng.randrange(9000), number % 100 == 0
        polygon = coordinates[start : start + 2 * rng.randrange(4, 50)]
        runs = {"counts": list(map(int, polygon * 8)), "size": [HEIGHT, WIDTH]} if is_crowd else {}
        yield {
            "segmentation": runs or [polygon],
            "area": rng.uniform(10, 50_000),
            "iscrowd": int(is_crowd),
            "image_id": rng.randrange(IMAGES),
            "bbox": polygon[:4],
            "category_id": 1 + rng.randrange(CATEGORIES),
            "id": number,
        }


def _write(folder):
    """The pictures are links to one small file, since only the annotations are measured."""
    (folder / "images").mkdir(parents=True)
    Image.new("RGB", (WIDTH // 40, HEIGHT // 40)).save(folder / "picture.jpg")
    for image in _images():
        (folder / "images" / image["file_name"]).symlink_to("../picture.jpg")
    categories = ({"id": n, "name": f"class {n}"} for n in range(1, CATEGORIES + 1))
    lists = {"images": _images(), "annotations": _annotations(), "categories": categories}
    with open(folder / "instances.json", "w") as file:
        file.write('{"info": {}')
        for key, items in lists.items():
            file.write(f',"{key}": [{json.dumps(next(items))}')
            file.writelines(f",{json.dumps(item, separators=(',', ': '))}" for item in items)
            file.write("]")
        file.write("}")


def report():
    folder = path_of("coco", _write)
    labels = folder / "instances.json"
    command = ["create", str(folder / "images"), str(labels), str(OUTPUT), "--force"]
    print(f"\n| COCO JSON of {labels.stat().st_size / 1e6:.0f} MB | Time, peak |\n| --- | --- |")
    print(f"| `create --dry-run` | {measure([*command, '--dry-run'])} |", flush=True)
    print(f"| `create` | {measure(command)} |", flush=True)
