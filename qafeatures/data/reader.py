"""The DatasetReader: any supported file in, one Instance for each question out."""

import os
import sys
import threading
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from traceback import walk_stack
from typing import Any, Optional
from weakref import WeakValueDictionary

from allennlp.common import Params
from allennlp.common.params import parse_overrides
from allennlp.common.tqdm import Tqdm
from allennlp.common.util import is_distributed
from allennlp.data import DatasetReader, Instance, TokenIndexer
from allennlp.models.archival import load_archive
from more_itertools import chunked, divide

from qafeatures.archive_format import check_format
from qafeatures.corpus import Example, parse_request, read_examples, require_gold, summarize
from qafeatures.corpus.fingerprint import read_fingerprint
from qafeatures.corpus.precomputed import require_features
from qafeatures.data.annotators import Annotator, SpacyAnnotator
from qafeatures.data.fields import PairTextField, make_instance, metadata_of
from qafeatures.data.indexer import FeatureIndexer, expect_widths
from qafeatures.data.own_code import keep_classes, unedited_parts
from qafeatures.data.selection import PATIENCE, Filters, Sampler, Selection
from qafeatures.errors import SetupError, UserError
from qafeatures.features.base import check_annotator, unshuffled
from qafeatures.features.cache import compute_or_recall
from qafeatures.features.function import FunctionFeature
from qafeatures.files import cache_directory
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.cache import AnnotationCache
from qafeatures.text.pair import CHUNK, Normalization, Pair, Preparer
from qafeatures.text.tokenizer import PipelineTokenizer, Tokenizer

#: The keys that decide what a model sees. A dataset reader for evaluation inherits them.
SHARED_KEYS = (
    "token_indexers",
    "tokenizer",
    "annotator",
    "layers",
    "lowercase",
    "drop_punctuation",
    "cache",
)

_VALIDATION = "validation_dataset_reader"
# Threads share a dataset reader's remembered passages, and all dataset readers share the taggers.
_ONE_REQUEST_AT_A_TIME = threading.Lock()

Numbered = tuple[int, Example]


def inherit_keys(evaluation: Params, training: dict[str, Any]) -> None:
    """Give the keys of a dataset reader for `evaluation` the shared ones that it does not set."""
    for key in SHARED_KEYS:
        if key in training and key not in evaluation:
            evaluation[key] = training[key]


