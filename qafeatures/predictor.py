"""The default predictor: one output line for each input line, in order, whatever is in it."""

from collections.abc import Sequence
from typing import Any

import torch
from allennlp.common.util import JsonDict
from allennlp.data import DatasetReader, Instance
from allennlp.models import Model
from allennlp.nn.util import move_to_device
from allennlp.predictors import Predictor
from more_itertools import flatten

from qafeatures.corpus import decode_request, parse_request
from qafeatures.data.fields import collate, metadata_of
from qafeatures.data.loader import batches_by_length
from qafeatures.data.reader import QuestionReader
from qafeatures.errors import SetupError, check_probability
from qafeatures.models.layers.side_by_side import two_at_a_time
from qafeatures.models.span_model import SpanModel
from qafeatures.runtime.spans.lines import check_options

#: A large request is sorted by length and run this many questions at a time.
BATCH_SIZE = {"cpu": 12, "cuda": 256}


@Predictor.register("answers")
class AnswerPredictor(Predictor):
    """Gives the output lines that docs/reference/data-formats.md describes.

    Args:
        model: One of qafeatures' models, which AllenNLP supplies.
        dataset_reader: Its dataset reader, which AllenNLP supplies.
        frozen: Whether to put the model in evaluation mode.
        threshold: Abstain when `no_answer_probability` is above this. None is the model's own.
        top_k: Add `top_answers` to each line: this many distinct spans, likeliest first.
    """

    def __init__(
        self,
        model: Model,
        dataset_reader: DatasetReader,
        frozen: bool = True,
        threshold: float | None = None,
        top_k: int | None = None,
        **unknown: object,
    ) -> None:
        super().__init__(model, dataset_reader, frozen)
        if not (isinstance(model, SpanModel) and isinstance(dataset_reader, QuestionReader)):
            raise SetupError(
                'The predictor "answers" needs one of qafeatures\' models and its dataset reader.'
            )
        if unknown:
            raise SetupError(f"The predictor takes threshold and top_k, not {', '.join(unknown)}.")
        if threshold is None:
            check_probability("model.no_answer_threshold", model.no_answer_threshold)
        check_options(threshold, top_k)
        self._reader = dataset_reader
        self._options: dict[str, Any] = {"no_answer_threshold": threshold, "top_k": top_k}

    def predict(self, question: str, passage: str) -> JsonDict:
        """The output line for one question."""
        return self.predict_json({"question": question, "passage": passage})

    def load_line(self, line: str) -> JsonDict:
        return decode_request(line)

    def predict_json(self, inputs: JsonDict) -> JsonDict:
        return self.predict_batch_json([inputs])[0]

    def predict_instance(self, instance: Instance) -> JsonDict:
        return self.predict_batch_instance([instance])[0]

    def _json_to_instance(self, json_dict: JsonDict) -> Instance:
        return self._batch_json_to_instances([json_dict])[0]

    def _batch_json_to_instances(self, json_dicts: Sequence[JsonDict]) -> list[Instance]:
        return self._reader.examples_to_instances([parse_request(each) for each in json_dicts])

    def predict_batch_instance(self, instances: Sequence[Instance]) -> list[JsonDict]:
        for instance in instances:
            self._reader.apply_token_indexers(instance)
            instance.index_fields(self._model.vocab)
        device = next(self._model.parameters()).device
        lengths = [len(instance["passage"]) for instance in instances]
        size = BATCH_SIZE.get(device.type, BATCH_SIZE["cuda"])
        # Longest first, so that neither half of the threads is left alone with a long batch.
        batches = batches_by_length(lengths, size)[::-1]

        @torch.no_grad()
        def answer(rows: list[int]) -> list[JsonDict]:
            batch = collate([instances[row] for row in rows])
            del batch["span_start"], batch["span_end"]
            return self._model(**move_to_device(batch, device), **self._options)["prediction"]

        answers = two_at_a_time(answer, batches) if device.type == "cpu" else map(answer, batches)
        lines = dict(zip(flatten(batches), flatten(answers), strict=True))
        examples = (metadata_of(instance).example for instance in instances)
        mark = self._reader.fingerprint.mark
        return [lines[row] | mark(each) for row, each in enumerate(examples)]
