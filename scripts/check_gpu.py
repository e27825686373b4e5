"""Check training, prediction and a study on this machine's GPUs, and print a table to send back.

    python scripts/check_gpu.py

It needs the test tools, which `scripts/test` installs. With no GPU, the GPU's cases are skipped.
"""

import os
import platform
import sys
from collections import Counter, defaultdict
from pathlib import Path

import pytest
import torch

OUTCOMES = ("passed", "failed", "skipped")


class Tally:
    def __init__(self) -> None:
        self.checks: dict[str, Counter] = defaultdict(Counter)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        name = report.head_line.partition("[")[0].removeprefix("test_").replace("_", " ")
        self.checks[name]["seconds"] += report.duration
        if report.when == "call" or not report.passed:
            self.checks[name][report.outcome] += 1


def main() -> int:
    os.chdir(Path(__file__).parent.parent)
    tally = Tally()
    status = pytest.main(["tests/test_cuda.py", "-q", "--tb=short", *sys.argv[1:]], [tally])
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    gpus = ", ".join(map(torch.cuda.get_device_name, range(count))) or "no usable GPU"
    print(f"\nPython {platform.python_version()}, torch {torch.__version__}, {gpus}\n")
    print("| Check | Passed | Failed | Skipped | Seconds |\n|---|--:|--:|--:|--:|")
    for name, counts in tally.checks.items():
        cells = " | ".join(str(counts[outcome]) for outcome in OUTCOMES)
        print(f"| {name} | {cells} | {counts['seconds']:.0f} |")
    return status or not count


if __name__ == "__main__":
    sys.exit(main())
