"""What the tracker can say about an object in a frame. Arrays hold these codes, tables their names."""

STATES = ("prompted", "tracked", "occluded", "lost")
PROMPTED, TRACKED, OCCLUDED, LOST = range(len(STATES))

# With `skim`, a row may also be that of a skipped frame between two sightings. It is read back as `tracked`.
ROW_STATES, FILLED = (*STATES, "filled"), len(STATES)
READ_AS = (*range(len(STATES)), TRACKED)
