"""A table of vectors on disk, which runs map and link, so that they share one copy of it.

A table is two files. `NAME.npy` holds the bare half-precision matrix. `NAME.npz` holds its CRC
and the arrays that index it, and is written last. In archive format 1, `NAME.npz` held the matrix.
"""

import mmap
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from qafeatures.archive_format import ASSETS, asset_path
from qafeatures.files import atomic_path

Table = NDArray[np.float16]

#: What `load_table` raises when a file is missing or damaged.
DAMAGE = (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile)
_CHUNK = 1 << 20


def stream_table(path: Path, blocks: Iterable[NDArray]) -> Table:
    """Write the matrix of the table `path`, holding one block of rows at a time, and map it."""
    with atomic_path(_matrix(path)) as unfinished:
        _write(unfinished, blocks)
    return _map(_matrix(path))


def save_table(path: Path, table: Table, twins: Iterable[Path] = (), **arrays: NDArray) -> None:
    """Link to the file that `table` maps, or else to an equal one of `twins`, or else write it."""
    with atomic_path(_matrix(path)) as unfinished:
        if not any(_link(source, unfinished) for source in _copies(table, twins)):
            _write(unfinished, in_blocks(table))
    with atomic_path(path) as unfinished, unfinished.open("wb") as file:
        np.savez(file, allow_pickle=False, crc=_crc(_matrix(path)), **arrays)


def load_table(path: Path | IO[bytes]) -> dict[str, NDArray]:
    """The arrays that were saved, and the matrix as "table"."""
    with np.load(path) as saved:
        arrays = dict(saved)
    if "table" not in arrays:
        matrix = _matrix(Path(path if isinstance(path, str | Path) else path.name))
        if _crc(matrix) != arrays.pop("crc"):
            raise ValueError(f"{matrix.name} fails its checksum")
        arrays["table"] = _map(matrix)
    return arrays


def carry_over(source: Path, run: str | os.PathLike[str]) -> None:
    """Give `run` the tables of another run's folder, or of an unpacked archive."""
    for original in (source / ASSETS).glob("vectors-*"):
        with atomic_path(asset_path(run, original.name)) as unfinished:
            if not _link(original.resolve(), unfinished):
                shutil.copyfile(original, unfinished)


def in_blocks(table: NDArray) -> list[NDArray]:
    """Views of the table's rows, each of about a million values, to keep memory small."""
    return np.array_split(table, 1 + table.size // _CHUNK)


def _matrix(path: Path) -> Path:
    return path.with_suffix(".npy")


def _map(matrix: Path) -> Table:
    """Copy-on-write, since torch wants a writable array. Nothing writes, so pages stay shared."""
    return np.load(matrix, mmap_mode="c")


def _write(matrix: Path, blocks: Iterable[NDArray]) -> None:
    with matrix.open("wb") as file:
        rows = width = 0
        _write_header(file, rows, width)
        for block in blocks:
            rows, width = rows + len(block), block.shape[1]
            file.write(block.astype("<f2").tobytes())
        file.seek(0)
        _write_header(file, rows, width)  # numpy pads headers, so this one is as long


def _write_header(file: IO[bytes], rows: int, width: int) -> None:
    header = {"descr": "<f2", "fortran_order": False, "shape": (rows, width)}
    np.lib.format.write_array_header_1_0(file, header)


def _copies(table: Table, twins: Iterable[Path]) -> Iterator[Path]:
    if isinstance(table, np.memmap) and isinstance(table.base, mmap.mmap):  # so not a slice
        yield Path(str(table.filename))
    for twin in map(_matrix, twins):
        with suppress(*DAMAGE):
            if _equal(table, _map(twin)):
                yield twin


def _equal(first: Table, second: Table) -> bool:
    if (first.shape, first.dtype) != (second.shape, second.dtype):
        return False
    return all(map(np.array_equal, *(in_blocks(t.view(np.uint16)) for t in (first, second))))


def _link(source: Path, target: Path) -> bool:
    """False across file systems, and on those that have no hard links."""
    with suppress(OSError):
        if os.access(source, os.W_OK):  # `atomic_path` opens it for writing, to sync it
            target.hardlink_to(source)
    return target.exists()


def _crc(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        for chunk in iter(partial(file.read, _CHUNK), b""):
            crc = zlib.crc32(chunk, crc)
    return crc
