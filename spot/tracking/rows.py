"""The tracker's results over a run of frames, as columns."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Rows:
    """Results for consecutive frames, in order of frame. Ids are indices into `object_ids`.

    Attributes:
        object_ids: every id that the tracker has been given, in the order first seen.
        frame: int64 (n,), one entry for each frame and started object.
        object_index: int32 (n,).
        boxes: float64 (n, 4), x, y, width and height in pixels; NaN where lost.
        confidence: float32 (n,), the probability that the box overlaps the object by half or more.
        state: int8 (n,), an index into `spot.tracking.states.ROW_STATES`.
        configuration_frame: int64 (m,), one entry for each frame that the tracker was given.
        appearance: float32 (m,), the first term of Eq. 1; NaN for a frame that was skipped.
        deformation: float32 (m,), its second term; the score is appearance - deformation.
        likelihood: float32 (m,), the score after Platt scaling.
        spring_offsets: int32 (m + 1,); frame i has springs spring_offsets[i]:spring_offsets[i + 1].
        spring_ends: int32 (s, 2), the two objects; -1 is the dummy root of a star.
        spring_rest: float32 (s, 2), the rest offset from the second end to the first, in pixels.
        spring_stiffness: float32 (s,), per pixel squared.
    """

    object_ids: tuple[str, ...]
    frame: np.ndarray
    object_index: np.ndarray
    boxes: np.ndarray
    confidence: np.ndarray
    state: np.ndarray
    configuration_frame: np.ndarray
    appearance: np.ndarray
    deformation: np.ndarray
    likelihood: np.ndarray
    spring_offsets: np.ndarray
    spring_ends: np.ndarray
    spring_rest: np.ndarray
    spring_stiffness: np.ndarray
