"""Where results are kept: storage, the tables' schemas, each video's record, and a run's `Output`.

OUT/_spot/ holds the request in run.json, and each video's `records`, `checkpoints` and `milestones`. New
parts of a finished video wait in `staged`, the boxes of --box are in `prompts`, and claims are in `scratch`.
A check keeps its `findings` there. On S3 or GCS, records.index has a copy of each record with its version,
which is used only while a listing shows the same version.

These rules make it safe for a run to die, or to be taken over, at any moment:

1. A file appears whole or not at all, and only while its writer holds a `claim`.
2. A part is written before the checkpoint that counts it, and all parts before the record. The old record
   and parts are removed before the first new part enters a table.
3. Parts end at fixed frame numbers, so they do not depend on where a run stopped.
4. A checkpoint is used only if its parts are there, and the tracker, the files and the prompts up to its
   frame are the same.

`spot run` claims the whole output. In a user's own pipeline each video is claimed alone, so several
programs can work on different videos, and any of them ends a `spot run` on that output.
"""
