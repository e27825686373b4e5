"""Joining the word vectors and the features into one vector for each token."""

from typing import Optional

import torch
from allennlp.common import Lazy
from allennlp.data import TextFieldTensors
from allennlp.modules import TextFieldEmbedder, TokenEmbedder
from allennlp.nn.util import get_text_field_mask, get_token_ids_from_text_field_tensors
from torch import Tensor

from qafeatures.errors import SetupError, check_choice
from qafeatures.features.pair import PairFeature, Words
from qafeatures.modules.dropout import Dropout

WORDS = "tokens"
FUSIONS = ("narrow", "project", "widen", "concatenate")
DROPOUT_KINDS = ("elements", "tokens", "dimensions")


@TextFieldEmbedder.register("fused")
class FusedEmbedder(TextFieldEmbedder):
    """With hidden size h and features of total width f, `fusion` is one of:

    | narrow      | words to h - f, features appended                  | h         |
    | project     | words to h, features appended, all projected to h  | h         |
    | widen       | words to h, features appended                      | h + f     |
    | concatenate | features appended to the word vectors as they are  | words + f |

    Dropout acts on the word vectors alone. It drops single `elements`, whole `tokens`, or
    `dimensions`, with one mask for all the tokens of a question and its passage.
    """

    def __init__(
        self,
        token_embedders: dict[str, TokenEmbedder],
        pair_features: Optional[dict[str, Lazy[PairFeature]]] = None,
        fusion: str = "narrow",
        hidden_size: int = 100,
        dropout: float = 0.0,
        dropout_kind: str = "elements",
    ) -> None:
        super().__init__()
        check_choice("fusion", fusion, FUSIONS)
        check_choice("dropout_kind", dropout_kind, DROPOUT_KINDS)
        if WORDS not in token_embedders:
            raise SetupError(f'token_embedders needs the word vectors under the key "{WORDS}".')
        self.words = token_embedders[WORDS]
        word_dim = self.words.get_output_dim()
        self.features = torch.nn.ModuleDict(
            {name: token_embedders[name] for name in sorted(token_embedders) if name != WORDS}
        )
        pairs = sorted((pair_features or {}).items())
        self.pair_features = torch.nn.ModuleDict(
            {name: feature.construct(word_dim=word_dim) for name, feature in pairs}
        )
        self.dropout, self._dropout_kind = Dropout(dropout), dropout_kind

        modules: list = [*self.features.values(), *self.pair_features.values()]
        extra = sum(module.get_output_dim() for module in modules)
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

    def get_output_dim(self) -> int:
        return self._output_dim

    def forward(  # type: ignore[override]
        self, text_field_input: TextFieldTensors, num_wrapping_dims: int = 0
    ) -> Tensor:
        """Embed one side alone, as AllenNLP's stock models ask."""
        if self.pair_features:
            raise SetupError("pair_features need one of qafeatures' models, not a stock one.")
        (words,) = self._look_up(text_field_input)
        return self._fuse(text_field_input, words, [])

    def embed_pair(
        self, passage: TextFieldTensors, question: TextFieldTensors
    ) -> tuple[Tensor, Tensor]:
        passage_words, question_words = self._look_up(passage, question)
        values = [feature(passage_words, question_words) for feature in self.pair_features.values()]
        return (
            self._fuse(passage, passage_words, [each[0] for each in values]),
            self._fuse(question, question_words, [each[1] for each in values]),
        )

    def _look_up(self, *texts: TextFieldTensors) -> list[Words]:
        sides, shared = [], None
        for text in texts:
            vectors = _embed(self.words, text[WORDS])  # (batch, tokens, word_dim)
            batch, tokens, width = vectors.shape
            if not self.dropout.active or self._dropout_kind == "elements":
                vectors = self.dropout(vectors)
            elif self._dropout_kind == "tokens":
                vectors = vectors * self.dropout.mask((batch, tokens, 1), vectors)
            else:
                shared = self.dropout.mask((batch, 1, width), vectors) if shared is None else shared
                vectors = vectors * shared
            ids = get_token_ids_from_text_field_tensors({WORDS: text[WORDS]})
            sides.append(Words(ids, vectors, text_mask(text)))
        return sides

    def _fuse(self, text: TextFieldTensors, words: Words, pair_values: list[Tensor]) -> Tensor:
        features = [_embed(embedder, text[name]) for name, embedder in self.features.items()]
        parts = [self.word_projection(words.vectors), *features, *pair_values]
        if len(parts) == 1:
            return parts[0]
        return self.projection(torch.cat([part.to(parts[0].dtype) for part in parts], dim=-1))


def _embed(embedder: torch.nn.Module, tensors: dict[str, Tensor]) -> Tensor:
    """The word indexer adds a mask, which most embedders do not take."""
    inputs = {name: tensor for name, tensor in tensors.items() if name != "mask"}
    return embedder(*inputs.values()) if len(inputs) == 1 else embedder(**tensors)


def text_mask(text: TextFieldTensors) -> Tensor:
    """Taken from the words alone, since AllenNLP may take a 0/1 feature for the mask."""
    return get_text_field_mask({WORDS: text[WORDS]})
