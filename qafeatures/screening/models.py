"""The models of a screen: readers that are asked for their candidates, and files that hold them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from qafeatures.corpus import Example
from qafeatures.corpus.precomputed import require_features
from qafeatures.files import content_hash, file_hash
from qafeatures.runtime.reader import Reader
from qafeatures.screening.candidates import COUNT, Candidates, kept_candidates
from qafeatures.screening.ranked_files import read_ranked
from qafeatures.screening.texts import TextSettings, progress


@dataclass(frozen=True)
class Model:
    name: str
    candidates: Candidates
    settings: TextSettings
    #: The names of the features that it has already, as far as they are known.
    features: frozenset[str] = frozenset()


def ask_reader(
    name: str, reader: Reader, examples: Sequence[Example], gold: Path, kept: Path
) -> Model:
    def find() -> Iterator:
        asked = require_features(examples, reader.precomputed, gold)
        return iter(progress(reader.candidates(asked, COUNT), f"asking {name}", len(examples)))

    candidates = kept_candidates(kept, content_hash(reader.folder), examples, find)
    text = reader.manifest.text
    return Model(name, candidates, TextSettings.of(text), frozenset(text.token_indexers))


def read_file(name: str, path: Path, examples: Sequence[Example], kept: Path) -> Model:
    find = partial(read_ranked, path, examples)
    return Model(name, kept_candidates(kept, file_hash(path), examples, find), TextSettings())


def short_names(given: Sequence[str]) -> list[str]:
    """The last part of each path that says something, or all of it where two would be alike."""
    usual = {"model.tar.gz", "nbest_predictions.json"}
    parts = (
        next((p for p in reversed(Path(each).parts) if p not in usual), each) for each in given
    )
    short = [re.sub(r"-[0-9a-f]{12}$", "", part) for part in parts]  # the key of a study's run
    uses = Counter(short)
    return [name if uses[name] == 1 else whole for name, whole in zip(short, given, strict=True)]