@DatasetReader.register("questions")
class QuestionReader(DatasetReader):
    """Reads a data file of any supported format, and gives an instance for each question.

    Args:
        token_indexers: The words, under "tokens", and the features.
        annotator: The tagger that gives lemmas, tags, entities and the parse. It is spaCy's
            en_core_web_sm by default, and runs only for the layers that something reads.
        layers: Annotations that AllenNLP's stock indexers need. Ours ask for their own.
        lowercase: Lower-case the model's tokens.
        drop_punctuation: Leave punctuation out of the model's tokens.
        filters: Which questions to leave out of training.
        evaluation: Keep every question, and inherit `SHARED_KEYS` from the run's `dataset_reader`.
        sample_seed: Decides which questions `max_instances` draws. Null takes the first ones.
        cache: Keep tokens and annotations on disk.
        max_instances: Draw this many usable questions from across the file.
        serialization_dir: The run's folder, which AllenNLP supplies.
        tokenizer: A spaCy pipeline whose tokenizer to use, such as "blank:de".
    """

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
        tokenizer: Optional[str] = None,
    ) -> None:
        if max_instances is not None and max_instances < 1:
            raise SetupError(
                f"max_instances must be at least 1, not {max_instances}. "
                "Use null for every question."
            )
        super().__init__(
            max_instances=max_instances,
            manual_distributed_sharding=True,
            manual_multiprocess_sharding=True,
            serialization_dir=serialization_dir,
        )
        if evaluation and filters:
            raise SetupError("An evaluation reader scores every question. Remove its `filters`.")
        self.token_indexers = token_indexers
        self.tokenizer = Tokenizer() if tokenizer is None else PipelineTokenizer(tokenizer)
        self.annotator = annotator or SpacyAnnotator()
        ours = [each for each in token_indexers.values() if isinstance(each, FeatureIndexer)]
        self._needs = sorted({name for each in ours for name in each.needs})
        self.layers = sorted({*(layers or ()), *(layer for each in ours for layer in each.layers)})
        check_annotator(ours, self.layers, self.annotator, self.tokenizer)
        self.evaluation = evaluation
        #: Read here, since an archive's unpacked folder is gone by the time it has a predictor.
        self.fingerprint = read_fingerprint(serialization_dir)
        self._normalize = Normalization(lowercase, drop_punctuation)
        self._filters = filters or Filters()
        self._sample_seed = sample_seed
        self._cache = AnnotationCache(cache_directory()) if cache else None
        # The text of a prediction request is never written to disk.
        self._requests = self.preparer(self.layers, cached=False)

    @classmethod
    def from_params(cls, params: Params, *args: Any, **extras: Any) -> "QuestionReader":
        # Loading an archive builds its dataset reader first, so a newer format is refused here.
        config: dict[str, Any] = {}
        if run := extras.get("serialization_dir"):
            check_format(run)
            if (saved := Path(run) / "config.json").exists():
                config = Params.from_file(saved).params
        if config and params.get("evaluation", False):
            inherit_keys(params, config["dataset_reader"])
            _forget_training_limit(params)
        keys = params.duplicate().as_dict(quiet=True)
        stored = config.get("dataset_reader", {})
        built: dict[str, Any] = {}
        # The model's copy is of the classes in its own config, and not of those that `-o` names.
        if run and all(keys.get(k) == stored.get(k) for k in ("token_indexers", "annotator")):
            built = unedited_parts(keys, Path(run))
        for key in built:
            params.pop(key, None)
        reader = super().from_params(params, *args, **(extras | built))
        if run and not reader.evaluation:
            keep_classes(keys, Path(run))
        expect_widths(reader.token_indexers, config)
        return reader

    def preparer(self, layers: Collection[str], cached: bool = True) -> Preparer:
        """A `Preparer` that tokenizes examples as this dataset reader does, and adds `layers`."""
        cache = self._cache if cached else None
        return Preparer(self.annotator, layers, self._normalize, cache, self.tokenizer, self._needs)

    def selection(self, file_path: str | os.PathLike[str]) -> Selection:
        """What training or validation would use of a file, found without tagging it.

        Raises SetupError for a file that they would refuse.
        """
        examples = self._examples(file_path, needs_gold=True)
        return _require_some(file_path, self._select(examples, self.preparer(())))

    def _read(self, file_path: str) -> Iterator[Instance]:
        # With `evaluation`, it also serves `predict --use-dataset-reader`, which needs no labels.
        examples = self._examples(file_path, needs_gold=not self.evaluation)
        if not self.evaluation:
            self._report(f"{file_path}: {summarize(examples).describe()}")
        prepare = self.preparer(self.layers)
        # Choosing takes only tokens, so no question is tagged just to be left out.
        selection = self._select(examples, self.preparer(()) if self.layers else prepare)
        if not self.evaluation:
            self._report(_require_some(file_path, selection).describe(self.tokenizer.language))
        share = self._shard([(place, examples[place]) for place in selection.positions])
        shown = bool(self.layers) and self._is_reporter()
        with Tqdm.tqdm(
            total=len(share), desc="tagging", leave=False, delay=PATIENCE, disable=not shown
        ) as progress:
            for chunk in chunked(share, CHUNK):
                prepared = prepare(chunk)
                self._recall_values([each.pair for each in prepared])
                progress.update(len(chunk))
                yield from map(make_instance, prepared)

    def _recall_values(self, pairs: Sequence[Pair]) -> None:
        ours = (each for each in self.token_indexers.values() if isinstance(each, FeatureIndexer))
        for feature in map(unshuffled, ours):
            if isinstance(feature, FunctionFeature):
                layers = map(self.annotator.cache_key, feature.layers)
                text_keys = repr((self.tokenizer.signature, self._normalize, *layers))
                compute_or_recall(feature, pairs, text_keys)

    def _examples(self, path: str | os.PathLike[str], needs_gold: bool) -> Sequence[Example]:
        try:
            examples = read_examples(path)
            if needs_gold:
                require_gold(examples, path)
            return require_features(examples, self._needs, path)
        except UserError as error:
            raise SetupError(str(error)) from None

    def _select(self, examples: Sequence[Example], prepare: Preparer) -> Selection:
        """Every worker makes the same choice."""
        sampler = Sampler(self.max_instances, self._sample_seed)
        if self.evaluation:
            return sampler.for_evaluation(examples)
        return sampler.for_training(examples, self._filters, prepare)

    def _shard(self, chosen: list[Numbered]) -> list[Numbered]:
        """This process's share: one block, so that a passage's questions stay together."""
        if ranks := self.get_distributed_info():
            chosen = list(divide(ranks.world_size, chosen)[ranks.global_rank])
        if workers := self.get_worker_info():
            chosen = list(divide(workers.num_workers, chosen)[workers.id])
        return chosen

    def _is_reporter(self) -> bool:
        """Whether this process prints the file's summary. In a distributed run none does, since
        the process that built the vocabulary has printed it."""
        workers = self.get_worker_info()
        return not (workers and workers.id) and not is_distributed()

    def _report(self, message: str) -> None:
        if self._is_reporter():
            print(message, file=sys.stderr)

    def examples_to_instances(self, examples: Sequence[Example]) -> list[Instance]:
        """Instances for prediction. A passage that the last call saw is not annotated again."""
        with _ONE_REQUEST_AT_A_TIME:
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


def _require_some(path: str | os.PathLike[str], selection: Selection) -> Selection:
    if not selection.used:
        reasons = "; ".join(f'{count:,} for "{why}"' for why, count in selection.left_out.items())
        raise SetupError(
            f"No question in {path} can be used. Left out: {reasons}. "
            "Run `qafeatures check` on it, and look at the reader's `filters`."
        )
    return selection


def _forget_training_limit(params: Params) -> None:
    """Drop `max_instances` when an archive is loaded, since it is only meant to shorten validation.

    AllenNLP builds a dataset reader in the same way for both, and has already merged any `-o` into
    its keys. Only the caller's frame tells that an archive is being loaded, and what the user
    asked for.
    """
    for frame, _ in walk_stack(None):
        if frame.f_code is load_archive.__code__:
            overrides = frame.f_locals["overrides"]
            asked = overrides if isinstance(overrides, dict) else parse_overrides(overrides)
            if not asked.keys() & {_VALIDATION, f"{_VALIDATION}.max_instances"}:
                params.pop("max_instances", None)
            return
