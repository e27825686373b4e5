"""The named steps of scripts/quickstart and scripts/test."""

import subprocess
from pathlib import Path

ENVIRONMENT = Path(__file__).resolve().parents[1] / "scripts" / "environment.sh"


def test_a_step_is_quiet_until_it_fails(tmp_path):
    script = """
        set -euo pipefail
        source "$0"
        start_log runs/log
        step Counting seq 100 200
        step Breaking bash -c 'echo the cause >&2; exit 3'
        step Unreached true
    """
    done = subprocess.run(
        ["bash", "-c", script, ENVIRONMENT], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 3
    counting, breaking = done.stdout.splitlines()
    assert counting.startswith("==> Counting ... ")
    assert breaking == "==> Breaking ... failed"
    assert done.stderr == "the cause\nThe whole log is runs/log\n"
    assert "150\n" in (tmp_path / "runs" / "log").read_text()
