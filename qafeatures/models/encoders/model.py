"""A pretrained encoder reads the question and the passage together, and a linear head points.

Words stay the unit of labels, features and answers. Only between a word's features and its logits
is the text in pieces.
"""

import os
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, Optional

import numpy as np
import torch
from allennlp.common import Lazy, Params
from allennlp.data import TextFieldTensors
from allennlp.models import Model
from allennlp.modules import TextFieldEmbedder, TokenEmbedder
from more_itertools import constrained_batches
from torch import Tensor
from torch.nn import functional

from qafeatures.errors import SetupError, check_choice
from qafeatures.features.pair import PairFeature, Words
from qafeatures.models import hardware
from qafeatures.models.encoders.encoder import Encoder, stored_keys
from qafeatures.models.layers.fusion import (
    WORDS,
    FeatureEmbedder,
    Values,
    ZeroStart,
    text_mask,
    word_ids,
)
from qafeatures.models.reading import CHUNK_TOKENS, Reading, Windows
from qafeatures.models.span_model import SpanModel
from qafeatures.runtime.pieces import (
    POOLED,
    Layout,
    lay_out,
    longest_question,
    training_stretch,
)
from qafeatures.runtime.spans.decoding import IMPOSSIBLE
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.pair import Metadata

#: About the spread of GloVe's values, which the pair features were designed for.
_VECTOR_SPREAD = 0.4

Send = Callable[[np.ndarray], Tensor]


@TextFieldEmbedder.register("encoder_features")
class EncoderFeatures(FeatureEmbedder):
    """An encoder's features. Each is added through a projection whose weights start at zero.

    Args:
        word_dim: The width of the encoder's input embeddings, which the model passes in.
        state_dim: The width of its final states, which the model passes in.
        token_embedders: Each feature's embedder, under the name of its indexer.
        pair_features: Features that are computed from the words' vectors.
        at: Where the features are added: at the encoder's "input", or before its "head".
        fusion: Only "project". It is accepted so that a variant written for BiDAF needs no change.
    """

    def __init__(
        self,
        word_dim: int,
        state_dim: int,
        token_embedders: dict[str, TokenEmbedder],
        pair_features: Optional[dict[str, Lazy[PairFeature]]] = None,
        at: str = "input",
        fusion: str = "project",
    ) -> None:
        super().__init__()
        check_choice("model.text_field_embedder.at", at, ("input", "head"))
        check_choice("An encoder's fusion", fusion, ("project",))
        if WORDS in token_embedders and token_embedders[WORDS].get_output_dim():
            raise SetupError(
                f'An encoder has its own vectors. Give token_embedders.{WORDS} the type "empty".'
            )
        self.at = at
        self._take_features(token_embedders, pair_features, word_dim)
        self._output_dim = word_dim if at == "input" else state_dim
        self.zero_start = ZeroStart(self.widths(), self._output_dim)

    def get_output_dim(self) -> int:
        return self._output_dim


