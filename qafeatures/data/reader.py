"""The DatasetReader: any supported file in, one Instance for each question out."""

import random
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Optional
from weakref import WeakValueDictionary

from allennlp.common import Params
from allennlp.common.tqdm import Tqdm
from allennlp.common.util import is_distributed
from allennlp.data import DatasetReader, Instance, TokenIndexer
from more_itertools import chunked, divide

from qafeatures.archive_format import check_format
from qafeatures.corpus import Example, parse_request, read_examples, summarize
from qafeatures.data.fields import PairTextField, make_instance, metadata_of
from qafeatures.data.filters import Filters
from qafeatures.data.indexer import FeatureIndexer
from qafeatures.data.preparation import Normalization, Preparer
from qafeatures.errors import SetupError, UserError, check_choice
from qafeatures.locations import cache_directory
from qafeatures.text.annotated import LAYERS, AnnotatedText
from qafeatures.text.annotator import Annotator
from qafeatures.text.cache import AnnotationCache
from qafeatures.text.spacy_annotator import SpacyAnnotator

#: Questions annotated, and written to the cache, at a time.
CHUNK = 2000
#: The keys that decide what a model sees. An evaluation reader inherits them.
SHARED_KEYS = ("token_indexers", "annotator", "layers", "lowercase", "drop_punctuation", "cache")

Numbered = tuple[int, Example]


def inherit_keys(evaluation: Params, training: dict[str, Any]) -> None:
    for key in SHARED_KEYS:
        if key in training and key not in evaluation:
            evaluation[key] = training[key]


