"""Starts the processes of a cluster on loopback."""

import base64
import bz2
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.runs import PATIENCE, REPOSITORY, wait_for

INFRA = REPOSITORY / "infra"


def _confined(arguments, environment, **options):
    # Beam's worker pool starts whichever `python` is on the path.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return subprocess.Popen(
        [sys.executable, "-m", "tests.support.confined", *map(str, arguments)],
        env=os.environ | {"PATH": path, "PYTHONPATH": str(REPOSITORY)} | environment,
        start_new_session=True,
        **options,
    )


def submit(*arguments, **environment):
    """Run a module or script to its end. Returns its exit status and all that it printed."""
    with _confined(
        arguments, environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as run:
        try:
            output, _ = run.communicate(timeout=PATIENCE)
        finally:
            run.kill()
    return run.returncode, output


def service(*arguments, port=None, **environment):
    """A module that runs, and listens on `port`, until the block ends. Then its children end too."""
    return _running(_confined(arguments, environment), port)


def listening(command, port):
    """The same for any program that listens on loopback alone."""
    return _running(subprocess.Popen(command, start_new_session=True), port)


@contextmanager
def _running(process, port):
    with process:
        try:
            wait_for(lambda: port is None or process.poll() is not None or _listens(port))
            assert process.poll() is None
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def unpacked(graph):
    """The bytes of a job's graph, followed by those of the compressed pickles in it."""
    pickles = re.findall(rb"QlpoO[\w+/]+", graph)  # How base64 spells the start of bzip2.
    assert pickles
    whole = (base64.b64decode(text + b"A" * (-len(text) % 4)) for text in pickles)
    return graph + b"".join(bz2.BZ2Decompressor().decompress(data) for data in whole)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
