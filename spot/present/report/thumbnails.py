"""Small pictures of the review queue's places, cut from the videos."""

import base64
from collections.abc import Collection
from typing import Any

import cv2
import numpy as np

from spot.jobs.frames import frames_at
from spot.present.drawing import PALETTE, draw_box, resized
from spot.present.report.queue import View

_SIZE = (240, 180)
_CONTEXT = 2.5
_QUALITY = 72


def thumbnails(video: dict[str, Any], views: Collection[View]) -> dict[View, str]:
    """JPEG data URLs of views of one video. Raises SpotError if the video can't be read any more."""
    frames = frames_at(video, sorted({view.frame for view in views}))
    return {view: _cut(frame.bgr(), view) for frame in frames for view in views if view.frame == frame.index}


def _cut(picture: np.ndarray, view: View) -> str:
    """A close-up round the box, or the whole picture where there is none."""
    small = _whole(picture) if view.box is None else _close_up(picture, view)
    _, jpeg = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"


def _whole(picture: np.ndarray) -> np.ndarray:
    size = np.array(picture.shape[1::-1])
    width, height = np.ceil(size * min(_SIZE / size)).astype(int).tolist()
    return resized(picture, (width, height))


def _close_up(picture: np.ndarray, view: View) -> np.ndarray:
    whole, shape = np.array(picture.shape[1::-1]), np.array(_SIZE)
    box = np.array(view.box)
    wanted = max(*(box[2:] * _CONTEXT / shape), 0.25)
    extent = np.ceil(shape * min(wanted, *(whole / shape))).clip(1, whole).astype(int)
    left, top = corner = np.clip(box[:2] + (box[2:] - extent) / 2, 0, whole - extent).astype(int)
    small = resized(picture[top : top + extent[1], left : left + extent[0]], _SIZE)
    draw_box(small, np.append(box[:2] - corner, box[2:]) * np.tile(shape / extent, 2), PALETTE[0], view.state)
    return small
