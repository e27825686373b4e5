"""Records from Parquet, whose rows have the same layouts as JSON's."""

from collections.abc import Iterator
from pathlib import Path

from qafeatures.corpus import limits
from qafeatures.corpus.columns import Columns
from qafeatures.corpus.json_layouts import walk
from qafeatures.corpus.record import Fault, Record
from qafeatures.corpus.source import check_size
from qafeatures.errors import UserError


def read_parquet(path: Path, content: bytes, columns: Columns | None = None) -> Iterator[Record]:
    import pyarrow
    import pyarrow.parquet

    columns = columns or Columns()
    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content))
        groups = (file.metadata.row_group(index) for index in range(file.num_row_groups))
        sizes = [group.total_byte_size for group in groups]
        check_size(path, sum(sizes))
        # A repeated value is stored once, so one row may be as large as its whole stored group.
        rows_at_once = min(1024, limits.MAX_DOCUMENT_BYTES // max([1, *sizes])) or 1
        number = size = 0
        for batch in file.iter_batches(rows_at_once, use_threads=False):
            for column in batch.columns:
                is_dictionary = pyarrow.types.is_dictionary(column.type)
                size += (column.dictionary_decode() if is_dictionary else column).nbytes
            check_size(path, size)
            for row in batch.to_pylist():
                number += 1
                yield from walk(row, f"row {number}", columns=columns)
    except Fault as fault:
        raise UserError(f"{path}: {fault}. Mend it there.") from None
    except MemoryError:
        raise UserError(f"{path} does not fit in memory. Divide it into smaller files.") from None
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise UserError(
            f"{path} is a damaged Parquet file ({error}). Export or download it again."
        ) from None
