"""The transform that ends a pipeline."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

import apache_beam as beam
from apache_beam.transforms import trigger, window

from spot.jobs import Run
from spot.jobs.evaluate import Evaluation
from spot.store import storage
from spot.store.records import Record
from spot.store.results import Results


class WriteTables(beam.PTransform):
    """Replaces `videos`, `review`, the two tables of metrics and `summary`, and gives the output's URL.

    A bounded input holds one `Record` a video, or the `Results` of batches, and the tables speak of those.
    On an unbounded input they speak of every record in the output. They are then written `seconds` after
    a video has ended, and once more when the input ends.
    """

    def __init__(self, run: Run | Evaluation, *, seconds: int = 60) -> None:
        super().__init__()
        self._run, self._seconds = run, seconds

    def expand(self, records: beam.PCollection) -> beam.PCollection[str]:
        if records.is_bounded:
            return records | beam.CombineGlobally(_Gather()) | "Write" >> beam.Map(_write, self._run)
        now_and_then = beam.WindowInto(
            window.GlobalWindows(),
            trigger=trigger.AfterWatermark(early=trigger.AfterProcessingTime(self._seconds)),
            accumulation_mode=trigger.AccumulationMode.DISCARDING,
        )
        # With one key, no two writers overlap.
        ticks = records | beam.Map(_tick) | now_and_then | beam.GroupByKey()
        return ticks | "Write" >> beam.Map(_publish, self._run)


class _Gather(beam.CombineFn):
    def create_accumulator(self) -> Results:
        return Results()

    def add_input(self, results: Results, element: Record | Results) -> Results:
        return results.merge(element) if isinstance(element, Results) else results.add(element)

    def merge_accumulators(self, accumulators: Iterable[Results]) -> Results:
        return reduce(Results.merge, accumulators)

    def extract_output(self, results: Results) -> Results:
        return results


def _write(results: Results, run: Run | Evaluation) -> str:
    run.open_output().write_results(results, run.settings)
    return storage.redact(run.out)


def _tick(_: Any) -> tuple[str, bool]:
    return "tables", True


def _publish(_: Any, run: Run | Evaluation) -> str:
    output = run.open_output()
    output.publish(output.records().values(), run.settings)
    return storage.redact(run.out)
