"""What depends on the hardware: precision, transfers, and the set-up of a CPU process."""

import ctypes
import functools
import os
import platform
import re
import shutil
import subprocess
import sys
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from numpy.typing import NDArray

from qafeatures.errors import SetupError

PRECISIONS = ("auto", "fp32", "bf16")

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def choose_device(
    named: int | None, remedy: str = "Remove trainer.cuda_device, or set it to -1"
) -> int:
    """The device that the user named, or else the first GPU that works, or else -1, the CPU.

    If a named GPU cannot compute, this raises a SetupError that ends with `remedy`.
    """
    if named is not None:
        if named >= 0 and (fault := gpu_fault(named)):
            raise SetupError(f"GPU {named} cannot be used: {fault}. {remedy} for the CPU.")
        return named
    return next(_working(map(gpu_fault, range(torch.cuda.device_count()))), -1)


def usable_gpus() -> list[int]:
    """The GPUs that work. Each is tried in another process, so that this one never starts CUDA."""
    count = torch.cuda.device_count()
    with ThreadPoolExecutor() as pool:
        return list(_working(pool.map(_fault_elsewhere, range(count))))


def _working(faults: Iterable[str | None]) -> Iterator[int]:
    """The numbers of the GPUs with no fault. Each faulty one is reported on standard error."""
    if not torch.backends.cuda.is_built() and shutil.which("nvidia-smi"):
        advice = "Run `pip uninstall torch torchvision`, then `qafeatures setup`"
        print(
            f"This machine has a GPU, but this PyTorch is a CPU build. {advice}.", file=sys.stderr
        )
    found = False
    for device, fault in enumerate(faults):
        if fault:
            last = not found and device == torch.cuda.device_count() - 1
            lead = "Using the CPU, since " if last else ""
            print(f"{lead}GPU {device} cannot be used: {fault}.", file=sys.stderr)
        else:
            found = True
            yield device


def _fault_elsewhere(device: int) -> str | None:
    code = f"from {__name__} import gpu_fault; print(gpu_fault({device}) or '')"
    tried = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True)
    if tried.returncode:
        return f"trying it ended with status {tried.returncode}"
    return tried.stdout.strip() or None


def gpu_fault(device: int) -> str | None:
    """Why a GPU cannot compute, or None. A GPU is listed even if its driver is too old for torch.

    This starts CUDA, which no process that is forked afterwards can then use.
    """
    if device >= (count := torch.cuda.device_count()):
        return f"torch finds {count} GPUs"
    try:
        with warnings.catch_warnings(action="ignore"):  # they repeat the error at length
            torch.ones(1, device=torch.device("cuda", device)).add(1).item()
    except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
        return str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
    return None


def seed_device(device: torch.device, seed: int) -> None:
    """Seed the CPU and this device. `torch.cuda.manual_seed` alone seeds the current GPU."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(seed)


def send(values: list | NDArray, device: torch.device) -> torch.Tensor:
    """Python numbers or an array as a tensor on the device, without waiting for the device."""
    return torch.as_tensor(values, device="cpu").to(device, non_blocking=True)


def uses_bf16(precision: str, device: torch.device, training: bool) -> bool:
    """Whether a model with this `precision` computes in bf16 on `device`.

    Only training can be forced to emulate bf16, since an archive may predict on any machine.
    """
    return precision != "fp32" and (has_native_bf16(device) or (training and precision == "bf16"))


@functools.cache
def has_native_bf16(device: torch.device) -> bool:
    """Whether the hardware has bf16. Elsewhere torch emulates it, many times slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return (
        device.type == "cpu"
        and torch.cpu._is_avx512_bf16_supported()
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def describe_device(device: int) -> str:
    """The device's name, in enough detail to tell whether two runs' timings are comparable.

    Virtual machines give many processors one name, so the instruction set is part of it.
    """
    if device >= 0:
        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    instructions = torch.backends.cpu.get_cpu_capability()
    if has_native_bf16(torch.device("cpu")):
        instructions += " and bf16"
    threads = torch.get_num_threads()
    name = named[1] if named else platform.machine()
    return f"{name} with {instructions}, {threads} thread{'s' * (threads != 1)}"


def tune_process() -> None:
    """Set up the whole process for fast training. Call it before torch's first parallel work.

    It flushes denormal numbers to zero: gradients fade into them through an LSTM, and many
    processors handle them slowly. It also tells glibc to keep large freed blocks, which the next
    step would otherwise have to fault in again.
    """
    torch.set_flush_denormal(True)
    if libc := _glibc():
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_ARENA_MAX, 1)  # only the main arena can hold blocks over 64 MB
        libc.mallopt(_M_TRIM_THRESHOLD, 1 << 30)


def release_freed_memory() -> None:
    """Return freed memory to the system. The blocks that `tune_process` keeps slowly fragment."""
    if libc := _glibc():
        libc.malloc_trim(0)


@functools.cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def share_threads(processes: int) -> None:
    """Divide torch's threads among `processes`, unless `OMP_NUM_THREADS` has set their number.

    Threads that outnumber the cores spin at every barrier, which makes a step many times slower.
    """
    if "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(max(1, torch.get_num_threads() // processes))
