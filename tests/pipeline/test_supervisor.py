import os
import signal

import pytest

from spot import SpotError
from spot.jobs.settings import Task
from spot.jobs.supervision.supervisor import Listener, Supervisor
from tests.support.runs import wait_for


class Probe(Task):
    function = "probe:ask"


@pytest.fixture
def supervisor(tmp_path, monkeypatch):
    (tmp_path / "probe.py").write_text(
        "import os\ndef ask(worker):\n    print('by a library')\n    return os.getpid(), worker.cores\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    supervisor = Supervisor(Probe())
    yield supervisor
    supervisor.stop()


def test_a_worker_is_used_again_is_given_the_spare_cores_and_may_die_while_idle(supervisor):
    supervisor.expect(1, 6, Listener())
    first, cores = supervisor.call("video", 60, "probe:ask")
    assert cores == 6
    supervisor.expect(9, 1, Listener())
    assert supervisor.call("video", 60, "probe:ask") == (first, 1)

    os.kill(first, signal.SIGKILL)
    wait_for(lambda: os.waitid(os.P_PID, first, os.WEXITED | os.WNOHANG | os.WNOWAIT))
    assert supervisor.call("video", 60, "probe:ask", attempts=1)[0] != first


def test_a_broken_installation_is_not_blamed_on_a_video(supervisor, tmp_path):
    (tmp_path / "fsspec.py").write_text("raise ImportError('half installed')")
    with pytest.raises(SpotError, match=r"a worker cannot start: .*half installed"):
        supervisor.call("video", 60, "probe:ask", attempts=3)
