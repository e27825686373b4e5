"""A reader in two stages: a word-level network chooses sentences, and an encoder reads only those.

One sentence answers nine SQuAD questions in ten (Min et al. 2018), so the encoder reads a small
part of the passage. Both stages then vote. On the words that the encoder read, with weight w,

    logit = (1 - w)·first + w·(log softmax(second) + log Σ exp(first))

for the start, and for the end. So those words share out what the first stage gave them all, less
where the two disagree, and every other word keeps the first stage's logit. If the first stage is
sure enough, the encoder does not run at all.

Such an export is its first stage's ordinary folder, with the encoder's ordinary folder inside it.
"""

import math
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from qafeatures.archive_format import asset_path
from qafeatures.corpus import Example
from qafeatures.corpus.fingerprint import FINGERPRINT_FILE, read_fingerprint
from qafeatures.errors import SetupError
from qafeatures.runtime.documents.passages import excerpt
from qafeatures.runtime.encoder_network import PieceNetwork
from qafeatures.runtime.inputs import TextInputs
from qafeatures.runtime.manifest import (
    SECOND_STAGE,
    ExportManifest,
    SecondStage,
    copy_export,
    part_path,
    read_manifest,
)
from qafeatures.runtime.spans.decoding import EndLogits, log_total
from qafeatures.runtime.word_network import Each, RunGraphs, WordNetwork
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.pair import Pair


class TwoStageNetwork:
    """Gives start and end logits for every word of a passage, in the first stage's form.

    Args:
        folder: The export.
        manifest: Its `reader.json`.
        inputs: Computes the first stage's features.
        packages: The packages whose code the second stage may run.
    """

    #: The encoder reads too little at a time to share, so threads take whole questions.
    shares_threads = False

    def __init__(
        self, folder: Path, manifest: ExportManifest, inputs: TextInputs, packages: Sequence[str]
    ) -> None:
        assert manifest.second_stage is not None
        self._keys, self._null = manifest.second_stage, int(manifest.null_token)
        self._first = WordNetwork(folder, manifest, inputs)
        self.word_vectors = self._first.word_vectors

        inner = part_path(folder, SECOND_STAGE)
        encoder = read_manifest(inner)
        self._second_inputs = TextInputs(inner, encoder, packages)
        self._second = PieceNetwork(inner, encoder, self._second_inputs, threads=1)
        self._second_null = int(encoder.null_token)
        #: The null token's place, if the encoder has a vote on it. One that never learnt to
        #: abstain has none.
        self._voted_null = np.arange(int(manifest.null_token and encoder.abstains))

    def prepare(self, pair: Pair) -> RunGraphs:
        """Compute the first stage's inputs, and return a function that runs both stages."""
        return partial(self._logits, pair, self._first.prepare(pair))

    def start_logits(self, pair: Pair) -> NDArray:
        """Each word's logit as an answer's start, from the second stage alone."""
        logits = self._read_again(pair, np.arange(len(pair.passage)))
        return logits[0, len(self._voted_null) :]

    def _logits(self, pair: Pair, first: RunGraphs, each: Each) -> tuple[NDArray, EndLogits]:
        starts, ends = first(each)
        if self._is_sure(starts, ends):
            return starts, ends
        words = choose_words(pair.passage, starts[0, self._null :], self._keys)
        second = self._read_again(pair, words)
        second_starts, second_ends = second - log_total(second)[:, None]
        places, weight = np.concatenate([self._voted_null, words + self._null]), self._keys.weight

        def mix(logits: NDArray, log_probabilities: NDArray) -> NDArray:
            mixed, own = logits.copy(), logits[0, places]
            mixed[0, places] = (1 - weight) * own + weight * (log_probabilities + log_total(own))
            return mixed

        if callable(ends):
            return mix(starts, second_starts), lambda start: mix(ends(start), second_ends)
        return mix(starts, second_starts), mix(ends, second_ends)

    def _is_sure(self, starts: NDArray, ends: EndLogits) -> bool:
        """Whether the first stage's best span is so likely that the encoder need not run."""
        limit, start = math.log(self._keys.skip_above), starts.argmax(axis=1)
        likeliest = starts.max() - log_total(starts[0])
        if likeliest <= limit:
            return False
        (end_logits,) = ends(start) if callable(ends) else ends
        return likeliest + end_logits.max() - log_total(end_logits) > limit

    def _read_again(self, pair: Pair, words: NDArray) -> NDArray:
        """The encoder's start and end logits when it reads only `words`, as (2, places).

        The places are the null token, if it has a vote on that, and then those words. It cuts the
        excerpt into words of its own, so they are matched with the first stage's by characters.
        """
        parts, offsets = _parts(pair.passage, words)
        asked = Example(None, pair.passage.text, pair.question.text)
        (question,) = self._second_inputs.prepare([excerpt(asked, parts)])
        starts, ends = self._second.logits(question.pair, map)
        firsts, lasts = question.pair.passage.tokens_at(offsets) + self._second_null
        found = []
        for logits, places in (starts, firsts), (ends, lasts):
            found.append(logits[0, np.concatenate([self._voted_null, places])])
        return np.stack(found)


