"""SPOT as a tracker of the VOT toolkit, which starts this program and talks to it in the TraX protocol.

Copy this file and trackers.ini into a VOT workspace, and run `vot evaluate SPOT`. With
VOT_RESULTS_BINARY=false, the toolkit writes results that `spot evaluate` reads. Version 0.9.0 of the toolkit
needs attributee==0.1.9.
"""

import cv2
from trax import Image, Rectangle, Region, Server, TraxStatus

import spot


def serve() -> None:
    with Server([Region.RECTANGLE], [Image.PATH], tracker_name="SPOT") as server:
        while (request := server.wait()).type != TraxStatus.QUIT:
            frame, prompts = cv2.imread(request.image["color"].path()), None
            if request.type == TraxStatus.INITIALIZE:
                ((region, _),) = request.objects
                tracker, box = spot.Tracker(spot.Config.preset("default")), region.bounds()
                prompts = {"target": box}
            estimate = tracker.update(frame, prompts)["target"]
            # A lost object keeps its last box. Long-term experiments go by the confidence.
            box = estimate.box or box
            server.status([(Rectangle.create(*box), {"confidence": estimate.confidence})])


if __name__ == "__main__":
    serve()
