import os
from pathlib import Path

import pytest

# Set before any test starts a process, so that no storage client ever looks beyond the servers on loopback.
os.environ |= {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "GCSFS_NO_TELEMETRY": "1",
    "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
    "NO_PROXY": "127.0.0.1",
    "no_proxy": "127.0.0.1",
}


@pytest.fixture(scope="session", autouse=True)
def _compiled():
    """Once, and not by several processes at a time."""
    from spot.tracking import compile_kernels

    compile_kernels()


@pytest.fixture(scope="session")
def shared():
    """The folder of real footage and annotations, which may not be redistributed."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "footage").is_dir():
        pytest.skip("the real footage and annotations are not in ../shared")
    return folder