@Model.register("encoder_reader")
class EncoderModel(SpanModel):
    """A span model on a pretrained encoder. docs/tasks/encoders.md shows how to train one.

    Args:
        encoder: The pretrained encoder and its span head.
        text_field_embedder: The features, of the type "encoder_features".
        windows: How long passages are cut up. These sizes count pieces, and `size` includes the
            question.
        **kwargs: The keys that every `SpanModel` takes.
    """

    embedder: EncoderFeatures
    embedder_type = "encoder_features"

    def __init__(
        self,
        encoder: Encoder,
        text_field_embedder: Lazy[TextFieldEmbedder],
        windows: Optional[Windows] = None,
        **kwargs: Any,
    ) -> None:
        # Built after the encoder, so that a new head's first weights do not depend on them.
        features = text_field_embedder.construct(
            word_dim=encoder.table.embedding_dim, state_dim=encoder.width
        )
        windows = windows or Windows(size=384, overlap=128, max_training_tokens=320)
        super().__init__(text_field_embedder=features, windows=windows, **kwargs)
        self.encoder = encoder
        if encoder.positions and windows.size > encoder.positions:
            raise SetupError(
                f"model.windows.size is {windows.size}, but this encoder reads at most "
                f"{encoder.positions} pieces at once."
            )
        if longest_question(encoder.tokenizer.frame, windows.size, windows.overlap) < 1:
            raise SetupError("model.windows.size leaves no room for a question beside the overlap.")

    @classmethod
    def _load(
        cls, config: Params, serialization_dir: str | os.PathLike, *args: Any, **kwargs: Any
    ) -> Model:
        """The encoder is rebuilt from the archive, whatever has become of the one that it names."""
        config["model"]["encoder"].update(stored_keys(serialization_dir))
        return super()._load(config, serialization_dir, *args, **kwargs)

    def read_passages(
        self, passage: TextFieldTensors, question: TextFieldTensors, metadata: Sequence[Metadata]
    ) -> tuple[Reading, list[tuple[int, int]]]:
        send = partial(hardware.send, device=text_mask(passage).device)
        layouts = self._layouts(metadata)
        features = self._features(passage, question, metadata, layouts, send)
        logits = self._read_pieces(layouts, features, send)  # (positions, 2, depths)
        words = _word_logits(logits, layouts, send)  # (batch, words, 2)
        if self.null_token:
            words = torch.cat([_null_logits(logits[..., 0], layouts, send), words], dim=1)
        return Reading(words[..., 0], words[..., 1:]), [layout.words for layout in layouts]

    def _layouts(self, metadata: Sequence[Metadata]) -> list[Layout]:
        windows, tokenizer = self.windows, self.encoder.tokenizer
        draws = self._draws(len(metadata)) if self.training else [None] * len(metadata)
        layouts = []
        for each, draw in zip(metadata, draws, strict=True):
            question, passage = map(tokenizer.pieces, (each.pair.question, each.pair.passage))
            stretch = None
            if draw is not None:
                stretch = training_stretch(passage, each.span, windows.max_training_tokens, draw)
            layouts.append(
                lay_out(question, passage, tokenizer.frame, windows.size, windows.overlap, stretch)
            )
        return layouts

    def _features(
        self,
        passage: TextFieldTensors,
        question: TextFieldTensors,
        metadata: Sequence[Metadata],
        layouts: Sequence[Layout],
        send: Send,
    ) -> dict[str, Tensor]:
        """Each feature's (positions, width) values. A piece takes its word's, or else zeros."""
        sides = None
        if self.embedder.pair_features:
            sides = (
                self._words(passage, [each.pair.passage for each in metadata], send),
                self._words(question, [each.pair.question for each in metadata], send),
            )
        for_passage, for_question = self.embedder.values(passage, question, sides)
        if not for_passage:
            return {}
        tokens, asked = text_mask(passage).size(1), text_mask(question).size(1)
        places = [
            row * (1 + tokens + asked) + layout.feature_rows(tokens)
            for row, layout in enumerate(layouts)
        ]
        rows = send(np.concatenate(places))
        tables = feature_tables(for_passage, for_question)
        return {name: each.flatten(0, 1).index_select(0, rows) for name, each in tables.items()}

    def _words(self, field: TextFieldTensors, texts: Sequence[AnnotatedText], send: Send) -> Words:
        mask = text_mask(field)
        pieces = map(self.encoder.tokenizer.pieces, texts)
        ids, counts = zip(*(each.by_word() for each in pieces), strict=True)
        padded = np.concatenate([np.pad(each, (0, mask.size(1) - len(each))) for each in counts])
        vectors = functional.embedding_bag(
            send(np.concatenate(ids)),
            self.encoder.table.weight.detach(),
            send(padded.cumsum() - padded),
        )
        return mean_pieces_as_words(field, vectors.unflatten(0, mask.shape))

    def _read_pieces(
        self, layouts: Sequence[Layout], features: dict[str, Tensor], send: Send
    ) -> Tensor:
        """The pieces' logits. Windows are read a few at a time, so that memory is bounded."""
        ids = send(np.concatenate([layout.ids for layout in layouts]))
        types = send(np.concatenate([layout.types for layout in layouts]))
        lengths = [length for layout in layouts for length in layout.lengths]
        limit = CHUNK_TOKENS.get(ids.device.type, CHUNK_TOKENS["cuda"])
        logits, start = [], 0
        for chunk in constrained_batches(lengths, limit, get_len=int, strict=False):
            part = slice(start, start := start + sum(chunk))
            values = {name: each[part] for name, each in features.items()}
            encode = partial(self.encoder, types=types[part], lengths=chunk)
            logits.append(self.piece_logits(self.encoder.table(ids[part]), values, encode))
        return torch.cat(logits)

    def piece_logits(
        self, vectors: Tensor, values: Values, encode: Callable[[Tensor], Tensor]
    ) -> Tensor:
        """The pieces' start and end logits, as (positions, 2, depths).

        Args:
            vectors: The pieces' embeddings, as (positions, width).
            values: Each feature's values at the same positions.
            encode: Runs the encoder's body, which an export does in its own way.
        """
        if self.embedder.at == "input":
            vectors = self.embedder.zero_start(vectors, values)
        states = self.encoder.before_head(encode(vectors)).float()
        if self.embedder.at == "head":
            states = self.embedder.zero_start(states, values)
        return self.encoder.point(states)


