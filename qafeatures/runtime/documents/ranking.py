"""Which passages are worth reading, by the words that they share with the question."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from more_itertools import unique_everseen

from qafeatures.runtime.documents.index import Index
from qafeatures.runtime.documents.passages import Passage
from qafeatures.runtime.terms import terms

#: BM25 gives this many from each index. They are compared more closely, and the best are read.
SHORTLIST, READ = 15, 5
_SENTENCE_END = re.compile(r"(?<=[.!?。！？])\s+(?![a-z])|\n\s*\n")


@dataclass(frozen=True)
class Hit:
    passage: Passage
    #: Each from 0 to 1, whatever the size of the collection.
    signals: dict[str, float]


def best_hits(question: str, indexes: Sequence[Index]) -> list[Hit]:
    """The best first, and a passage that is stored twice only once. A term counts by its rarity in
    all the indexes together, since their own scores do not compare."""
    asked, size = terms(question), sum(map(len, indexes))
    counts = {term: sum(index.frequency(term) for index in indexes) for term in asked}
    rarity = {term: math.log((size + 1) / (count + 0.5)) for term, count in counts.items()}
    total, pairs = sum(rarity.values()), set(pairwise(asked))

    def share(found: Sequence[str]) -> float:
        return sum(each / total for term, each in rarity.items() if term in found)

    def hit(passage: Passage) -> Hit:
        sentences = [terms(each) for each in _SENTENCE_END.split(passage.text)]
        whole = [term for each in (terms(passage.title), *sentences) for term in each]
        signals = {
            "passage_share": share(whole),
            "best_sentence_share": max(map(share, sentences)),
            "pair_share": len(pairs.intersection(pairwise(whole))) / (len(pairs) + 1),
        }
        return Hit(passage, signals)

    found = (passage for index in indexes for passage in index.best(list(rarity), SHORTLIST))
    hits = map(hit, unique_everseen(found, lambda passage: passage.text))
    return sorted(hits, key=lambda each: -sum(each.signals.values()))[:READ]
