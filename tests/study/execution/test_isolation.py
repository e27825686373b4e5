"""Which process sees which GPU, and what the user's environment may not change."""

import multiprocessing
import os
import shutil
import subprocess
import sys

import pytest

from qafeatures.study.execution import isolation
from tests.study.running import arguments, write_study

#: One GPU, under a driver that is too old for torch.
STUBS = {
    "libnvidia-ml.so.1": "int nvmlInit() { return 0; }"
    "int nvmlDeviceGetCount_v2(unsigned *n) { *n = 1; return 0; }",
    "libcuda.so.1": "int cuInit(unsigned flags) { return 0; }"
    "int cuDriverGetVersion(int *version) { *version = 12040; return 0; }",
}


def test_a_run_on_a_gpu_is_spawned_with_the_users_own_environment(monkeypatch):
    methods, get_context = [], multiprocessing.get_context
    monkeypatch.setattr(
        multiprocessing, "get_context", lambda m: methods.append(m) or get_context(m)
    )
    assert isolation.call("os:getenv", "PYTORCH_NVML_BASED_CUDA_CHECK", device=0) is None
    assert methods == ["spawn"]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize("visible", ["0", "MIG-0"])
def test_a_study_under_an_old_driver_runs_on_the_cpu(visible, tmp_path):
    for name, source in STUBS.items():
        command = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{name}", "-o", tmp_path / name]
        subprocess.run([*command, "-x", "c", "-"], input=source.encode(), check=True)
    stubbed = os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": visible}
    command = [
        sys.executable,
        "-m",
        "qafeatures",
        *arguments(write_study(tmp_path, "variants: {}")),
    ]
    ended = subprocess.run(command, env=stubbed, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert len(list(tmp_path.glob("study/records/baseline-*"))) == 1
    assert visible != "0" or "Using the CPU, since GPU 0 cannot be used" in ended.stderr
