"""An exported encoder, which reads pieces and answers in words."""

from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from qafeatures.archive_format import asset_path
from qafeatures.runtime.graphs import Graph, named
from qafeatures.runtime.inputs import VECTORS, TextInputs
from qafeatures.runtime.manifest import (
    FEATURES_GRAPH,
    PIECE_SCALES,
    PIECE_TABLE,
    PIECE_TOKENIZER,
    READ_GRAPH,
    ExportManifest,
    damaged,
)
from qafeatures.runtime.pieces import Layout, PieceTokenizer, Pooling, lay_out
from qafeatures.runtime.spans.decoding import IMPOSSIBLE, Logits, log_total
from qafeatures.runtime.word_network import Each, RunGraphs
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.pair import Pair


class PieceNetwork:
    """Gives a passage's start and end logits from an exported encoder's graphs.

    Args:
        folder: The export.
        manifest: Its `reader.json`.
        inputs: Computes the features' values.
        threads: How many threads the encoder's graph may use.
    """

    #: One window is work enough for all the threads.
    shares_threads = True

    def __init__(
        self, folder: Path, manifest: ExportManifest, inputs: TextInputs, threads: int
    ) -> None:
        self._manifest, self._inputs = manifest, inputs
        try:
            self._table = np.asarray(np.load(path := asset_path(folder, PIECE_TABLE), "r"))
            self._scales = None
            if self._table.dtype == np.int8:
                self._scales = np.load(path := asset_path(folder, PIECE_SCALES))
            tokenizer = Tokenizer.from_file(str(path := asset_path(folder, PIECE_TOKENIZER)))
        except Exception as error:  # the tokenizers library raises this very class
            raise damaged(path, error) from None
        self._tokenizer = PieceTokenizer(tokenizer)
        self._read = Graph(folder / READ_GRAPH, threads)
        self._features = None
        if "features" in self._read.inputs:
            self._features = Graph(folder / FEATURES_GRAPH, keep_memory=False)

    def prepare(self, pair: Pair) -> RunGraphs:
        """Compute a question's inputs, and return a function that runs the encoder on them."""
        manifest = self._manifest
        pieces = self._tokenizer.pieces(pair.question), self._tokenizer.pieces(pair.passage)
        layout = lay_out(
            *pieces, self._tokenizer.frame, manifest.window_size, manifest.window_overlap
        )
        return partial(self._logits, pair, layout)

    def word_vectors(self, text: AnnotatedText, tokens: NDArray) -> None:
        """An encoder has vectors only for pieces, and none for words."""

    def _logits(self, pair: Pair, layout: Layout, each: Each) -> Logits:
        features, rows = self._feature_table(pair), layout.feature_rows(len(pair.passage))

        def read(window: slice) -> NDArray:
            vectors = self._vectors(layout.ids[window])
            inputs: dict[str, NDArray] = {"vectors": vectors, "types": layout.types[window]}
            if features is not None:
                inputs["features"] = features[rows[window]]
            return self._read(inputs)[0]

        firsts = layout.firsts.tolist()
        windows = [slice(at, at + size) for at, size in zip(firsts, layout.lengths, strict=True)]
        logits = np.concatenate(list(each(read, windows)))  # (positions, 2, depths)
        words = np.full((2, len(pair.passage)), IMPOSSIBLE, logits.dtype)
        first, last = layout.words  # a word at either end may have no piece
        words[:, first:last] = _pool(logits[:, 0], layout.starts), _pool(logits[:, 1], layout.ends)
        if self._manifest.null_token:
            nulls = logits[firsts, :, 0]
            words = np.hstack([nulls[nulls.sum(axis=1).argmin(), :, None], words])
        return words[:1], words[1:]

    def _vectors(self, ids: NDArray) -> NDArray:
        vectors = self._table[ids].astype(np.float32, copy=False)
        return vectors if self._scales is None else vectors * self._scales[ids, None]

    def _feature_table(self, pair: Pair) -> NDArray | None:
        if self._features is None:
            return None
        inputs: dict[str, NDArray] = {}
        for side, text in ("passage", pair.passage), ("question", pair.question):
            arrays = self._inputs.arrays(text, pair)
            if f"{side}.{VECTORS}" in self._features.inputs:
                ids, counts = self._tokenizer.pieces(text).by_word()
                sums = np.add.reduceat(self._vectors(ids), counts.cumsum() - counts)
                arrays[VECTORS] = sums / counts[:, None].astype(np.float32)
            inputs |= named(side, arrays)
        return self._features(inputs)[0]


def _pool(logits: NDArray, pooling: Pooling) -> NDArray:
    pooled = logits[pooling.positions, pooling.depths]
    return log_total(np.where(pooling.present, pooled, IMPOSSIBLE))
