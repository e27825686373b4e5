"""What every model shares: windows, the null token, precision, the loss, decoding and scores."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, Optional

import numpy as np
import torch
from allennlp.common import FromParams
from allennlp.common.util import is_distributed
from allennlp.data import TextFieldTensors, Vocabulary
from allennlp.models import Model
from allennlp.modules import TextFieldEmbedder
from allennlp.nn import RegularizerApplicator
from allennlp.training.metrics import Metric
from more_itertools import flatten, map_reduce
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torch.utils._pytree import tree_map

from qafeatures.corpus import Example
from qafeatures.data.fields import NO_SPAN
from qafeatures.errors import SetupError, check_choice
from qafeatures.evaluation.squad import DEFAULT_SCORER, Scorer
from qafeatures.models.hardware import PRECISIONS, send, uses_bf16
from qafeatures.models.layers.fusion import text_mask
from qafeatures.models.reading import Reading, Windows, read_windows
from qafeatures.models.teacher import Teacher
from qafeatures.runtime.spans.decoding import IMPOSSIBLE, Decoder, EndLogits
from qafeatures.runtime.spans.lines import find_candidates, write_lines
from qafeatures.text.pair import Metadata


@Metric.register("answer_scores")
class AnswerScores(Metric):
    """Accumulates exact match, F1 and answer-versus-no-answer accuracy (AvNA), from 0 to 100.

    In distributed training the processes pool their sums once, on reset, so they may see
    different numbers of batches.

    Args:
        scorer: Compares one answer with an example's gold answers.
    """

    def __init__(self, scorer: Scorer = DEFAULT_SCORER) -> None:
        self._scorer = scorer
        self._sums = [0.0] * 4  # exact match, F1, AvNA and the count of questions
        self._articles: list[tuple[str, float]] = []
        self._answerable: list[tuple[str, float]] = []
        #: As of the last reset: each article's sum of F1 and its questions, in order of name. If
        #: only some had answers, "answerable" holds the same for those, with abstaining turned off.
        self.by_article: dict[str, Any] = {}

    def __call__(  # type: ignore[override]
        self, answer: str | None, example: Example, forced: str | None = None
    ) -> None:
        """Count one `answer`. `forced` is what the model answers when it may not abstain."""
        if example.unlabelled:
            return
        score = self._scorer(answer, example)
        self._sums = [total + part for total, part in zip(self._sums, (*score, 1), strict=True)]
        self._articles.append((example.document, 100 * score.f1))
        if example.answer_texts:
            read = score if answer else self._scorer(forced, example)
            self._answerable.append((example.document, 100 * read.f1))

    def get_metric(self, reset: bool = False) -> dict[str, float]:
        sums = self._sums
        if reset:
            everyone: list = [(sums, self._articles, self._answerable)]
            if is_distributed():
                everyone *= torch.distributed.get_world_size()
                torch.distributed.all_gather_object(everyone, everyone[0])
            each_sums, *scores = zip(*everyone, strict=True)
            sums = np.sum(each_sums, axis=0).tolist()
            articles, answerable = (list(flatten(each)) for each in scores)
            self.by_article = _by_article(articles)
            if 0 < len(answerable) < len(articles):
                self.by_article["answerable"] = _by_article(answerable)
            self.reset()
        *totals, questions = sums
        if not questions:
            return {}
        means = (100 * total / questions for total in totals)
        # The underscore keeps the count out of progress bars.
        return {**dict(zip(("em", "f1", "avna"), means, strict=True)), "_questions": questions}

    def reset(self) -> None:
        self._sums, self._articles, self._answerable = [0.0] * 4, [], []


def _by_article(scores: list[tuple[str, float]]) -> dict[str, Any]:
    groups = map_reduce(sorted(scores), itemgetter(0), itemgetter(1))
    return {
        "f1_sums": [round(sum(group), 2) for group in groups.values()],
        "questions": [len(group) for group in groups.values()],
    }


class SpanDecoder(Decoder, FromParams):
    """A `Decoder` that a config can build."""


def on_host(
    start_logits: Tensor, end_logits: Tensor | Callable[[NDArray], Tensor]
) -> tuple[NDArray, EndLogits]:
    """The logits as numpy arrays, for the decoder. A function of the start stays one."""
    starts = start_logits.numpy(force=True)
    if isinstance(end_logits, Tensor):
        return starts, end_logits.numpy(force=True)
    return starts, lambda given: end_logits(given).numpy(force=True)


#: oneDNN compiles and keeps kernels for each shape, so lengths are rounded up to fewer shapes.
LENGTH_STEP = 8
#: The threshold that no probability exceeds.
NEVER_ABSTAIN = 1.0


class SpanModel(Model):
    """The base of every model that picks an answer's start and end in a passage.

    A subclass implements `read`, which takes embedded text. One that does not use word vectors,
    such as a pretrained encoder, implements `read_passages` instead.

    Args:
        vocab: The vocabulary, which AllenNLP supplies.
        text_field_embedder: Joins each token's word vector and features into one vector.
        null_token: Whether a token for "no answer" stands before the passage, so that the model
            can abstain. Without it, unanswerable questions add no loss.
        no_answer_threshold: The model abstains when the probability of no answer is above this.
        decoder: How the best span is chosen from the start and end logits.
        windows: How a long passage is cut into windows, and how much of it training reads.
        precision: "fp32", "bf16", or "auto" for bf16 wherever the hardware has it natively.
        regularizer: AllenNLP's penalty on the weights, if any.
        scoring: "squad" scores answers by word, "unspaced" by character, and "auto" chooses by
            each passage's script.
        teacher: With this, training also learns from a stronger model's probabilities.
    """

    default_predictor = "answers"
    #: Whether `end_logits` depends on the start.
    conditional_end = False
    #: The registered name of the `text_field_embedder` that it takes.
    embedder_type = "fused"

    def __init__(
        self,
        vocab: Vocabulary,
        text_field_embedder: TextFieldEmbedder,
        null_token: bool = True,
        no_answer_threshold: float = 0.5,
        decoder: Optional[SpanDecoder] = None,
        windows: Optional[Windows] = None,
        precision: str = "auto",
        regularizer: Optional[RegularizerApplicator] = None,
        scoring: str = "auto",
        teacher: Optional[Teacher] = None,
    ) -> None:
        super().__init__(vocab, regularizer)  # type: ignore[arg-type]
        if not isinstance(text_field_embedder, TextFieldEmbedder.by_name(self.embedder_type)):  # type: ignore[arg-type]
            raise SetupError(
                f'model.text_field_embedder must have the type "{self.embedder_type}".'
            )
        check_choice("model.precision", precision, PRECISIONS)
        self.embedder: Any = text_field_embedder
        self.null_token = null_token
        self.no_answer_threshold = no_answer_threshold
        self.decoder = decoder or SpanDecoder()
        self.windows = windows or Windows()
        self.precision = precision
        self.scorer = Scorer(scoring)
        self.teacher = teacher
        self.scores = AnswerScores(self.scorer)

    def read(
        self, passage: Tensor, question: Tensor, passage_mask: Tensor, question_mask: Tensor
    ) -> Reading:
        """Run the network.

        Args:
            passage: The embedded passages, (batch, passage tokens, width).
            question: The embedded questions, (batch, question tokens, width).
            passage_mask: (batch, passage tokens), which is false at padding.
            question_mask: The same for the questions.

        Returns:
            The start logits, and the end logits or the states that they are computed from.
        """
        raise NotImplementedError

    def read_passages(
        self, passage: TextFieldTensors, question: TextFieldTensors, metadata: Sequence[Metadata]
    ) -> tuple[Reading, list[tuple[int, int]]]:
        """The network's outputs for each passage, and the range of its tokens that they cover.

        The range is the whole passage, except that training reads only part of a long one.
        """
        stretches = self._stretches(metadata)
        windows = [self.windows.cover(*stretch) for stretch in stretches]
        reading = read_windows(self._read_rounded, passage, question, windows, self.null_token)
        return reading, stretches

    def read_text(self, passage: TextFieldTensors, question: TextFieldTensors) -> Reading:
        """Embed and `read` one window of each passage."""
        passage_vectors, question_vectors = self.embedder.embed_pair(passage, question)
        passage_vectors, passage_mask = self._add_null(passage_vectors, text_mask(passage))
        question_vectors, question_mask = self._add_null(question_vectors, text_mask(question))
        return self.read(passage_vectors, question_vectors, passage_mask, question_mask)

    def end_logits(self, end_states: Tensor, starts: Tensor | None) -> Tensor:
        """The end's logits, (batch, tokens). A model with `conditional_end` uses `starts`."""
        return end_states[..., 0]

    def forward(
        self,
        question: TextFieldTensors,
        passage: TextFieldTensors,
        metadata: Sequence[Metadata],
        span_start: Tensor | None = None,
        span_end: Tensor | None = None,
        no_answer_threshold: float | None = None,
        top_k: int | None = None,
        distractors: dict[str, Any] | None = None,
    ) -> dict[str, Any]:
        """The loss, if there are labels, and outside training the answers too.

        Args:
            question: The batch's indexed questions.
            passage: The batch's indexed passages.
            metadata: Each question's example, tokens and gold span.
            span_start: The gold starts, (batch, 1), with `NO_SPAN` where there is no answer.
            span_end: The gold ends, which are inclusive.
            no_answer_threshold: Replaces the model's own threshold for this batch.
            top_k: With this, each output line also lists this many answers.
            distractors: A second passage for each question, from the `distractors` data loader.

        Returns:
            "loss", and "labelled", the number of questions that it is the mean of. Outside
            training, "prediction" has an output line for each question, and the logits are added.
        """
        start_logits, end_logits, stretches = self._logits(question, passage, metadata)
        device = start_logits.device
        outputs: dict[str, Any] = {}
        if span_start is not None and span_end is not None:
            labels = torch.cat([span_start, span_end], dim=1)
            first = send(stretches, device)[:, :1]
            labels = torch.where(labels == NO_SPAN, 0, labels - first + self.null_token)
            losses = functional.cross_entropy(start_logits, labels[:, 0], reduction="none")
            ends = end_logits(labels[:, 0])
            losses = losses + functional.cross_entropy(ends, labels[:, 1], reduction="none")
            if self.teacher and self.training:
                logits = torch.stack([start_logits, ends], dim=1)[..., int(self.null_token) :]
                losses = self.teacher.mix(losses, logits, metadata, stretches, self.conditional_end)
            if distractors:
                losses = losses + self._distraction(start_logits, ends, **distractors)
            labelled = send([self._is_labelled(each) for each in metadata], device)
            outputs["labelled"] = labelled.sum()
            outputs["loss"] = (losses * labelled).sum() / outputs["labelled"].clamp(min=1)
        if self.training:
            return outputs

        threshold = self.no_answer_threshold if no_answer_threshold is None else no_answer_threshold
        span_ends = end_logits if self.conditional_end else end_logits(None)
        found = find_candidates(self.decoder, *on_host(start_logits, span_ends), self.null_token)
        lines = write_lines(*found, metadata, threshold, top_k)
        if "loss" in outputs:
            abstained = any(line.get("answer") == "" for line in lines)
            forced = write_lines(*found, metadata, NEVER_ABSTAIN, None) if abstained else lines
            for line, span, each in zip(lines, forced, metadata, strict=True):
                self.scores(line.get("answer"), each.example, span.get("answer"))
        outputs |= {"prediction": lines, "span_start_logits": start_logits}
        if not self.conditional_end:
            outputs["span_end_logits"] = span_ends
        return outputs

    def get_metrics(self, reset: bool = False) -> dict[str, float]:
        return self.scores.get_metric(reset)

    def _logits(
        self, question: TextFieldTensors, passage: TextFieldTensors, metadata: Sequence[Metadata]
    ) -> tuple[Tensor, Callable[[Any], Tensor], list[tuple[int, int]]]:
        """The start logits, a function from starts to end logits, and the tokens' ranges."""
        device = text_mask(passage).device
        with self._autocast(device):
            reading, stretches = self.read_passages(passage, question, metadata)
        lengths = send([last - first + self.null_token for first, last in stretches], device)
        padding = torch.arange(reading.start_logits.size(1), device=device) >= lengths.unsqueeze(1)
        start_logits = reading.start_logits.float().masked_fill(padding, IMPOSSIBLE)
        end_logits = partial(self._masked_end_logits, reading.end_states, padding)
        return start_logits, end_logits, stretches

    def _distraction(self, starts: Tensor, ends: Tensor, present: Tensor, **texts: Any) -> Tensor:
        """The extra loss when a distractor passage's tokens join each question's softmax.

        It is log(1 + the distractor's total / the passage's total). An end that is conditioned on
        the gold start must lie in the same passage, so it adds nothing.
        """
        other_starts, other_ends, _ = self._logits(**texts)
        sides = [(starts, other_starts)]
        if not self.conditional_end:
            sides.append((ends, other_ends(None)))
        leads = [b[:, int(self.null_token) :].logsumexp(1) - a.logsumexp(1) for a, b in sides]
        return functional.softplus(torch.stack(leads)).sum(dim=0) * present

    def _autocast(self, device: torch.device) -> torch.autocast:
        kind = "cuda" if device.type == "cuda" else "cpu"
        enabled = uses_bf16(self.precision, device, self.training)
        return torch.autocast(kind, torch.bfloat16, enabled=enabled)

    def _stretches(self, metadata: Sequence[Metadata]) -> list[tuple[int, int]]:
        """The tokens of each passage that are read."""
        if not self.training:
            return [(0, len(each.pair.passage)) for each in metadata]
        return [
            self.windows.training_stretch(len(each.pair.passage), each.span, draw)
            for each, draw in zip(metadata, self._draws(len(metadata)), strict=True)
        ]

    def _draws(self, count: int) -> list[float]:
        """Uniform random numbers, from the generator that the trainer seeds at each step."""
        return torch.rand(count, dtype=torch.float64, device="cpu").tolist()

    def _read_rounded(self, passage: TextFieldTensors, question: TextFieldTensors) -> Reading:
        """`read_text`, with both lengths padded to a multiple of `LENGTH_STEP`."""
        tokens = text_mask(passage).size(1) + self.null_token
        reading = self.read_text(*tree_map(self._round_length, (passage, question)))
        return Reading(reading.start_logits[:, :tokens], reading.end_states[:, :tokens])

    def _round_length(self, values: Tensor) -> Tensor:
        after = -(values.size(1) + self.null_token) % LENGTH_STEP
        return functional.pad(values, (0, 0) * (values.dim() - 2) + (0, after))

    def _add_null(self, vectors: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The null token is a word with no vector or features, in front of the text."""
        if not self.null_token:
            return vectors, mask
        return functional.pad(vectors, (0, 0, 1, 0)), functional.pad(mask, (1, 0), value=True)

    def _masked_end_logits(self, states: Tensor, padding: Tensor, starts: Any) -> Tensor:
        if starts is not None:
            starts = torch.asarray(starts, device=states.device, copy=True)
        with self._autocast(states.device):
            logits = self.end_logits(states, starts)
        logits = logits.float().masked_fill(padding, IMPOSSIBLE)
        # Ends under different starts compare only as probabilities.
        return logits.log_softmax(dim=1) if self.conditional_end else logits

    def _is_labelled(self, question: Metadata) -> bool:
        example = question.example
        if question.span:
            return True
        return self.null_token and not (example.rejection or example.label)
