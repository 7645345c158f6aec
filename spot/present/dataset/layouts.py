"""The label files that go with `images/train` and `images/val`, as Ultralytics and pycocotools read them."""

import json
import shutil
from collections.abc import Collection, Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np

from spot.present.dataset.choosing import TRAIN, VALIDATION, Example, Examples
from spot.store import storage
from spot.store.spool import spooled


class Layout:
    """Videos go by their place in `videos`, and each may be written on a thread of its own.

    Args:
        scratch: a local folder for what does not fit in memory.
    """

    def __init__(self, folder: str, videos: Sequence[Examples], splits: Sequence[str], scratch: Path) -> None:
        self._folder, self._videos, self._splits, self._scratch = folder, videos, splits, scratch
        labels = sorted({label for video in videos for label in video.labels})
        self.classes = {label: number for number, label in enumerate(labels)}

    def add(self, video: int, name: str, example: Example) -> dict[str, bytes]:
        """Takes the labels of the picture `name`.jpg. Returns the files to write with it, by path."""
        raise NotImplementedError

    def finish(self, filled: Collection[str]) -> None:
        """Writes the files that speak of the whole. `filled` are the splits that have pictures."""
        raise NotImplementedError


class Yolo(Layout):
    """A text file for each picture: class, centre and size, as shares of the picture."""

    def add(self, video: int, name: str, example: Example) -> dict[str, bytes]:
        facts, corner, size = self._videos[video].video, example.boxes[:, :2], example.boxes[:, 2:]
        shares = np.hstack([corner + size / 2, size]) / ((facts["width"], facts["height"]) * 2)
        lines = (
            f"{self.classes[label]} {x:.6f} {y:.6f} {width:.6f} {height:.6f}\n"
            for label, (x, y, width, height) in zip(example.labels, shares.tolist(), strict=True)
        )
        return {f"labels/{self._splits[video]}/{name}.txt": "".join(lines).encode()}

    def finish(self, filled: Collection[str]) -> None:
        # Without `path`, Ultralytics looks beside this file. It does not train without `val`.
        lines = [
            f"train: images/{TRAIN}",
            f"val: images/{VALIDATION if VALIDATION in filled else TRAIN}",
            "names:",
        ]
        lines += [f"  {number}: {_yaml_text(label)}" for label, number in self.classes.items()]
        storage.write_bytes(storage.join(self._folder, "data.yaml"), "\n".join([*lines, ""]).encode())


class Coco(Layout):
    """A JSON file for each split. Each video numbers its images and boxes in a range of its own."""

    def __init__(self, folder: str, videos: Sequence[Examples], splits: Sequence[str], scratch: Path) -> None:
        super().__init__(folder, videos, splits, scratch)
        self._first_image = list(accumulate((each.video["frames"] for each in videos), initial=1))
        self._next_box = list(accumulate((each.rows for each in videos), initial=1))

    def add(self, video: int, name: str, example: Example) -> dict[str, bytes]:
        facts, image_id = self._videos[video].video, self._first_image[video] + example.frame
        image = {
            "id": image_id,
            "file_name": f"{name}.jpg",
            "width": facts["width"],
            "height": facts["height"],
        }
        columns = zip(example.labels, example.boxes.round(2).tolist(), example.object_ids, strict=True)
        boxes: list[dict] = [
            {"id": number, "image_id": image_id, "category_id": self.classes[label] + 1, "bbox": box}
            | {"area": round(box[2] * box[3], 2), "iscrowd": 0, "segmentation": [], "object_id": object_id}
            for number, (label, box, object_id) in enumerate(columns, self._next_box[video])
        ]
        self._next_box[video] += len(boxes)
        for key, items in (("images", [image]), ("annotations", boxes)):
            with self._piece(key, video).open("a") as file:
                file.write("," + json.dumps(items, separators=(",", ":"))[1:-1])
        return {}

    def finish(self, filled: Collection[str]) -> None:
        categories = [{"id": number + 1, "name": label} for label, number in self.classes.items()]
        head = {"info": {"description": "Tracked by SPOT"}, "licenses": [], "categories": categories}
        for split in (TRAIN, VALIDATION):
            with spooled(storage.join(self._folder, "annotations", f"instances_{split}.json")) as file:
                file.write(json.dumps(head)[:-1].encode())
                for key in ("images", "annotations"):
                    file.write(f',\n"{key}": ['.encode())
                    pieces = (
                        self._piece(key, video) for video, own in enumerate(self._splits) if own == split
                    )
                    for place, piece in enumerate(filter(Path.exists, pieces)):
                        with piece.open("rb") as source:
                            source.seek(place == 0)  # The first item has no comma before it.
                            shutil.copyfileobj(source, file)
                    file.write(b"]")
                file.write(b"}\n")

    def _piece(self, key: str, video: int) -> Path:
        return self._scratch / f"{key}-{video}"


LAYOUTS: dict[str, type[Layout]] = {"yolo": Yolo, "coco": Coco}


def _yaml_text(text: str) -> str:
    """Quoted, so that `no` or `1` stays a name."""
    return '"' + "".join(c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in text) + '"'