def choose_words(passage: AnnotatedText, start_logits: NDArray, keys: SecondStage) -> NDArray:
    """The positions, in order, of the words in the sentences that the second stage reads.

    Sentences are taken from the likeliest down, until they hold `keys.coverage` of the start's
    probability, or the next would pass `keys.most_words`. A longer sentence counts as several.
    """
    firsts = np.array(
        [at for each in passage.sentences for at in range(each.start, each.stop, keys.most_words)]
    )
    lengths = np.diff(firsts, append=len(passage))
    shares = np.add.reduceat(np.exp(start_logits - log_total(start_logits)), firsts)
    order = np.argsort(-shares, kind="stable")
    wanted = shares[order].cumsum() - shares[order] < keys.coverage
    chosen = np.zeros(len(firsts), bool)
    chosen[order] = wanted & (lengths[order].cumsum() <= keys.most_words)
    return np.flatnonzero(chosen.repeat(lengths))


def _parts(passage: AnnotatedText, words: NDArray) -> tuple[list[tuple[int, str]], NDArray]:
    """The start and text of each unbroken run of `words`, and the words' (words, 2) offsets in
    those texts when they are joined with spaces."""
    parts, moved, length = [], [], 0
    for run in np.split(words, np.flatnonzero(np.diff(words) > 1) + 1):
        offsets = passage.offsets[run]
        start, end = int(offsets[0, 0]), int(offsets[-1, 1])
        parts.append((start, passage.text[start:end]))
        moved.append(offsets + (length - start))
        length += end - start + 1
    return parts, np.concatenate(moved)


def add_second_stage(folder: Path, encoder: Path, keys: SecondStage) -> None:
    """Put an encoder behind a word-level reader, in place of any that it has.

    Args:
        folder: The word-level export, which is changed. A calibration in it would no longer hold.
        encoder: The encoder's export, which is copied.
        keys: What the encoder reads, and how much its vote counts.
    """
    first, second = read_manifest(folder), read_manifest(encoder)
    if first.kind != "words":
        raise SetupError("The first stage must be a word-level reader, and this is an encoder.")
    if second.kind != "pieces":
        raise SetupError("The second stage must be an encoder, and this is a word-level reader.")
    if second.text.precomputed:
        raise SetupError(
            f'The encoder reads the precomputed feature "{second.text.precomputed[0]}", which a '
            "second stage cannot. Give that feature to the first stage."
        )
    shutil.rmtree(folder / SECOND_STAGE, ignore_errors=True)
    copy_export(encoder, folder / SECOND_STAGE)
    # The reader as a whole has one fingerprint.
    (read_fingerprint(folder) | read_fingerprint(encoder)).write(folder)
    asset_path(folder / SECOND_STAGE, FINGERPRINT_FILE).unlink(missing_ok=True)
    longest = max(each.decoder["max_answer_tokens"] for each in (first, second))
    decoder = first.decoder | {"max_answer_tokens": longest}
    first.write(folder, second_stage=keys, decoder=decoder)
