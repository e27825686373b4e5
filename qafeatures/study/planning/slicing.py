"""Grouping the verdict set's questions by the user's slices, and by what each feature marks."""

import json
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from allennlp.common import Params
from allennlp.common.checks import ConfigurationError
from allennlp.common.from_params import create_kwargs
from allennlp.data import DatasetReader, Vocabulary

from qafeatures.corpus import Example
from qafeatures.data.fields import metadata_of
from qafeatures.data.reader import QuestionReader
from qafeatures.errors import UserError
from qafeatures.evaluation.slices import Slice, number_groups, own_groups
from qafeatures.features.base import count_all
from qafeatures.features.marks import is_flag, marked_answers, passage_values, shown
from qafeatures.study.planning.jobs import Config
from qafeatures.study.storage.manifest import Manifest
from qafeatures.study.storage.questions import Slicing
from qafeatures.training.checks import configuration_fault

#: A table with more columns than this cannot be read, and its groups are mostly noise.
MAX_GROUPS = 30


def build_slices(entries: Sequence[str | Config]) -> dict[str, Slice]:
    """By title."""
    built: dict[str, Slice] = {}
    for entry in entries:
        params = {"type": entry} if isinstance(entry, str) else deepcopy(entry)
        name = str(params.pop("type", ""))
        try:
            kind: Any = Slice.by_name(name)
            made = kind(**create_kwargs(kind.__init__, kind, Params(params)))
        except (ConfigurationError, TypeError, UserError) as error:
            cause = configuration_fault(error)
            raise UserError(f"the slice {name!r} cannot be built: {cause}") from None
        title = made.title or name
        built[f"{title} ({len(built) + 1})" if title in built else title] = made
    return built


def own_slicings(entries: Sequence[str | Config], examples: Sequence[Example]) -> Iterator[Slicing]:
    for title, each in build_slices(entries).items():
        slicing = _slicing(title, [], *own_groups(each, examples))
        if len(slicing.groups) > MAX_GROUPS:
            raise UserError(
                f"{type(each).__name__} makes {len(slicing.groups):,} groups, and a slice may make "
                f"{MAX_GROUPS}. Merge the small ones."
            )
        yield slicing


def feature_slicings(manifest: Manifest, readers: Mapping[str, Config]) -> Iterator[Slicing]:
    """For each feature that sets a variant apart from its reference: does it mark the answer?

    `readers` holds each trained variant's evaluation reader. A control is sliced by its feature.
    """
    concerned: dict[str, list[str]] = {}
    for variant in (each for each in manifest.variants if each.reference):
        sides = [
            readers[each.trained] for each in (variant, manifest.variant(variant.reference or ""))
        ]
        ours, theirs = (side.get("token_indexers", {}) for side in sides)
        for name in sorted(n for n in ours | theirs if ours.get(n) != theirs.get(n)):
            side = sides[name not in ours]
            feature = side["token_indexers"][name]
            if isinstance(feature, dict) and feature.get("type") == "shuffled":
                feature = feature["indexer"]
            alone = side | {"token_indexers": {name: feature}, "max_instances": None}
            concerned.setdefault(json.dumps(alone, sort_keys=True), []).append(variant.name)
    for config, variants in concerned.items():
        reader = DatasetReader.from_params(Params(json.loads(config)))
        if not isinstance(reader, QuestionReader):
            continue
        (name,) = reader.token_indexers
        marker = shown(reader.token_indexers).get(name)
        if marker is None or marker.gives_ids:
            continue
        every = map(metadata_of, reader.read(manifest.verdict_set.path))
        questions = [each for each in every if not each.example.unlabelled]
        vocabulary = Vocabulary(count_all([marker], (each.pair for each in questions)))
        rows = passage_values(marker, questions, vocabulary)
        if is_flag(marker, values := np.concatenate(rows)) and 0 < values.mean() < 1:
            groups = marked_answers(rows, questions)
            yield _slicing(f"{name} marks the gold answer", variants, *number_groups(groups))


def _slicing(title: str, variants: list[str], groups: list[str], members: list[int]) -> Slicing:
    return Slicing(title=title, variants=variants, groups=groups, members=members)
