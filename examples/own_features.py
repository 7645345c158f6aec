"""Features of your own in SPOT: python examples/own_features.py VIDEO X,Y,W,H

SPOT learns from the edges of a frame's first plane and from the values of all three, whatever they show.
Here they show how each pixel differs from a fixed camera's background, which brings out a faint animal on
a busy floor. A depth map, a thermal picture or three of a network's maps go in the same way.
The confidence was calibrated on ordinary pictures, so check `calibration_error` on yours.
"""

import sys

import numpy as np

from spot import Config, Tracker
from spot.planes import Planes
from spot.video import open_video


def features(gray: np.ndarray, background: np.ndarray) -> Planes:
    """Three maps from 0 to 255. The last two are finest around 128, and may be of a lower resolution."""
    change = gray - background
    maps = (4 * abs(change), 128 + change, 128 + abs(change))
    return Planes(*(values.clip(0, 255).astype(np.uint8) for values in maps))


def main(url: str, box: str) -> None:
    # The fast preset has no weights that were learned on ordinary pictures.
    tracker = Tracker(Config.preset("fast"))
    with open_video(url) as video:
        step = max(len(video.times()) // 25, 1)
        background = np.median([f.planes.luma.copy() for f in video.frames() if f.index % step == 0], axis=0)
        print("frame,object_id,x,y,width,height,confidence,state")
        for frame in video.frames():
            prompts = {"1": [float(side) for side in box.split(",")]} if frame.index == 0 else None
            found = tracker.update(features(frame.planes.luma, background), prompts)["1"]
            print(frame.index, 1, *(found.box or [""] * 4), found.confidence, found.state, sep=",")


if __name__ == "__main__":
    main(*sys.argv[1:])
