"""An exported network that reads word vectors: BiDAF, FastQA or the layered one.

The vectors are looked up outside the graph, in a table that is memory-mapped.
"""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qafeatures.archive_format import asset_path
from qafeatures.errors import MissingPiece
from qafeatures.files import cache_directory, file_hash, write_text
from qafeatures.runtime.compact_vectors import CompactVectors
from qafeatures.runtime.graphs import Arrays, Graph, named
from qafeatures.runtime.inputs import VECTORS, WORDS, TextInputs
from qafeatures.runtime.manifest import (
    COMPACT_VECTORS,
    END_GRAPH,
    READ_GRAPH,
    ExportManifest,
    LinkedVectors,
    damaged,
    part_path,
)
from qafeatures.runtime.spans.decoding import Logits, log_total
from qafeatures.runtime.spans.windows import Window, cover
from qafeatures.runtime.vector_tables import DAMAGE, load_table
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.pair import Pair
from qafeatures.text.pipelines import NO_ROW, PipelineVectors, install_command, vector_files


class WordTable:
    """A table of word vectors, and a way to find each word's row in it."""

    table: NDArray

    def rows(self, text: AnnotatedText, arrays: Arrays) -> NDArray:
        """Each word's row, or `NO_ROW`. `arrays` are the text's features."""
        raise NotImplementedError

    def vectors(self, rows: NDArray) -> NDArray:
        """The vectors in `rows`, rounded to half precision as in training. `NO_ROW` gives zeros."""
        found = self.table[rows].astype(np.float16, copy=False).astype(np.float32)
        found[rows == NO_ROW] = 0
        return found


class SavedTable(WordTable):
    """The archive's own table, whose rows go by the words' ids."""

    def __init__(self, folder: Path, namespace: str) -> None:
        path = asset_path(folder, f"vectors-{namespace}.npz")
        try:
            arrays = load_table(path)
        except DAMAGE as error:
            raise damaged(path, error) from None
        self._rows, self.table = arrays["rows"], np.asarray(arrays["table"])

    def rows(self, text: AnnotatedText, arrays: Arrays) -> NDArray:
        return self._rows[arrays[f"{WORDS}.{WORDS}"]]


class PipelineTable(PipelineVectors, WordTable):
    """An installed spaCy pipeline's table, whose rows go by the words themselves."""

    def rows(self, text: AnnotatedText, arrays: Arrays) -> NDArray:
        return text.once(self, None, lambda: self.find(text.words))


class CompactTable(CompactVectors, PipelineTable):
    """The export's own compact copy of a spaCy pipeline's table."""


@lru_cache(maxsize=1)
def _installed_table(pipeline: str, sha256: str) -> PipelineTable:
    """Readers share it, since its index takes a third of a second to load. The hash is the key."""
    return PipelineTable(pipeline)


def _open_table(folder: Path, vectors: LinkedVectors | str | None) -> WordTable | None:
    if not isinstance(vectors, LinkedVectors):
        return None if vectors is None else SavedTable(folder, vectors)
    if vectors.compact:
        return CompactTable(part_path(folder, COMPACT_VECTORS))
    check_link(vectors)
    return _installed_table(vectors.pipeline, vectors.sha256)


def check_link(link: LinkedVectors) -> None:
    """Raise MissingPiece unless the installed pipeline has the vectors that a reader needs."""
    if vectors_hash(link.pipeline) != link.sha256:
        raise MissingPiece(
            f"The word vectors in {link.pipeline} are not those that this reader was trained on: "
            "they are damaged, or from another version. Uninstall that package, and run "
            f"`{install_command(link.pipeline)}`."
        )


def vectors_hash(pipeline: str) -> str:
    """The hash of a pipeline's vectors. That takes a second, so it is cached until they change."""
    files = vector_files(pipeline)
    stamps = [(file.resolve(), file.stat().st_size, file.stat().st_ctime_ns) for file in files]
    kept = cache_directory() / f"vectors-{_digest(repr(stamps))[:24]}.sha256"
    with suppress(OSError, ValueError):
        if len(digest := kept.read_text(encoding="ascii")) == 64:
            return digest
    digest = _digest(" ".join(map(file_hash, files)))
    with suppress(OSError):
        write_text(kept, digest)
    return digest


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


