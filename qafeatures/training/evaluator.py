"""`allennlp evaluate`: it needs gold answers, and its loss does not depend on the batch size."""

import os
import sys
from collections.abc import Sequence
from typing import Any

from allennlp.common.util import dump_metrics
from allennlp.data import DataLoader
from allennlp.evaluation import Evaluator, SimpleEvaluator
from allennlp.models import Model
from allennlp.training.metric_tracker import MetricTracker
from torch import Tensor

from qafeatures.corpus import Example, require_gold, scorable
from qafeatures.corpus.fingerprint import Fingerprint
from qafeatures.data.fields import metadata_of
from qafeatures.data.reader import QuestionReader
from qafeatures.errors import SetupError, check_choice, check_probability
from qafeatures.models.span_model import SpanModel

Path = str | os.PathLike[str]

#: The way in which each of a `SpanModel`'s metrics is better.
_SIGNS = {"f1": "+", "em": "+", "avna": "+", "loss": "-"}


class MeanLoss:
    """Accumulates the mean loss over labelled questions, from each batch's own mean."""

    def __init__(self) -> None:
        self.total: Tensor | float = 0.0
        self.questions: Tensor | float = 0.0

    def add(self, batch: dict[str, Any], outputs: dict[str, Any]) -> None:
        questions = outputs.get("labelled", len(batch["metadata"]))
        self.total = self.total + outputs["loss"].double() * questions
        self.questions = self.questions + questions


def check_metrics(tracker: MetricTracker, key: str) -> None:
    """Refuse an unknown metric, or one with the wrong sign. `key` names it in the config."""
    for sign, name in tracker.tracked_metrics:
        check_choice(key, name, _SIGNS)
        if (sign > 0) != (_SIGNS[name] == "+"):
            raise SetupError(f'{key} would prefer the worst {name}. Write "{_SIGNS[name]}{name}".')


def check_gold(examples: Sequence[Example], path: Path) -> None:
    """Refuse a file with no gold answers, and report the questions that will not be scored."""
    require_gold(examples, path)
    if left_out := scorable(examples)[1]:
        print(f"{path}: {left_out}", file=sys.stderr)
    if not any(example.answer_texts for example in examples):
        print(f"{path}: no question has an answer, so abstaining scores 100.", file=sys.stderr)


@Evaluator.register("simple", exist_ok=True)
class QuestionEvaluator(SimpleEvaluator):
    """Stands in for the stock evaluator, which it equals for other dataset readers and models."""

    def __call__(
        self,
        model: Model,
        data_loader: DataLoader,
        batch_weight_key: str | None = None,
        metrics_output_file: Path | None = None,
        predictions_output_file: Path | None = None,
    ) -> dict[str, Any]:
        stock: Any = super().__call__
        dataset_reader, fingerprint = getattr(data_loader, "reader", None), Fingerprint()
        if isinstance(dataset_reader, QuestionReader):
            examples = [metadata_of(each).example for each in data_loader.iter_instances()]
            check_gold(examples, getattr(data_loader, "data_path", "The file"))
            fingerprint = dataset_reader.fingerprint
        if not isinstance(model, SpanModel):
            return stock(
                model, data_loader, batch_weight_key, metrics_output_file, predictions_output_file
            )
        check_probability("model.no_answer_threshold", model.no_answer_threshold)
        loss = MeanLoss()

        def after_batch(_: Model, __: object, batch: dict, outputs: dict) -> None:
            loss.add(batch, outputs)
            for line, each in zip(outputs["prediction"], batch["metadata"], strict=True):
                line.update(fingerprint.mark(each.example))

        with model.register_forward_hook(after_batch, with_kwargs=True):
            metrics = stock(model, data_loader, batch_weight_key, None, predictions_output_file)
        if not batch_weight_key:
            metrics["loss"] = float(loss.total) / max(1, float(loss.questions))
        if metrics_output_file is not None:
            dump_metrics(os.fspath(metrics_output_file), metrics, log=True)
        return metrics
