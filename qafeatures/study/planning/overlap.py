"""Whether a set that scores the models shares text with the data that made them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache

from qafeatures.corpus import Example, fold
from qafeatures.errors import UserError
from qafeatures.study.storage.manifest import EvaluationSet


def shared_passages(
    sets: Sequence[EvaluationSet],
    examples: Mapping[str, Sequence[Example]],
    training: Mapping[str, Sequence[Example]],
) -> dict[str, int]:
    """Count each set's passages that were seen before it, and refuse one whose questions were.

    `examples` is by the set's name, and `training` by path. Texts that fold alike are the same.
    """
    folded = cache(fold)  # a passage comes back with each of its questions
    selection = {each.path: examples[each.name] for each in sets if each.role == "selection"}
    counts = {}
    for each in sets:
        asked = defaultdict(list)
        for one in (one for one in examples[each.name] if not one.error):
            asked[folded(one.passage)].append(fold(one.question))
        passages: set[str] = set()
        earlier = training if each.role == "selection" else {**selection, **training}
        for path, others in earlier.items():
            seen = {
                (passage, fold(one.question))
                for one in others
                if not one.error and (passage := folded(one.passage)) in asked
            }
            if shared := sum((p, q) in seen for p, questions in asked.items() for q in questions):
                fault = (
                    "cannot select the weights" if each.role == "selection" else "is not held out"
                )
                raise UserError(
                    f"{each.path} {fault}: {shared:,} of its questions are also in {path}. "
                    "`qafeatures split` makes parts that share none."
                )
            passages |= {passage for passage, _ in seen}
        counts[each.name] = len(passages)
    return counts
