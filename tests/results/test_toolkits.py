"""docs/comparing.md on generated sequences: its commands, and the examples that the toolkits run."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from pipelines.cli.main import main
from spot import tables
from tests.support.runs import REPOSITORY
from tests.support.toolkits import drifting, got10k_split, otb_sequence, vot_sequences, write_lines

pytestmark = pytest.mark.slow
EXAMPLES = REPOSITORY / "examples"
SEQUENCES = {"first": drifting(25), "second": drifting(20, (14, 30))}
# What `vot evaluate SPOT` does once it has asked the web for a newer version.
VOT_EVALUATE = """
from argparse import Namespace
from vot.utilities.cli import do_evaluate

do_evaluate(Namespace(workspace=".", trackers=["SPOT"], experiments=None, force=False, persist=False))
"""


def run_on_loopback(script, *arguments, **variables):
    path = os.pathsep.join([str(REPOSITORY), os.environ.get("PYTHONPATH", "")])
    command = [sys.executable, "-m", "tests.support.confined", str(script), *arguments]
    return subprocess.check_output(command, env=os.environ | variables | {"PYTHONPATH": path}, text=True)


def summary(data_set):
    assert main(["evaluate", data_set, "results", "-o", "out"]) == 0
    (row,) = tables.read_table("out", "summary").to_pylist()
    assert (row["variant"], row["videos"], row["overlap_50"]) == ("SPOT", 2, 1)
    return row


def test_the_got10k_toolkit_runs_spot_and_reports_what_spot_evaluate_does(tmp_path, monkeypatch):
    pytest.importorskip("got10k", reason="got10k is not installed")
    monkeypatch.chdir(tmp_path)
    got10k_split(tmp_path / "data/val", SEQUENCES)
    said = run_on_loopback(EXAMPLES / "got10k_toolkit.py", "data", MPLBACKEND="agg")
    row = summary("data")
    assert said.splitlines()[-1] == f"AO {row['got10k_ao']:.3f}, SR {row['got10k_sr_50']:.3f}"


def test_the_vot_toolkit_runs_spot(tmp_path, monkeypatch):
    pytest.importorskip("vot", reason="vot-toolkit is not installed")
    monkeypatch.chdir(shutil.copytree(EXAMPLES / "vot", tmp_path / "workspace"))
    vot_sequences(tmp_path / "workspace/sequences", SEQUENCES)
    files = {
        "config.yaml": "stack: ./stack.yaml\nregistry:\n- ./trackers.ini\n",
        "stack.yaml": "title: One pass\nexperiments:\n  baseline:\n    type: unsupervised\n",
        "evaluate.py": VOT_EVALUATE,
    }
    for name, text in files.items():
        (tmp_path / "workspace" / name).write_text(text)
    # The toolkit replaces the tracker's PYTHONPATH, so this checkout must be among its `paths`.
    registry = tmp_path / "workspace/trackers.ini"
    registry.write_text(
        registry.read_text().replace(
            "paths = .", f"paths = .{os.pathsep}{REPOSITORY}{os.pathsep}{os.environ.get('PYTHONPATH', '')}"
        )
    )
    run_on_loopback("evaluate.py", VOT_RESULTS_BINARY="false")
    assert summary("sequences")["boxes"] == 24 + 19
    confidences = (tmp_path / "workspace/results/SPOT/baseline/first/first_001_confidence.value").read_text()
    assert min(map(float, confidences.split())) > 0.5


def test_the_commands_of_the_manual_work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, boxes in SEQUENCES.items():
        otb_sequence(tmp_path / "OTB" / name, boxes)
        write_lines(tmp_path / f"results/Still/{name}.txt", [boxes[0]] * len(boxes))
    page = (REPOSITORY / "docs/comparing.md").read_text()
    first, by_attribute = (block.splitlines() for block in re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    assert [main(line.split()[1:]) for line in first] == [0] * len(first)
    header, *rows = (tmp_path / "otb.csv").read_text().splitlines()
    (tmp_path / "otb.csv").write_text("\n".join([f"{header},attributes", *(f"{row},blur" for row in rows)]))
    assert [main(line.split()[1:]) for line in by_attribute] == [0, 0]
    (own,) = tables.read_table("out/spot", "summary").to_pylist()
    assert f"[{own['otb_success_auc']:.3f}] SPOT" in (tmp_path / "out/scores/plots/success.svg").read_text()
    assert (tmp_path / "out/attributes/plots/success-attributes-blur.pdf").exists()
