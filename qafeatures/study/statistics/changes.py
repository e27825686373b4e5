"""What a variant changes, read from the configs that its runs and its reference's recorded."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from qafeatures.study.storage.records import RunRecord

#: The parts of a config that list features by name.
_FEATURES = ("token_indexers", "token_embedders", "pair_features")
_LONGEST_VALUE = 60


def describe_changes(variant: Sequence[RunRecord], reference: Sequence[RunRecord]) -> list[str]:
    """From two runs with one seed, so that seeds and samples do not count as changes."""
    by_seed = {record.run.seed: record for record in reference}
    ours = next((record for record in variant if record.run.seed in by_seed), None)
    if ours is None:
        return []
    theirs = by_seed[ours.run.seed]
    found = dict.fromkeys(_differences((), theirs.config, ours.config))
    files = dict.fromkeys(
        f"has another input: {role.partition('/')[0]}"
        for role, digest in ours.data_hashes.items()
        if theirs.data_hashes.get(role, digest) != digest
    )
    repeats = {f"validation_{each}" for each in found}  # as the second reader's mostly are
    return [*(each for each in found if each not in repeats), *files]


def _differences(path: tuple[str, ...], old: Any, new: Any) -> Iterator[str]:
    if old == new:
        return
    if path[-2:-1] and path[-2] in _FEATURES and None in (old, new):
        yield f"{'adds' if old is None else 'removes'} the feature {path[-1]}"
    elif isinstance(old, dict) and isinstance(new, dict) and old.get("type") != new.get("type"):
        # Another type takes other keys, as a shuffled control does, and listing them says no more.
        yield from _differences((*path, "type"), old.get("type"), new.get("type"))
    elif all(isinstance(each, dict | None) for each in (old, new)):
        old, new = old or {}, new or {}
        for key in sorted(old | new):
            yield from _differences((*path, key), old.get(key), new.get(key))
    else:
        yield f"{'.'.join(path)}: {_shown(old)} → {_shown(new)}"


def _shown(value: object) -> str:
    text = "not set" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
