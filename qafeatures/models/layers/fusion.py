"""Joining the word vectors and the features into one vector for each token."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, Optional

import torch
from allennlp.common import Lazy
from allennlp.data import TextFieldTensors
from allennlp.modules import TextFieldEmbedder, TokenEmbedder
from allennlp.nn.util import get_text_field_mask, get_token_ids_from_text_field_tensors
from torch import Tensor

from qafeatures.archive_format import asset_path
from qafeatures.errors import SetupError, check_choice
from qafeatures.features.pair import PairFeature, Words
from qafeatures.models.layers.dropout import Dropout


class ZeroStart(torch.nn.ModuleDict):
    """A projection for each feature, by name, that starts at zero.

    Each is divided by the root of its feature's width. Adam moves every weight by about as much,
    so a wide feature would otherwise swamp the vectors within a few steps.
    """

    def __init__(self, widths: Mapping[str, int], output_dim: int) -> None:
        super().__init__({name: zero_linear(width, output_dim) for name, width in widths.items()})

    def forward(self, vectors: Tensor, values: Mapping[str, Tensor]) -> Tensor:
        """`vectors`, plus the projections of those `values` that have one."""
        if not len(self):
            return vectors
        joined = torch.cat([values[name].float() for name in self], dim=-1)
        weights = [self.get_parameter(f"{name}.weight") for name in self]
        weight = torch.cat([each / each.size(1) ** 0.5 for each in weights], dim=1)
        return vectors + torch.nn.functional.linear(joined, weight)


def zero_linear(width: int, output_dim: int) -> torch.nn.Linear:
    """A linear layer with no bias, whose weights start at zero."""
    projection = torch.nn.Linear(width, output_dim, bias=False)
    torch.nn.init.zeros_(projection.weight)
    return projection


WORDS = "tokens"
FUSIONS = ("narrow", "project", "widen", "concatenate")
DROPOUT_KINDS = ("elements", "tokens", "dimensions")
#: The asset that lists the features which fine-tuning has added to a model.
ADDED_FILE = "added_features.json"
#: Marks a pair feature among all the features, since another may have its name.
_PAIR = "pair:"

#: One side's features by name, each (batch, tokens, width).
Values = dict[str, Tensor]


class FeatureEmbedder(TextFieldEmbedder):
    """Holds a config's features and computes them. A subclass joins them to the words."""

    zero_start: ZeroStart

    def values(
        self, passage: TextFieldTensors, question: TextFieldTensors, words: Sequence[Words] | None
    ) -> tuple[Values, Values]:
        """Each feature's values on the passage, and on the question.

        `words` holds the passage's and the question's word vectors, which only pair features need.
        """
        for_passage, for_question = self._token_values(passage), self._token_values(question)
        for name, feature in self.pair_features.items():
            for_passage[_PAIR + name], for_question[_PAIR + name] = feature(*words or ())
        return for_passage, for_question

    def paths_of(self, name: str) -> tuple[str, str]:
        """The modules that hold the weights of a feature with a zero start."""
        own = (
            name.replace(_PAIR, "pair_features.") if name.startswith(_PAIR) else f"features.{name}"
        )
        return own, f"zero_start.{name}"

    def _take_features(
        self,
        token_embedders: dict[str, TokenEmbedder],
        pair_features: Optional[dict[str, Lazy[PairFeature]]],
        word_dim: int,
    ) -> None:
        self.features = torch.nn.ModuleDict(
            {name: token_embedders[name] for name in sorted(token_embedders) if name != WORDS}
        )
        pairs = sorted((pair_features or {}).items())
        self.pair_features = torch.nn.ModuleDict(
            {name: feature.construct(word_dim=word_dim) for name, feature in pairs}
        )

    def widths(self) -> dict[str, int]:
        """Each feature's width, in the order in which their values are joined."""
        modules: dict = dict(self.features)
        modules |= {_PAIR + name: each for name, each in self.pair_features.items()}
        return {name: module.get_output_dim() for name, module in modules.items()}

    def _token_values(self, text: TextFieldTensors) -> Values:
        return {name: _embed(embedder, text[name]) for name, embedder in self.features.items()}


