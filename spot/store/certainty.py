"""Which rows of `tracks` can be relied on."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spot.store.schemas import CERTAINTIES

# Below it, a box is more likely wrong than right.
LEAST_CONFIDENCE = 0.5
_SEEN = pa.array(["prompted", "tracked", "filled"])


def is_sure(tracks: pa.Table, least_confidence: float = LEAST_CONFIDENCE) -> np.ndarray:
    """bool (rows,): the object was seen, in its frame or on both sides of it, and with confidence."""
    seen = pc.is_in(tracks["state"], _SEEN).to_numpy()
    return seen & (tracks["confidence"].to_numpy() >= np.float32(least_confidence))


def is_lost(tracks: pa.Table) -> np.ndarray:
    return pc.equal(tracks["state"], "lost").to_numpy()


def count_certainty(tracks: pa.Table) -> dict[str, int]:
    """How many rows are of each of the `CERTAINTIES`."""
    sure, gone = int(is_sure(tracks).sum()), int(is_lost(tracks).sum())
    return dict(zip(CERTAINTIES, (sure, len(tracks) - sure - gone, gone), strict=True))
