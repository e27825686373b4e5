"""A user's own indexers and annotator, and AllenNLP's stock indexers. Only these need AllenNLP."""

from pathlib import Path
from typing import Any

from allennlp.common import Params
from allennlp.data import TokenIndexer, Vocabulary
from allennlp.data.vocabulary import DEFAULT_PADDING_TOKEN
from numpy.typing import NDArray

import qafeatures.data.built_in  # noqa: F401
from qafeatures.data.annotators import Annotator
from qafeatures.data.fields import PairTextField
from qafeatures.features.base import Feature
from qafeatures.runtime.manifest import Manifest
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.pair import Pair


class OwnParts:
    """`runtime.trust` has checked the manifest, and imported its modules."""

    def __init__(self, folder: Path, manifest: Manifest, namespaces: dict[str, list[str]]) -> None:
        self.vocabulary = restore_vocabulary(namespaces)
        keys = manifest.text
        extras: dict[str, Any] = {"serialization_dir": str(folder)}
        indexers = {
            name: TokenIndexer.from_params(Params(keys.token_indexers[name]).duplicate(), **extras)
            for name in manifest.own.features
        }
        self.features = {name: each for name, each in indexers.items() if isinstance(each, Feature)}
        self._stock = {name: each for name, each in indexers.items() if name not in self.features}
        self.annotator: Annotator | None = None
        if manifest.own.annotator:
            self.annotator = Annotator.from_params(Params(keys.annotator).duplicate(), **extras)

    def stock_arrays(self, text: AnnotatedText, pair: Pair) -> dict[str, NDArray]:
        field = PairTextField(text, pair)
        field.token_indexers = self._stock
        field.index(self.vocabulary)
        return {
            f"{name}.{key}": tensor.numpy()
            for name, tensors in field.as_tensor(field.get_padding_lengths()).items()
            for key, tensor in tensors.items()
        }


def restore_vocabulary(namespaces: dict[str, list[str]]) -> Vocabulary:
    bare = {name for name, tokens in namespaces.items() if tokens[:1] != [DEFAULT_PADDING_TOKEN]}
    vocabulary = Vocabulary(non_padded_namespaces=bare | {"*tags", "*labels"})
    for name, tokens in namespaces.items():
        vocabulary.add_tokens_to_namespace(tokens, name)
    return vocabulary
