"""Each domain's held-out questions, and the draws of labels from its other documents."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from qafeatures.corpus import Example, read_examples
from qafeatures.corpus.example import content_id
from qafeatures.corpus.splitting import seeded_split

#: The share of each domain's questions that is held out. It leaves at least 800 for labels.
HELD_OUT_SHARES = {"chats": 1 / 3, "guidelines": 1 / 4, "policies": 1 / 2}
#: Only the policies have more questions than these, and are sampled.
MOST_HELD_OUT, LARGEST_POOL = 600, 1600


@dataclass(frozen=True)
class Questions:
    """One domain's questions, in two parts that share no document."""

    domain: str
    pool: list[Example]
    held_out: list[Example]

    def labels(self, count: int, draw: int) -> list[Example]:
        """A random sample of the pool. A draw's smaller samples are part of its larger ones."""
        return _sample(self.pool, count, f"draw {draw}")


def read_questions(domain: str, folder: Path) -> Questions:
    """Split the file that `qafeatures download DOMAIN` wrote to `folder`.

    A question that is repeated in a document with the same answer counts once, so that every
    label is a new one. Over a third of the chats' questions are such repeats.
    """
    distinct: dict[tuple, Example] = {}
    for each in read_examples(folder / f"{domain}.json"):
        distinct.setdefault((each.document, each.question.lower(), each.answer_texts), each)
    examples, share = list(distinct.values()), HELD_OUT_SHARES[domain]
    parts = seeded_split(examples, {"pool": 1 - share, "held out": share}, seed=0)
    pool = _sample((examples[place] for place in parts["pool"]), LARGEST_POOL, "pool")
    held_out = _sample((examples[place] for place in parts["held out"]), MOST_HELD_OUT, "held out")
    return Questions(domain, pool, held_out)


def _sample(examples: Iterable[Example], count: int, seed: str) -> list[Example]:
    """Choose by a hash of the id, which is the same in every Python, and keep the file's order."""
    examples = list(examples)
    ids = sorted((str(each.id) for each in examples), key=lambda id: content_id("", seed, id))
    chosen = set(ids[:count])
    return [each for each in examples if each.id in chosen]