@TextFieldEmbedder.register("fused")
class FusedEmbedder(FeatureEmbedder):
    """Joins each token's word vector and its features' values into the model's input.

    With hidden size h and features of total width f, `fusion` is one of:

    | narrow      | words to h - f, features appended                  | h         |
    | project     | words to h, features appended, all projected to h  | h         |
    | widen       | words to h, features appended                      | h + f     |
    | concatenate | features appended to the word vectors as they are  | words + f |

    Args:
        token_embedders: The word vectors, under "tokens", and an embedder for each other indexer.
        pair_features: Features that are computed from both sides' word vectors.
        fusion: As in the table.
        hidden_size: h, in the table.
        dropout: Its rate. It acts on the word vectors alone.
        dropout_kind: Drop single "elements", whole "tokens", or "dimensions", which have one mask
            for all the tokens of a question and its passage.
        pair_features_before_dropout: Whether the pair features see the whole word vectors, as in
            FastQA's code. Otherwise they see what dropout left, as in DrQA's.
        added: Features that are left out of the fusion, and added to its result through weights
            that start at zero. Fine-tuning sets this, and leaves it in the run's assets.
        serialization_dir: The run's folder, which AllenNLP supplies.
    """

    def __init__(
        self,
        token_embedders: dict[str, TokenEmbedder],
        pair_features: Optional[dict[str, Lazy[PairFeature]]] = None,
        fusion: str = "narrow",
        hidden_size: int = 100,
        dropout: float = 0.0,
        dropout_kind: str = "elements",
        pair_features_before_dropout: bool = False,
        added: Optional[list[str]] = None,
        serialization_dir: Optional[str] = None,
    ) -> None:
        super().__init__()
        check_choice("fusion", fusion, FUSIONS)
        check_choice("dropout_kind", dropout_kind, DROPOUT_KINDS)
        if WORDS not in token_embedders:
            raise SetupError(f'token_embedders needs the word vectors under the key "{WORDS}".')
        self.words = token_embedders[WORDS]
        word_dim = self.words.get_output_dim()
        self._take_features(token_embedders, pair_features, word_dim)
        self.dropout, self._dropout_kind = Dropout(dropout), dropout_kind
        self._pair_features_before_dropout = pair_features_before_dropout

        if added is None:
            added = read_added(serialization_dir) if serialization_dir else []
        widths = self.widths()
        extra = sum(width for name, width in widths.items() if name not in added)
        if fusion == "narrow" and extra >= hidden_size:
            raise SetupError(
                f"The features are {extra} wide, which leaves no room for words in a hidden_size "
                f'of {hidden_size}. Raise hidden_size, or set fusion to "project" or "widen".'
            )
        kept = {"narrow": hidden_size - extra, "concatenate": word_dim}.get(fusion, hidden_size)
        self.word_projection = (
            torch.nn.Identity()
            if fusion == "concatenate"
            else torch.nn.Linear(word_dim, kept, bias=False)
        )
        projected = fusion == "project" and extra > 0
        self.projection = (
            torch.nn.Linear(kept + extra, hidden_size) if projected else torch.nn.Identity()
        )
        self._output_dim = hidden_size if projected else kept + extra
        self.zero_start = ZeroStart(
            {name: width for name, width in widths.items() if name in added}, self._output_dim
        )

    def get_output_dim(self) -> int:
        return self._output_dim

    def forward(  # type: ignore[override]
        self, text_field_input: TextFieldTensors, num_wrapping_dims: int = 0
    ) -> Tensor:
        """Embed one side alone, as AllenNLP's stock models ask."""
        if self.pair_features:
            raise SetupError("pair_features need one of qafeatures' models, not a stock one.")
        (words,) = self._drop(self._look_up(text_field_input))
        return self._fuse(words, self._token_values(text_field_input))

    def embed_pair(
        self, passage: TextFieldTensors, question: TextFieldTensors
    ) -> tuple[Tensor, Tensor]:
        """The passage's and the question's inputs, each (batch, tokens, output width)."""
        whole = [self._look_up(passage), self._look_up(question)]
        dropped = self._drop(*whole)
        compared = whole if self._pair_features_before_dropout else dropped
        for_passage, for_question = self.values(passage, question, compared)
        return self._fuse(dropped[0], for_passage), self._fuse(dropped[1], for_question)

    def _look_up(self, text: TextFieldTensors) -> Words:
        return Words(word_ids(text), _embed(self.words, text[WORDS]), text_mask(text))

    def _drop(self, *sides: Words) -> list[Words]:
        """Apply dropout to the word vectors of a passage and its question, or of one text."""
        dropped, shared = [], None
        for words in sides:
            vectors = words.vectors
            batch, tokens, width = vectors.shape
            if not self.dropout.active or self._dropout_kind == "elements":
                vectors = self.dropout(vectors)
            elif self._dropout_kind == "tokens":
                vectors = vectors * self.dropout.mask((batch, tokens, 1), vectors)
            else:
                shared = self.dropout.mask((batch, 1, width), vectors) if shared is None else shared
                vectors = vectors * shared
            dropped.append(Words(words.ids, vectors, words.mask))
        return dropped

    def _fuse(self, words: Words, values: Values) -> Tensor:
        fused = self.word_projection(words.vectors)
        if parts := [part for name, part in values.items() if name not in self.zero_start]:
            fused = self.projection(torch.cat([fused, *(p.to(fused.dtype) for p in parts)], dim=-1))
        return self.zero_start(fused, values)


def feature_names(keys: Mapping[str, Any]) -> set[str]:
    """The features in a `text_field_embedder`'s config."""
    pairs = {_PAIR + name for name in keys.get("pair_features") or ()}
    return {*(keys.get("token_embedders") or ()), *pairs} - {WORDS}


def read_added(run: str | os.PathLike[str]) -> list[str]:
    """The features that fine-tuning has added to the model in a run's folder."""
    path = asset_path(run, ADDED_FILE)
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else []


def _embed(embedder: torch.nn.Module, tensors: dict[str, Tensor]) -> Tensor:
    """The word indexer adds a mask, which most embedders do not take."""
    inputs = {name: tensor for name, tensor in tensors.items() if name != "mask"}
    return embedder(*inputs.values()) if len(inputs) == 1 else embedder(**tensors)


def word_ids(text: TextFieldTensors) -> Tensor:
    """The words' ids, of shape (batch, tokens)."""
    return get_token_ids_from_text_field_tensors({WORDS: text[WORDS]})


def text_mask(text: TextFieldTensors) -> Tensor:
    """The padding mask. It comes from the words, since AllenNLP may mistake a flag for it."""
    return get_text_field_mask({WORDS: text[WORDS]})
