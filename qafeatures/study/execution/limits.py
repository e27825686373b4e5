"""How much memory this process and its children may use."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil


def memory_limit(root: Path = Path("/")) -> int:
    """In bytes: the machine's, or less in a container or a Slurm job."""
    return min(psutil.virtual_memory().total, *_slurm_limits(), *_cgroup_limits(root), 1 << 62)


def _slurm_limits() -> Iterator[int]:
    """Slurm counts in megabytes, and 0 stands for all."""
    node, cpu, cpus = (
        int(value) if (value := os.environ.get(f"SLURM_{name}", "")).isdecimal() else 0
        for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    return (megabytes << 20 for megabytes in (node, cpu * cpus) if megabytes)


def _cgroup_limits(root: Path) -> Iterator[int]:
    """A limit may be set on this process's group or on any above it, in either version's tree."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                with suppress(OSError, ValueError):  # it is absent, or says "max"
                    yield int((root / "sys/fs/cgroup" / controllers / folder / name).read_text())
