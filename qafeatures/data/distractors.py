"""A DataLoader that also gives each question other passages of its document to pass over.

A model that only ever sees the right passage is as sure of its answer in a wrong one. Under one
softmax over both (Clark and Gardner 2018), its scores come to compare between passages.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from allennlp.data import DataLoader, DatasetReader, Instance

from qafeatures.data.fields import collate, make_instance, metadata_of
from qafeatures.data.loader import BucketLoader
from qafeatures.errors import SetupError
from qafeatures.runtime.documents.index import READ, Index, best_hits
from qafeatures.runtime.documents.passages import Passage
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.pair import Metadata, Pair


@DataLoader.register("distractors")
class DistractorLoader(BucketLoader):
    """Gives each question a distractor, which is drawn anew in each epoch.

    Args:
        among: How many passages to draw from: those of the question's document that a search ranks
            highest, among the ones that lack its answers.
        kwargs: The keys of "length_buckets".
    """

    reader: DatasetReader
    data_path: str

    def __init__(self, among: int = 2, **kwargs: Any) -> None:
        if not 1 <= among < READ:
            raise SetupError(f"data_loader.among must be from 1 to {READ - 1}, not {among}.")
        super().__init__(**kwargs)
        indexers = getattr(self.reader, "token_indexers", {}).values()
        if any(getattr(each, "needs", ()) for each in indexers):
            raise SetupError(
                "A precomputed feature has no values for a question's other passages. "
                'Remove it, or use the data_loader.type "length_buckets".'
            )
        self._rivals = find_rivals([metadata_of(each) for each in self._questions], among)
        if self._rivals and not any(self._rivals):
            raise SetupError(
                f"No question in {self.data_path} has a distractor. "
                "Give the passages of one document the same title."
            )

    def _collate(self, rows: Sequence[int]) -> dict[str, Any]:
        random = np.random.default_rng([self._seed, self.epoch, rows[0]])
        drawn = [self._draw(row, random) for row in rows]
        present = torch.tensor([bool(self._rivals[row]) for row in rows], device="cpu")
        others = {key: value for key, value in collate(drawn).items() if "span" not in key}
        return super()._collate(rows) | {"distractors": others | {"present": present}}

    def _draw(self, row: int, random: np.random.Generator) -> Instance:
        """A question with no distractor keeps its row, which is not counted."""
        own, rivals = metadata_of(self._questions[row]), self._rivals[row]
        if not rivals:
            return self._questions[row]
        pair = Pair(rivals[random.integers(len(rivals))], own.pair.question, {})
        example = replace(own.example, passage=pair.passage.text, answer_texts=(), label=None)
        instance = make_instance(Metadata(example, pair, None))
        self.reader.apply_token_indexers(instance)
        instance.index_fields(self._vocab)  # type: ignore[arg-type]
        return instance


def find_rivals(questions: Sequence[Metadata], among: int) -> list[list[AnnotatedText]]:
    """For each question, up to `among` distractors, out of the passages of its document."""
    documents: dict[str, list[int]] = defaultdict(list)
    for row, question in enumerate(questions):
        documents[question.example.document].append(row)
    rivals: list[list[AnnotatedText]] = [[] for _ in questions]
    for rows in documents.values():
        texts = {questions[row].example.passage: questions[row].pair.passage for row in rows}
        with closing(Index()) as index:
            index.add(Passage(0, text, 0, 1, None) for text in texts)
            for row in rows:
                example = questions[row].example
                hits = (hit.passage.text for hit in best_hits(example.question, [index]))
                given = example.passage, *example.answer_texts
                rivals[row] = [texts[x] for x in hits if not any(y in x for y in given)][:among]
    return rivals
