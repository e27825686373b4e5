"""Records from Parquet, whose rows have the same layouts as JSON's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qafeatures.corpus import limits
from qafeatures.corpus.columns import Columns
from qafeatures.corpus.json_layouts import walk
from qafeatures.corpus.record import Fault, Record
from qafeatures.corpus.source import check_size
from qafeatures.errors import UserError


def read_parquet(path: Path, content: bytes, columns: Columns) -> Iterator[Record]:
    import pyarrow
    import pyarrow.parquet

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
            fields = [field.with_type(_without_times(field.type)) for field in batch.schema]
            for row in batch.cast(pyarrow.schema(fields)).to_pylist():
                number += 1
                yield from walk(row, f"row {number}", None, columns)
    except Fault as fault:
        raise UserError(f"{path}: {fault}. Mend it there.") from None
    except MemoryError:
        raise UserError(f"{path} does not fit in memory. Divide it into smaller files.") from None
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise UserError(
            f"{path} is a damaged Parquet file ({error}). Export or download it again."
        ) from None


def _without_times(kind: Any) -> Any:
    """The type with integers for its times, since Python's own hold no nanoseconds."""
    import pyarrow

    if getattr(kind, "unit", None) in ("us", "ns") or pyarrow.types.is_timestamp(kind):
        return pyarrow.int64()
    if pyarrow.types.is_struct(kind):
        return pyarrow.struct([field.with_type(_without_times(field.type)) for field in kind])
    if pyarrow.types.is_map(kind):
        return pyarrow.map_(kind.key_type, _without_times(kind.item_type))
    if pyarrow.types.is_list(kind) or pyarrow.types.is_large_list(kind):
        return pyarrow.large_list(_without_times(kind.value_type))
    return kind
