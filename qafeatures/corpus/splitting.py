"""Dividing a file's questions into parts that share no document and no passage."""

from collections.abc import Mapping, Sequence

from qafeatures.corpus.example import Example, content_id
from qafeatures.corpus.folding import fold
from qafeatures.errors import UserError

#: The articles of SQuAD's dev files that Smith selects models on.
SMITH_DEV_ARTICLES = frozenset(
    {
        "1973_oil_crisis",
        "Computational_complexity_theory",
        "European_Union_law",
        "Force",
        "French_and_Indian_War",
        "Harvard_University",
        "Huguenot",
        "Immune_system",
        "Imperialism",
        "Islamism",
        "Normans",
        "Packet_switching",
        "Scottish_Parliament",
        "Steam_engine",
        "Warsaw",
        "Yuan_dynasty",
    }
)

#: The positions of each part's examples, in file order.
Parts = dict[str, list[int]]


def is_squad_dev(examples: Sequence[Example]) -> bool:
    """Whether the questions are on all of Smith's 16 articles, and on others too."""
    return {example.document for example in examples} > SMITH_DEV_ARTICLES


def smith_split(examples: Sequence[Example]) -> Parts:
    """Smith's 16 articles as "dev", and the others as "test"."""
    parts: Parts = {"dev": [], "test": []}
    for index, example in enumerate(examples):
        parts["dev" if example.document in SMITH_DEV_ARTICLES else "test"].append(index)
    return parts


def seeded_split(
    examples: Sequence[Example], shares: Mapping[str, float], seed: int, by_passage: bool = False
) -> Parts:
    """Split the examples so that no document or passage is in two parts.

    Each document, in a seeded order, goes to the part that is furthest below its share.

    Args:
        examples: The questions to split.
        shares: Each part's name and relative size.
        seed: Which split to make. The order of the examples makes no difference.
        by_passage: Keep only passages together, and not whole documents.
    """
    groups = _groups(examples, by_passage)
    if len(groups) < len(shares):
        unit = "passage" if by_passage else "document"
        fix = (
            "Add more" if by_passage else "Give each document its own title, or add `--by passage`"
        )
        raise UserError(
            f"{len(shares)} parts need at least {len(shares)} {unit}s, but the file has "
            f"{len(groups)}. {fix}."
        )
    parts: Parts = {name: [] for name in shares}
    # Ordered by a hash, which is the same in every Python version and for any order of rows.
    for key in sorted(groups, key=lambda key: content_id("", str(seed), key)):
        neediest = min(shares, key=lambda name: (len(parts[name]) / shares[name], -shares[name]))
        parts[neediest] += groups[key]
    return {name: sorted(indices) for name, indices in parts.items()}


def _groups(examples: Sequence[Example], by_passage: bool) -> dict[str, list[int]]:
    """The positions that must stay together. Documents that share a passage count as one."""
    keys = [example.passage if by_passage else example.document for example in examples]
    merged_into: dict[str, str] = {}

    def root(key: str) -> str:
        while key in merged_into:
            key = merged_into[key]
        return key

    folded = {passage: fold(passage) for passage in {example.passage for example in examples}}
    first_key: dict[str, str] = {}
    for example, key in zip(examples, keys, strict=True):
        first = first_key.setdefault(folded[example.passage], key)
        low, high = sorted((root(key), root(first)))
        if low != high and example.passage:
            merged_into[high] = low
    groups: dict[str, list[int]] = {}
    for index, key in enumerate(keys):
        groups.setdefault(root(key), []).append(index)
    return groups