def mean_pieces_as_words(field: TextFieldTensors, means: Tensor) -> Words:
    """The words of `field` for pair features. Their vectors are `means`, scaled like GloVe's."""
    vectors = _VECTOR_SPREAD * functional.layer_norm(means, means.shape[2:])
    return Words(word_ids(field), vectors, text_mask(field))


def feature_tables(for_passage: Values, for_question: Values) -> Values:
    """For each feature, a blank row, the passage's rows and the question's: see `feature_rows`."""
    return {
        name: functional.pad(torch.cat([values, for_question[name]], dim=1), (0, 0, 1, 0))
        for name, values in for_passage.items()
    }


def _word_logits(logits: Tensor, layouts: Sequence[Layout], send: Send) -> Tensor:
    """Pool the pieces' logits into the words', as (batch, words, 2)."""
    shape = len(layouts), max(len(layout.starts.positions) for layout in layouts), 2, POOLED
    sources, absent = np.zeros(shape, np.int64), np.ones(shape, bool)
    for row, (layout, start) in enumerate(zip(layouts, _starts(layouts), strict=True)):
        for side, pooling in enumerate((layout.starts, layout.ends)):
            place = row, slice(len(pooling.positions)), side
            index = start + pooling.positions, side, pooling.depths
            sources[place] = np.ravel_multi_index(index, logits.shape)
            absent[place] = ~pooling.present
    # Unlike plain indexing, `index_select` sums its gradient in the same order on any threads.
    pooled = logits.flatten().index_select(0, send(sources.ravel())).view(shape)
    return pooled.masked_fill(send(absent), IMPOSSIBLE).logsumexp(dim=3)


def _null_logits(logits: Tensor, layouts: Sequence[Layout], send: Send) -> Tensor:
    """The no-answer logits are those of the window that is least sure that it has no answer."""
    most = max(len(layout.lengths) for layout in layouts)
    firsts = [
        np.resize(start + layout.firsts, most)  # repeated to fill the row
        for layout, start in zip(layouts, _starts(layouts), strict=True)
    ]
    nulls = logits.index_select(0, send(np.concatenate(firsts))).view(len(layouts), most, 2)
    return nulls.gather(1, nulls.sum(dim=2, keepdim=True).argmin(1, keepdim=True).expand(-1, 1, 2))


def _starts(layouts: Sequence[Layout]) -> list[int]:
    return [0, *accumulate(len(layout.ids) for layout in layouts[:-1])]