#: `map`, perhaps over several threads.
Each = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
#: Runs the graphs on a question whose inputs are ready, and gives the logits of a batch of one.
RunGraphs = Callable[[Each], Logits]


class WordNetwork:
    """Runs the graphs of the export in `folder`, on the feature arrays that `inputs` gives."""

    #: An LSTM's steps are too small to share, so threads take whole questions or windows.
    shares_threads = False

    def __init__(self, folder: Path, manifest: ExportManifest, inputs: TextInputs) -> None:
        self._manifest, self._inputs = manifest, inputs
        self._words = _open_table(folder, manifest.vectors)
        self._last: tuple[AnnotatedText, NDArray] | None = None
        self._read = Graph(folder / READ_GRAPH)
        self._end = Graph(folder / END_GRAPH, keep_memory=False)

    def prepare(self, pair: Pair) -> RunGraphs:
        """Compute a question's inputs, and return a function that runs the graphs on them."""
        passage, question = (self._side(pair, side) for side in ("passage", "question"))
        asked, manifest = question(slice(None)), self._manifest
        windows = cover(0, len(pair.passage), manifest.window_size, manifest.window_overlap)

        def read(window: Window) -> list[NDArray]:
            return self._read({**passage(slice(window.start, window.end)), **asked})

        return lambda each: self._logits(*self._merge(windows, each(read, windows)))

    def word_vectors(self, text: AnnotatedText, tokens: NDArray) -> NDArray | None:
        """The vectors of a text's `tokens`, or None unless the table is a spaCy pipeline's."""
        words = self._words
        if not isinstance(words, PipelineTable):
            return None
        return words.vectors(words.rows(text, {})[tokens])

    def _logits(self, starts: NDArray, states: NDArray) -> Logits:
        if not self._manifest.conditional_end:
            return starts[None], self._end({"end_states": states})[0][None]

        def end_logits(start: NDArray) -> NDArray:
            (logits,) = self._end({"end_states": states, "starts": start[0]})
            return (logits - log_total(logits))[None]

        return starts[None], end_logits

    def _side(self, pair: Pair, side: str) -> Callable[[slice], Arrays]:
        """A function from a slice of the passage's or the question's tokens to graph inputs.

        A long passage's vectors would be large, so they are looked up for one window at a time.
        """
        text, words = getattr(pair, side), self._words
        arrays = self._inputs.arrays(text, pair)
        if words is None:
            return lambda tokens: named(side, arrays, tokens)
        rows = words.rows(text, arrays)
        if side == "passage" and len(text) <= self._manifest.window_size:
            arrays[VECTORS] = self._passage_vectors(text, rows)
            return lambda tokens: named(side, arrays, tokens)
        return lambda tokens: (
            named(side, arrays, tokens) | named(side, {VECTORS: words.vectors(rows[tokens])})
        )

    def _passage_vectors(self, text: AnnotatedText, rows: NDArray) -> NDArray:
        """A passage's vectors. The last result is kept, as a passage's questions come together."""
        last = self._last
        if last is None or last[0] is not text:
            assert self._words is not None
            self._last = last = text, self._words.vectors(rows)
        return last[1]

    def _merge(self, windows: Sequence[Window], outputs: Iterable[list[NDArray]]) -> list[NDArray]:
        """Join the windows' outputs. The null token's come from the lowest no-answer logit."""
        if len(windows) == 1:
            return next(iter(outputs))
        null = int(self._manifest.null_token)
        merged: list[NDArray] = []
        for window, parts in zip(windows, outputs, strict=True):
            weakest = not merged or parts[0][0] < merged[0][0]
            merged = merged or [
                np.empty((null + windows[-1].end, *part.shape[1:]), part.dtype) for part in parts
            ]
            for whole, part in zip(merged, parts, strict=True):
                whole[null + window.own_start : null + window.own_end] = part[window.kept(null)]
                if weakest:
                    whole[:null] = part[:null]
        return merged
