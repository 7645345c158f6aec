"""The embedded runner, which downloads nothing and opens no port."""

import copy
import itertools
import queue
import threading
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any

from apache_beam.metrics import monitoring_infos
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability.api import beam_fn_api_pb2
from apache_beam.runners.portability.fn_api_runner import fn_runner
from apache_beam.runners.portability.fn_api_runner.execution import BundleContextManager, GroupingBuffer

from transforms.supervised import UNEVEN_KEYS


class EmbeddedRunner(fn_runner.FnApiRunner):
    """Beam's in-process runner, made to keep `workers` threads busy on keys of uneven cost.

    FnApiRunner gives a whole stateful stage to one worker. This one gives each key to the next free worker,
    in the order of their first elements, and does the same for the stages in which our transforms work on
    videos. Stages that do not begin at a GroupByKey run as before.
    """

    def __init__(self, workers: int = 1) -> None:
        super().__init__()
        self._num_workers = workers
        # A token that came twice would let a worker trust state that another has changed since.
        self._tokens = self.get_cache_token_generator(static=False)

    def run_pipeline(self, pipeline: Any, options: PipelineOptions) -> Any:
        # The other running modes listen on every interface, and hang when a process dies.
        local = {"direct_num_workers": self._num_workers, "direct_running_mode": None}
        options = PipelineOptions([], **options.get_all_options(drop_default=True) | local)
        return super().run_pipeline(pipeline, options)

    def _get_bundle_manager(self, bundle_context_manager: BundleContextManager) -> Any:
        stage = bundle_context_manager.stage
        is_keyed = stage.is_stateful() or any(UNEVEN_KEYS in step.annotations for step in stage.transforms)
        manager = _SharedKeys if is_keyed else fn_runner.BundleManager
        return manager(bundle_context_manager, cache_token_generator=self._tokens)


class _SharedKeys(fn_runner.BundleManager):
    """Runs a stage as one bundle a worker. The bundles draw their keys from one queue."""

    def process_bundle(
        self, inputs: Mapping[str, Any], outputs: Any, timers: Any, timer_outputs: Any, dry_run: bool = False
    ) -> Any:
        grouped = [name for name, buffer in inputs.items() if isinstance(buffer, GroupingBuffer)]
        if timer_outputs or len(inputs) != 1 or not grouped:
            return super().process_bundle(inputs, outputs, timers, timer_outputs, dry_run)
        buffer = inputs[grouped[0]]
        keys: Any = iter([data for (data,) in buffer.partition(max(len(buffer._table), 1))])
        ended: queue.SimpleQueue = queue.SimpleQueue()

        def work(handler: Any) -> None:
            context = copy.copy(self.bundle_context_manager)
            context._worker_handlers = [handler]
            manager = _LazyBundle(context, cache_token_generator=self._cache_token_generator)
            try:
                result, _ = manager.process_bundle({grouped[0]: keys}, outputs, {}, {}, dry_run)
                ended.put(result.process_bundle.monitoring_infos)
            except BaseException as error:
                ended.put(error)

        handlers = self.bundle_context_manager.worker_handlers
        for handler in handlers:
            # Daemons, so that Ctrl-C does not wait for the videos in hand.
            threading.Thread(target=work, args=(handler,), daemon=True).start()
        collected = []
        try:
            for _ in handlers:
                if isinstance(outcome := ended.get(), BaseException):
                    raise outcome
                collected.append(outcome)
        finally:
            deque(keys, maxlen=0)  # After an error or Ctrl-C, no thread begins another key.
        response = beam_fn_api_pb2.ProcessBundleResponse(
            monitoring_infos=monitoring_infos.consolidate(itertools.chain(*collected))
        )
        return beam_fn_api_pb2.InstructionResponse(process_bundle=response), []


class _LazyBundle(fn_runner.BundleManager):
    """Takes each piece of its input only when the worker is done with the one before."""

    def _send_input_to_worker(self, bundle_id: str, transform_id: str, pieces: Iterable[bytes]) -> None:
        handler: Any = self._worker_handler
        handler.data_conn.inverse()._inputs = (
            beam_fn_api_pb2.Elements.Data(instruction_id=bundle_id, transform_id=transform_id, data=piece)
            for piece in pieces
        )
