"""A spaCy pipeline's word vectors in a twentieth of the space, so that a reader can carry them.

Only the words that the pipeline lists first are kept, which in spaCy's own are the commonest. Each
vector is stored as its length and its direction. The direction is rounded by product quantization
(Jégou et al. 2011): each group of two values becomes one byte, which names one of 256 centroids.
"""

import warnings
from pathlib import Path

import numpy as np
import srsly
from numpy.typing import NDArray
from spacy.strings import get_string_id

from qafeatures.errors import SetupError
from qafeatures.runtime.manifest import COMPACT_VECTORS, LinkedVectors, damaged, read_manifest
from qafeatures.runtime.vector_tables import DAMAGE
from qafeatures.text.pipelines import PipelineVectors, is_listed, vector_files

#: With vectors of 300 values, this many rows take just under 20 MB.
MOST_ROWS = 119_000
_GROUP, _CENTROIDS = 2, 256
#: The centroids are fitted by this many rounds of k-means, on about this many rows.
_ROUNDS, _SAMPLE = 8, 12_000


class QuantizedRows:
    """Stands for a table of vectors: indexing it with an array of rows gives their vectors."""

    def __init__(self, codes: NDArray, centroids: NDArray, lengths: NDArray, width: int) -> None:
        self._codes, self._lengths, self._width = codes, lengths, width
        groups, count, self._group = centroids.shape
        self._centroids = centroids.reshape(-1, self._group)
        self._firsts = count * np.arange(groups)  # each group's first centroid

    def __getitem__(self, rows: NDArray) -> NDArray:
        groups = self._centroids.take(self._codes[rows] + self._firsts, axis=0)
        directions = groups.reshape(len(rows), self._group * len(self._firsts))[:, : self._width]
        return directions * self._lengths[rows, None]


class CompactVectors(PipelineVectors):
    """The vectors in a file that `add_compact_vectors` wrote, found as in the pipeline."""

    def __init__(self, path: Path) -> None:
        try:
            with path.open("rb") as file, np.load(file) as saved:
                self._rows = dict(zip(saved["keys"].tolist(), saved["rows"].tolist(), strict=True))
                parts = saved["codes"], saved["centroids"], saved["lengths"]
                self.table = QuantizedRows(*parts, int(saved["width"]))  # type: ignore[assignment]
        except DAMAGE as error:
            raise damaged(path, error) from None


def add_compact_vectors(folder: Path) -> None:
    """Give an export a compact copy of the spaCy pipeline's vectors that it links to."""
    manifest = read_manifest(folder)
    if not isinstance(link := manifest.vectors, LinkedVectors):
        raise SetupError(
            "Only the vectors of an installed spaCy pipeline can be made compact, and this reader "
            "links to none. Leave out --compact-vectors."
        )
    if not link.compact:
        table_file, keys_file = vector_files(link.pipeline)
        kept, index = _choose_rows(keys_file)
        arrays = _quantize(np.load(table_file, mmap_mode="r")[kept])
        arrays["keys"] = np.fromiter(index.keys(), np.uint64)
        arrays["rows"] = np.fromiter(index.values(), np.int32)
        np.savez(folder / COMPACT_VECTORS, allow_pickle=False, **arrays)
        manifest.write(folder, vectors=link.model_copy(update={"compact": True}))


def _choose_rows(keys_file: Path) -> tuple[list[int], dict[int, int]]:
    """The pipeline's rows to keep, and the place among them for each word's hash.

    A spelling that finds the same row in lower case is left out, which halves the index.
    """
    rows: dict[int, int] = srsly.read_msgpack(keys_file)

    def row_of(word: str) -> int | None:
        return rows.get(get_string_id(word))

    kept = list(dict.fromkeys(rows.values()))[:MOST_ROWS]
    places = {row: place for place, row in enumerate(kept)}
    index = {key: places[row] for key, row in rows.items() if row in places}
    for word in srsly.read_json(keys_file.with_name("strings.json")):
        if (row := row_of(word)) is not None and not is_listed(word, row, row_of):
            index.pop(get_string_id(word), None)
    return kept, index


def _quantize(table: NDArray) -> dict[str, NDArray]:
    """The arguments of a `QuantizedRows` that is close to `table`."""
    from scipy.cluster.vq import kmeans2, vq  # slow to import, and not needed for answering

    sample = _grouped(table[:: 1 + len(table) // _SAMPLE])
    count = min(_CENTROIDS, sample.shape[1])
    with warnings.catch_warnings(action="ignore"):  # of centroids that no point is nearest to
        fitted = [kmeans2(points, points[-count:], _ROUNDS)[0] for points in sample]
    centroids = np.stack(fitted)  # (groups, count, _GROUP)
    codes = [vq(*group)[0] for group in zip(_grouped(table), centroids, strict=True)]
    return {
        "codes": np.stack(codes, axis=1).astype(np.uint8),
        "centroids": centroids,
        "lengths": np.linalg.norm(table, axis=1).astype(np.float16),
        "width": np.array(table.shape[1]),
    }


def _grouped(vectors: NDArray) -> NDArray:
    """The vectors' directions, as (groups, vectors, _GROUP). Zeros fill the last group."""
    directions = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9)
    padded = np.pad(directions, ((0, 0), (0, -vectors.shape[1] % _GROUP)))
    return np.ascontiguousarray(padded.reshape(len(vectors), -1, _GROUP).swapaxes(0, 1))
