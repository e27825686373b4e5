"""The features of a model whose words are read by an encoder."""

from typing import Optional

from allennlp.common import Lazy
from allennlp.modules import TextFieldEmbedder, TokenEmbedder

from qafeatures.errors import SetupError, check_choice
from qafeatures.features.pair import PairFeature
from qafeatures.models.layers.fusion import WORDS, FeatureEmbedder
from qafeatures.models.layers.zero_start import ZeroStart


@TextFieldEmbedder.register("encoder_features")
class EncoderFeatures(FeatureEmbedder):
    """Each feature is projected from a zero start, and added `at` the "input" or the "head".

    The model gives `word_dim` and `state_dim`, the encoder's widths at those two places. `fusion`
    is there so that a variant written for BiDAF with "project" holds as it is.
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
