"""Records from Parquet, whose rows have the same layouts as JSON's."""

from collections.abc import Iterator
from pathlib import Path

from qafeatures.corpus.json_layouts import walk
from qafeatures.corpus.record import Fault, Record
from qafeatures.corpus.source import check_size
from qafeatures.errors import UserError


def read_parquet(path: Path, content: bytes) -> Iterator[Record]:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content))
        groups = (file.metadata.row_group(index) for index in range(file.num_row_groups))
        check_size(path, sum(group.total_byte_size for group in groups))
        number = size = 0
        for batch in file.iter_batches(batch_size=128, use_threads=False):
            size += batch.nbytes  # a repeated value is stored once, so the header understates
            check_size(path, size)
            for row in batch.to_pylist():
                number += 1
                yield from walk(row, f"row {number}")
    except Fault as fault:
        raise UserError(f"{path}: {fault}. Mend it there.") from None
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise UserError(
            f"{path} is a damaged Parquet file ({error}). Export or download it again."
        ) from None