@DatasetReader.register("questions")
class QuestionReader(DatasetReader):
    """Reads every format of `qafeatures.corpus`. docs/configuration.md describes the keys."""

    def __init__(
        self,
        token_indexers: dict[str, TokenIndexer],
        annotator: Optional[Annotator] = None,
        layers: Optional[list[str]] = None,
        lowercase: bool = False,
        drop_punctuation: bool = False,
        filters: Optional[Filters] = None,
        evaluation: bool = False,
        sample_seed: Optional[int] = 0,
        cache: bool = True,
        max_instances: Optional[int] = None,
        serialization_dir: Optional[str] = None,
    ) -> None:
        super().__init__(
            max_instances=max_instances,
            manual_distributed_sharding=True,
            manual_multiprocess_sharding=True,
            serialization_dir=serialization_dir,
        )
        if evaluation and filters:
            raise SetupError("An evaluation reader scores every question. Remove its `filters`.")
        self.token_indexers = token_indexers
        self.annotator = annotator or SpacyAnnotator()
        ours = [each for each in token_indexers.values() if isinstance(each, FeatureIndexer)]
        self._needs = sorted({name for each in ours for name in each.needs})
        self.layers = sorted({*(layers or ()), *(layer for each in ours for layer in each.layers)})
        for layer in self.layers:
            check_choice("A layer", layer, LAYERS)
            self.annotator.signature(layer)
        self.evaluation = evaluation
        self._normalize = Normalization(lowercase, drop_punctuation)
        self._filters = filters or Filters()
        self._sample_seed = sample_seed
        self._cache = AnnotationCache(cache_directory()) if cache else None
        # The text of a prediction request is never written to disk.
        self._requests = Preparer(self.annotator, self.layers, self._normalize, None)

    @classmethod
    def from_params(cls, params: Params, *args: Any, **extras: Any) -> "QuestionReader":
        # Loading an archive builds the reader first, which makes this the place to refuse one.
        if run := extras.get("serialization_dir"):
            check_format(run)
            config = Path(run) / "config.json"
            if params.get("evaluation", False) and config.exists():
                inherit_keys(params, Params.from_file(config).params["dataset_reader"])
        return super().from_params(params, *args, **extras)

    def _read(self, file_path: str) -> Iterator[Instance]:
        try:
            examples = read_examples(file_path)
        except UserError as error:
            raise SetupError(str(error)) from None
        for name in self._needs:
            if not any(name in example.features for example in examples):
                raise SetupError(
                    f'No question in {file_path} has the precomputed feature "{name}". '
                    'Check the name, and give it under "features".'
                )
        prepare = Preparer(self.annotator, self.layers, self._normalize, self._cache)
        # Choosing takes only tokens, so no question is tagged just to be left out.
        tokenize = Preparer(self.annotator, (), self._normalize, self._cache)
        chosen = self._choose(file_path, examples, tokenize if self.layers else prepare)
        del tokenize
        for chunk in chunked(self._shard(chosen), CHUNK):
            yield from map(make_instance, prepare(chunk))

    def _choose(self, path: str, examples: Sequence[Example], prepare: Preparer) -> list[Numbered]:
        """The questions to use, in file order. Every worker makes the same choice."""
        surplus = self._filters.surplus(examples)
        candidates = [
            (place, example)
            for place, example in enumerate(examples)
            if self.evaluation or not (example.rejection or place in surplus)
        ]
        wanted = len(candidates) if self.max_instances is None else self.max_instances
        if wanted < len(candidates) and self._sample_seed is not None:
            random.Random(self._sample_seed).shuffle(candidates)
        if self.evaluation:
            return sorted(candidates[:wanted])

        self._report(f"{path}: {summarize(examples).describe()}")
        chosen: list[Numbered] = []
        left_out = +Counter({"answerable (filters.answerable_per_unanswerable)": len(surplus)})
        chunks = list(chunked(candidates, max(1, min(CHUNK, wanted))))
        for chunk in Tqdm.tqdm(chunks, desc="tokenising", leave=False, delay=5):
            if len(chosen) == wanted:
                break
            for question in prepare(chunk):
                if objection := self._filters.objection(question):
                    left_out[objection] += 1
                elif len(chosen) < wanted:
                    chosen.append((question.position, question.example))
        reasons = "".join(f"\n  left out {count:,}: {why}" for why, count in left_out.most_common())
        self._report(f"Training on {len(chosen):,} of them.{reasons}")
        if not chosen:
            raise SetupError(
                f"No question in {path} can be trained on. Run `qafeatures check` on it, "
                "and look at the reader's `filters`."
            )
        return sorted(chosen)

    def _shard(self, chosen: list[Numbered]) -> list[Numbered]:
        """This process's share: one block, so that a passage's questions stay together."""
        if ranks := self.get_distributed_info():
            chosen = list(divide(ranks.world_size, chosen)[ranks.global_rank])
        if workers := self.get_worker_info():
            chosen = list(divide(workers.num_workers, chosen)[workers.id])
        return chosen

    def _report(self, message: str) -> None:
        # In a distributed run, the process that built the vocabulary has already said it.
        workers = self.get_worker_info()
        if not (workers and workers.id) and not is_distributed():
            print(message, file=sys.stderr)

    def examples_to_instances(self, examples: Sequence[Example]) -> list[Instance]:
        """Instances for prediction. A passage that the last call saw is not annotated again."""
        prepared = self._requests(list(enumerate(examples)))
        self._requests.keep_only(example.passage for example in examples)
        instances = [make_instance(question) for question in prepared]
        for instance in instances:
            self._attach_indexers(instance)
        return instances

    def text_to_instance(self, question_text: str, passage_text: str) -> Instance:
        example = parse_request({"question": question_text, "passage": passage_text})
        (instance,) = self.examples_to_instances([example])
        del instance.fields["span_start"], instance.fields["span_end"]
        return instance

    def apply_token_indexers(self, instance: Instance) -> None:
        field = instance.fields["passage"]
        if isinstance(field, PairTextField) and field._token_indexers is None:
            self._share_texts(instance)
            self._attach_indexers(instance)

    def _attach_indexers(self, instance: Instance) -> None:
        for field in instance.fields.values():
            if isinstance(field, PairTextField):
                field.token_indexers = self.token_indexers

    def _share_texts(self, instance: Instance) -> None:
        """A loader's workers send each question with its own copies. Make them one again."""
        metadata = metadata_of(instance)
        pair = metadata.pair
        passage = self._texts.setdefault(pair.passage.text, pair.passage)
        question = self._texts.setdefault(pair.question.text, pair.question)
        if passage is not pair.passage or question is not pair.question:
            shared = replace(metadata, pair=replace(pair, passage=passage, question=question))
            instance.fields = make_instance(shared).fields

    @cached_property
    def _texts(self) -> WeakValueDictionary[str, AnnotatedText]:
        return WeakValueDictionary()

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in self.__dict__.items() if key != "_texts"}
