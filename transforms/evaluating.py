"""The transform that scores any tracker's boxes."""

from spot.jobs import Supervisor
from spot.jobs.evaluate import Evaluation
from transforms.supervised import InBatches


class EvaluateVideos(InBatches):
    """Scores the `Job`s of `read_runs`, one a video, and gives each batch's `Results` for `WriteTables`.

    Each video's record is saved in the output. A video that had no problem, and whose files are unchanged,
    is not scored again. An output that holds other results is refused.
    """

    def __init__(
        self, evaluation: Evaluation, *, batch: int = 32, supervisor: Supervisor | None = None
    ) -> None:
        super().__init__(evaluation, batch, supervisor)
