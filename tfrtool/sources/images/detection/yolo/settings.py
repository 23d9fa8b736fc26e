"""The files that describe a dataset: data.yaml, Darknet's obj.data, and lists of class names."""

import re
from typing import Any

from tfrtool import storage
from tfrtool.errors import DataError, Place, UsageError
from tfrtool.records.split_names import USUAL_SPLITS
from tfrtool.sources.images.folder import ImageFolder
from tfrtool.text import listed
from tfrtool.textio.text_file import TextFile

_DARKNET_SETTING = re.compile(r"^[ \t]*(\w+)[ \t]*=[ \t]*(.*\S)", re.MULTILINE)
# Other YAML files lie about in projects, and need not even be valid.
_CLASSES_KEY = re.compile(rb"""(?:^|[\r\n])\W{0,4}(names|nc)["']?\s*[:=]""")
_LARGEST = 1 << 20  # bytes that are searched for that key
_NOTHING = ("", "~", "null", "None")
_USUAL_NAMES = ("data.yaml", "dataset.yaml", "data.yml")


def is_yaml(path: str) -> bool:
    return storage.has_extension(path, ".yaml", ".yml") and not storage.is_folder(path)


def names_classes(path: str) -> bool:
    """Whether a YAML or Darknet file is a dataset's, by a look at its keys."""
    start = storage.read_bytes(path, _LARGEST).replace(b"\0", b"")  # UTF-16 has many
    return _CLASSES_KEY.search(start) is not None


class Settings:
    """Only the keys below are read. Above all, a `download` script is never run."""

    def __init__(self, path: str, encoding: str | None = None) -> None:
        self.path = path
        text = TextFile(path, encoding).read()
        if storage.has_extension(path, ".data"):
            keys: Any = dict(_DARKNET_SETTING.findall(text))
        else:
            from tfrtool.textio.yaml_text import parse_yaml  # slow to import

            keys = parse_yaml(text, path)
        if not isinstance(keys, dict):
            hint = "It needs keys such as train, val and names."
            raise DataError("is not the YAML file of a YOLO dataset", Place(path), hint=hint)
        self._keys = {str(key): value for key, value in keys.items() if value not in _NOTHING}

    @property
    def names(self) -> Any:
        """The class names, or for Darknet the path of a file of them, or None."""
        return self._keys.get("names")

    @property
    def class_count(self) -> int | None:
        return self._numbers("nc", 1, "nc: 80")[0] if "nc" in self._keys else None

    @property
    def keypoint_values(self) -> int:
        """How many numbers follow the box in a row."""
        if "kpt_shape" not in self._keys:
            return 0
        points, values_each = self._numbers("kpt_shape", 2, "kpt_shape: [17, 3]")
        return points * values_each

    @property
    def base(self) -> str:
        """The folder that the splits' paths start from."""
        return self._texts("path", "path: datasets/birds")[0] if self._keys.get("path") else "."

    @property
    def splits(self) -> list[tuple[str, str]]:
        """Each split's name with a folder or a list of its pictures. A split may have several."""
        keys = [key for key in self._keys if key.lower() in (*USUAL_SPLITS, "minival")]
        return [(key, path) for key in keys for path in self._texts(key, f"{key}: images/{key}")]

    def _texts(self, key: str, example: str) -> list[str]:
        values = value if isinstance(value := self._keys[key], list) else [value]
        if not all(isinstance(each, str) for each in values):
            raise self._unusable(key, example)
        return values

    def _numbers(self, key: str, count: int, example: str) -> list[int]:
        texts = self._texts(key, example)
        if len(texts) != count or not all(re.fullmatch("[0-9]{1,6}", each) for each in texts):
            raise self._unusable(key, example)
        return list(map(int, texts))

    def _unusable(self, key: str, example: str) -> DataError:
        hint = f"Write it as in `{example}`."
        return DataError(f"its `{key}` cannot be used", Place(self.path), hint=hint)


def find(folder: ImageFolder) -> Settings | None:
    """The file that names a folder's splits. It may lie one folder down, as in an archive."""
    endings = (".yaml", ".yml", ".data")
    names = [name for name in folder.names if name.endswith(endings) and name.count("/") < 2]
    for depth in (0, 1):
        paths = [storage.join(folder.root, n) for n in sorted(names) if n.count("/") == depth]
        found = [each for each in map(Settings, filter(names_classes, paths)) if each.splits]
        usual = [each for each in found if storage.split(each.path)[1] in _USUAL_NAMES]
        if len(found := usual or found) > 1:
            reason = f"{folder.root} describes several datasets: {listed(s.path for s in found)}"
            raise UsageError(reason, hint="Name one of these files in place of the folder.")
        if found:
            return found[0]
    return None
