"""Streams a manifest's segments into `TrackVideos`: `MANIFEST OUT DELIVERIES [Beam options]`.

A delivery such as `gate:2` is a video's segment. After `gate:2!` is tracked, Beam's worker is killed.
Each carries its segment's number as its time, and the watermark passes that at once, so a lower one is late.
"""

import os
import signal
import sys
from dataclasses import replace

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing.test_stream import TestStream

from spot.jobs import read_jobs
from transforms import Run, TrackVideos, WriteTables


def _die_after(record, fatal):
    if any(f"{record.video_id}:{segment['number']}!" in fatal for segment in record.row["segments"]):
        os.kill(os.getpid(), signal.SIGKILL)
    return record


def main(manifest, out, deliveries, *options):
    jobs, source, watermark = {job.entry.video_id: job for job in read_jobs(manifest)}, TestStream(), 0
    for delivery in deliveries.split():
        video_id, number = delivery.rstrip("!").split(":")
        job, number = jobs[video_id], int(number)
        part = replace(job, entry=replace(job.entry, segments=(job.entry.segments[number],)))
        watermark = max(watermark, number) + 1
        source.add_elements([beam.window.TimestampedValue(part, number)]).advance_watermark_to(watermark)
        source.advance_processing_time(100)
    run = Run(out, checkpoint_frames=8)
    with beam.Pipeline(options=PipelineOptions([*options, "--streaming"])) as pipeline:
        records = pipeline | source.advance_watermark_to_infinity() | TrackVideos(run)
        records | beam.Map(_die_after, deliveries.split()) | WriteTables(run)


if __name__ == "__main__":
    main(*sys.argv[1:])
