"""The table `review`: the places where a person's next edit is expected to mend most. It uses no truth.

Tracks are cut into `spans` between prompts. The `model` says what to expect of a span, and `places` chooses
the edits.
"""

from spot.jobs.review.places import MAX_PLACES, Place, find_places
from spot.jobs.review.spans import COLUMNS, at_the_edge, in_doubt, state_codes

__all__ = ["COLUMNS", "MAX_PLACES", "Place", "at_the_edge", "find_places", "in_doubt", "state_codes"]
