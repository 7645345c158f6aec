"""Which runner a command uses, and the options that it hands to Beam."""

import argparse
import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from spot.errors import SpotError, UsageError, install_extra
from spot.store import storage

if TYPE_CHECKING:
    from apache_beam import Pipeline
    from apache_beam.options.pipeline_options import PipelineOptions

# Beam's DirectRunner would first try to download Prism.
_EMBEDDED_NAMES = {"direct", "switchingdirect", "fnapi", "embedded"}
_BEAMS_ADDITION = " [while running"
# Those of Beam's own file systems, and our option in Beam's spelling.
_STORAGE_SECRETS = re.compile("--(s3_access_key|s3_secret|s3_session_token|azure_connection|storage_option)")


@dataclass(frozen=True)
class Launcher:
    """Where the pipeline runs. Beam takes a second to import, so that waits until there is work for it.

    Attributes:
        workers: the cores to use, on the embedded runner.
        runner: a name as Beam spells it, or None for the embedded runner.
        beam_options: the rest of the command line.
    """

    workers: int
    runner: str | None = None
    beam_options: Sequence[str] = ()

    @property
    def runner_name(self) -> str:
        name = (self.runner or "embedded").rpartition(".")[2].lower().removesuffix("runner")
        return "embedded" if name in _EMBEDDED_NAMES else name

    @property
    def makes_template(self) -> bool:
        """Whether the job is only written to a file, as in a Flex Template's launcher."""
        return self.runner_name == "dataflow" and bool(self.options.get_all_options()["template_location"])

    @property
    def is_dry_run(self) -> bool:
        """Whether Beam's `--dry_run` is given, so that nothing may be run or written."""
        return bool(self.beam_options and self.options.get_all_options()["dry_run"])

    @property
    def runs_nothing(self) -> bool:
        """Whether it is a dry run that the runner must not be given, since only Dataflow knows of those."""
        return self.is_dry_run and self.runner_name != "dataflow"

    @property
    def works_in_this_process(self) -> bool:
        """Whether the runner calls back to the launcher for the work, as Prism does unless told otherwise."""
        environment = self.options.get_all_options()["environment_type"]
        return environment == "LOOPBACK" or (not environment and self.runner_name == "prism")

    def check(self) -> None:
        """Raises UsageError for a runner or option that Beam does not know, which it would only log."""
        if secret := next(filter(_STORAGE_SECRETS.match, self.beam_options), None):
            raise UsageError(
                f"{secret.partition('=')[0]} would go to Beam, which shows it to whoever can inspect "
                "the job; use --storage-option, or the environment"
            )
        if self.runner_name == "embedded" and not self.beam_options:
            return
        with no_logs():
            from apache_beam.options.pipeline_options import PipelineOptions
            from apache_beam.runners import create_runner

        if self.runner_name != "embedded":
            try:
                create_runner(self._beam_runner)
            except (ValueError, ImportError) as error:
                raise UsageError(f"--runner {self.runner}: {self.explain(error)}") from None
            return  # Other runners have options of their own, which only their job service knows.
        parsers: list[argparse.ArgumentParser] = []
        PipelineOptions([]).get_all_options(add_extra_args_fn=parsers.append)
        if unknown := parsers[0].parse_known_args(self.beam_options)[1]:
            raise UsageError(f"neither spot nor Beam has the option {unknown[0].partition('=')[0]}")

    def run_embedded(self, add_graph: Callable[["Pipeline"], None], videos: int) -> None:
        """Run a graph on the embedded runner. Start its workers first, since Beam is imported only now."""
        with no_logs():
            import apache_beam as beam

            from pipelines.runner import EmbeddedRunner

            pipeline = beam.Pipeline(EmbeddedRunner(min(self.workers, videos)), self.options)
            add_graph(pipeline)
            try:
                pipeline.run()
            except SpotError as error:
                raise type(error)(str(error).partition(_BEAMS_ADDITION)[0]) from None

    def explain(self, error: Exception) -> str:
        """The words of a runner's error, and our extra if it has the package that is missing."""
        is_ours = isinstance(error, ImportError) and self.runner_name in ("dask", "dataflow")
        return f"{error}; {install_extra(self.runner_name)}" if is_ours else str(error)

    def require_reachable(self, urls: Iterable[str | None]) -> None:
        """Other clusters may share a disk with this machine. Dataflow's workers would each use their own."""
        local = next((url for url in urls if url and storage.is_local(url)), None)
        if local and self.runner_name == "dataflow":
            raise UsageError(f"Dataflow's workers cannot reach {local}; put inputs and output in a bucket")

    @property
    def options(self) -> "PipelineOptions":
        """Made anew for each job, since runners change them."""
        from apache_beam.options.pipeline_options import PipelineOptions

        flags = list(self.beam_options)
        if self.runner_name != "embedded":
            flags.append(f"--runner={self._beam_runner}")
        partitioned = any(flag.startswith(("--dask_partition_size", "--dask_npartitions")) for flag in flags)
        if self.runner_name == "dask" and not partitioned:
            flags.append("--dask_partition_size=1")  # Or else 128 videos wait for one worker.
        return PipelineOptions(flags)

    @property
    def _beam_runner(self) -> str:
        """Beam knows no short name for its Dask runner."""
        dask = "apache_beam.runners.dask.dask_runner.DaskRunner"
        return dask if self.runner_name == "dask" else str(self.runner)


@contextmanager
def no_logs() -> Iterator[None]:
    """Beam warns of libraries that we do not use, and logs each error's traceback before it raises it."""
    logging.disable()
    try:
        yield
    finally:
        # After Ctrl-C, the threads that were at work go on to fail, and Beam would print their tracebacks.
        if not isinstance(sys.exception(), KeyboardInterrupt):
            logging.disable(logging.NOTSET)
