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
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from qafeatures.archive_format import asset_path
from qafeatures.corpus import Example
from qafeatures.corpus.fingerprint import FINGERPRINT_FILE, read_fingerprint
from qafeatures.errors import SetupError
from qafeatures.runtime.documents.passages import excerpt
from qafeatures.runtime.manifest import (
    SECOND_STAGE,
    ExportManifest,
    SecondStage,
    copy_export,
    read_manifest,
)
from qafeatures.runtime.spans.decoding import IMPOSSIBLE, Logits, log_total
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.pair import Metadata, Pair

if TYPE_CHECKING:
    from qafeatures.runtime.engine import Engine


class SecondReading:
    """Has an encoder read the sentences that a first stage likes best, and mixes their logits.

    Args:
        first: The `reader.json` of the whole reader, which is its first stage's.
        engine: Runs the encoder.
    """

    def __init__(self, first: ExportManifest, engine: "Engine") -> None:
        assert first.second_stage is not None
        self.keys, self.engine = first.second_stage, engine
        self._first_null, self._second_null = int(first.null_token), int(engine.manifest.null_token)
        #: The null token's place, if the encoder has a vote on it. One that never learnt to
        #: abstain has none.
        self._voted_null = np.arange(int(first.null_token and engine.manifest.abstains))

    def revise(self, pairs: Sequence[Pair], logits: Sequence[Logits]) -> list[Logits]:
        """The logits of both stages together, given the first stage's for each pair."""
        unsure = [number for number, each in enumerate(logits) if not self._is_sure(each)]
        excerpts = [self._excerpt(pairs[number], logits[number]) for number in unsure]
        readings = self.engine.run([each.example for each in excerpts], lambda *output: output)
        revised = list(logits)
        for number, chosen, reading in zip(unsure, excerpts, readings, strict=True):
            if not isinstance(reading, Example):  # or else the encoder found no word to read
                revised[number] = self._vote(logits[number], chosen, *reading)
        return revised

    def answer_odds(self, examples: Sequence[Example]) -> NDArray:
        """For each example, the encoder's log odds that the passage has an answer.

        They are the mean of the start's and the end's. The encoder must have learnt to abstain.
        """

        def odds(_: Metadata, logits: Logits) -> float:
            starts, ends = logits
            assert not callable(ends)  # an encoder's end does not depend on the start
            both = np.concatenate([starts, ends])  # (2, the null token and the words)
            return float(np.mean(log_total(both[:, 1:]) - both[:, 0]))

        found = self.engine.run(examples, odds)
        return np.array([IMPOSSIBLE if isinstance(each, Example) else each for each in found])

    def _is_sure(self, logits: Logits) -> bool:
        """Whether the first stage's best span is so likely that the encoder need not run."""
        starts, ends = logits
        limit = math.log(self.keys.skip_above)
        likeliest = starts.max() - log_total(starts[0])
        if likeliest <= limit:
            return False
        (end_logits,) = ends(starts.argmax(axis=1)) if callable(ends) else ends
        return likeliest + end_logits.max() - log_total(end_logits) > limit

    def _excerpt(self, pair: Pair, logits: Logits) -> "_Excerpt":
        starts, _ = logits
        return _Excerpt(pair, choose_words(pair.passage, starts[0, self._first_null :], self.keys))

    def _vote(self, first: Logits, chosen: "_Excerpt", read: Metadata, second: Logits) -> Logits:
        """The encoder cuts the excerpt into words of its own, so they are matched by characters."""
        places = np.concatenate([self._voted_null, chosen.words + self._first_null])
        first_tokens, last_tokens = read.pair.passage.tokens_at(chosen.offsets) + self._second_null
        weight = self.keys.weight

        def vote(logits: NDArray, tokens: NDArray) -> NDArray:
            voted = logits[0, np.concatenate([self._voted_null, tokens])]
            return voted - log_total(voted)

        def mix(logits: NDArray, votes: NDArray) -> NDArray:
            mixed, own = logits.copy(), logits[0, places]
            mixed[0, places] = (1 - weight) * own + weight * (votes + log_total(own))
            return mixed

        (starts, ends), (second_starts, second_ends) = first, second
        assert not callable(second_ends)  # an encoder's end does not depend on the start
        start_votes, end_votes = vote(second_starts, first_tokens), vote(second_ends, last_tokens)
        if callable(ends):
            return mix(starts, start_votes), lambda start: mix(ends(start), end_votes)
        return mix(starts, start_votes), mix(ends, end_votes)


class _Excerpt:
    """A question on some words of its passage. Unbroken runs of them are joined with spaces."""

    def __init__(self, pair: Pair, words: NDArray) -> None:
        passage, parts, moved, length = pair.passage, [], [], 0
        for run in np.split(words, np.flatnonzero(np.diff(words) > 1) + 1):
            offsets = passage.offsets[run]
            start, end = int(offsets[0, 0]), int(offsets[-1, 1])
            parts.append((start, passage.text[start:end]))
            moved.append(offsets + (length - start))
            length += end - start + 1
        self.example = excerpt(Example(None, passage.text, pair.question.text), parts)
        #: The words' positions in the whole passage, and their (words, 2) offsets in the excerpt.
        self.words, self.offsets = words, np.concatenate(moved)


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
