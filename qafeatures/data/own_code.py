"""The user's own indexer and annotator classes: what they depend on, and running them in an export.

Unlike functions, these need AllenNLP. An archive builds them from the user's modules, as AllenNLP
does, and checks them against its copy. An export runs the copy.
"""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from allennlp.common import Params, Registrable
from allennlp.data import TokenIndexer, Vocabulary
from allennlp.data.vocabulary import DEFAULT_PADDING_TOKEN
from numpy.typing import NDArray

import qafeatures.data.built_in  # noqa: F401
from qafeatures.archive_format import asset_path
from qafeatures.data.annotators import Annotator
from qafeatures.data.fields import PairTextField
from qafeatures.data.trust import check_classes
from qafeatures.errors import SetupError
from qafeatures.features.base import Feature
from qafeatures.features.copied_code import CopiedCode
from qafeatures.features.finding import folder_of
from qafeatures.features.kept_code import OWN_CLASSES, keep_code, read_record
from qafeatures.features.source import is_users
from qafeatures.features.trial import trial_texts
from qafeatures.features.user_code import UserCode
from qafeatures.packages import import_module, plugins
from qafeatures.runtime.manifest import ExportManifest
from qafeatures.text.annotated import AnnotatedText
from qafeatures.text.pair import Pair


class NamedClass(NamedTuple):
    """A class of the user's, with the name and the keys that a config gives it."""

    name: str
    kind: type
    keys: Any


def own_classes(config: Any, key: object = None) -> Iterator[NamedClass]:
    """Any string may name one, since AllenNLP takes a bare name for `{type: NAME}`."""
    if isinstance(config, str):
        yield from (NamedClass(config, each, config) for each in _classes_called(config, key))
    elif isinstance(config, dict | list):
        for inner, part in config.items() if isinstance(config, dict) else enumerate(config):
            for found in own_classes(part, inner):
                yield found._replace(keys=config) if inner == "type" else found


def _classes_called(name: str, key: object) -> list[type]:
    found = [each[name][0] for each in list(Registrable._registry.values()) if name in each]
    if key == "type" and "." in name:
        with suppress(ImportError, AttributeError, ValueError):
            found.append(resolve_name(name))
    return [each for each in found if isinstance(each, type) and is_users(each)]


def code_of(classes: Sequence[NamedClass], model: Path | None = None) -> UserCode | None:
    """Import the classes again and try them, to see what they depend on.

    Args:
        classes: Those of one part of a config.
        model: The folder to give them as their `serialization_dir`.

    Returns:
        Their code, or None if no file defines any of them, as in a notebook.
    """
    names = sorted({each.kind.__module__ for each in classes} - {"__main__"})
    modules = [name for name in names if getattr(sys.modules.get(name), "__file__", None)]
    if not modules:
        return None
    code = UserCode(next(filter(None, map(folder_of, modules)), None), model)
    with code.isolated(*modules):
        for module in modules:
            code.import_module(module)
        for each in classes:
            with suppress(Exception):  # the run itself reports a fault, and has a real vocabulary
                _try(each, model)
    return code


def _try(named: NamedClass, model: Path | None) -> None:
    passage, question = trial_texts(set())
    if issubclass(named.kind, Annotator):
        list(_build(Annotator, named.keys, model).tag([passage.words], ["tag"]))
    elif issubclass(named.kind, TokenIndexer):
        field = PairTextField(passage, Pair(passage, question, {}))
        field.token_indexers = {named.name: _build(TokenIndexer, named.keys, model)}
        field.index(Vocabulary())


def _build(base: Any, keys: Any, model: Path | None) -> Any:
    params = Params({"type": keys} if isinstance(keys, str) else keys).duplicate()
    return base.from_params(params, serialization_dir=model and str(model))


def code_of_text_classes(keys: Mapping[str, Any], model: Path) -> UserCode | None:
    """`code_of` the indexers and the annotator among a dataset reader's keys."""
    classes = own_classes([keys.get("token_indexers"), keys.get("annotator")])
    return code_of([c for c in classes if issubclass(c.kind, TokenIndexer | Annotator)], model)


def keep_or_check_classes(keys: Mapping[str, Any], model: Path) -> None:
    """Give a new run a copy of a dataset reader's own classes, or compare them with a model's copy.

    A changed data file is refused. A module holds other things too, so its edit is only named.
    """
    if not (code := code_of_text_classes(keys, model)):
        return
    record = read_record(model, OWN_CLASSES)
    if not (record and record.listing):
        keep_code(code, OWN_CLASSES, model)
    elif code.digest() != record.source:
        edited = (
            f"since this model was trained. Its copy of them is in assets/{record.listing.name}"
        )
        if code.file_hashes() != record.data:
            raise SetupError(
                f"The files that your own indexer or annotator reads have changed {edited}. "
                "Restore them, or train again."
            )
        print(
            f"warning: The modules of your own indexer or annotator have been edited {edited}. "
            "If any of its values changed, train again.",
            file=sys.stderr,
        )


class OwnParts:
    """An export's indexers and annotator that need AllenNLP: the user's classes, and stock ones.

    Args:
        folder: The export, which has passed `check_export`.
        manifest: Its manifest.
        namespaces: Its vocabulary.
        included: The packages that the user has named for it.
    """

    def __init__(
        self,
        folder: Path,
        manifest: ExportManifest,
        namespaces: dict[str, list[str]],
        included: Sequence[str],
    ) -> None:
        self.vocabulary = restore_vocabulary(namespaces)
        record, code = read_record(folder, OWN_CLASSES), None
        named = [*plugins(working_folder=False), *included]
        if record and record.listing and record.may_run:
            code = CopiedCode(record.listing, asset_path(folder, record.listing.name), folder)
            named += record.listing.modules
        #: Whether the export's own files hold all the code that these run.
        self.is_copy = code is not None
        self._running = code.running if code else nullcontext

        keys, own = manifest.text, manifest.own
        parts: dict[str | None, tuple[type, Any]] = {
            name: (TokenIndexer, keys.token_indexers.get(name)) for name in own.features
        }
        if own.annotator:
            parts[None] = Annotator, keys.annotator
        with code.isolated() if code else nullcontext():
            for module in own.modules:
                import_module(module)
            for base, config in parts.values():
                check_classes(config, base, named)
            built = {name: _build(base, config, folder) for name, (base, config) in parts.items()}
        if record and not code:
            keep_or_check_classes(keys.model_dump(), folder)

        self.annotator: Annotator | None = built.pop(None, None)
        self.features: dict[str, Feature] = {}
        self._stock: dict[str, TokenIndexer] = {}
        for name, indexer in built.items():
            (self.features if isinstance(indexer, Feature) else self._stock)[str(name)] = indexer
        if code:
            calls = [(each, "pair_values") for each in self.features.values()]
            for part, method in [*calls, *([(self.annotator, "annotate")] * own.annotator)]:
                setattr(part, method, code.running()(getattr(part, method)))

    def stock_arrays(self, text: AnnotatedText, pair: Pair) -> dict[str, NDArray]:
        """What the indexers that work on AllenNLP's `Token`s give, by name and key."""
        field = PairTextField(text, pair)
        field.token_indexers = self._stock
        with self._running():
            field.index(self.vocabulary)
        return {
            f"{name}.{key}": tensor.numpy()
            for name, tensors in field.as_tensor(field.get_padding_lengths()).items()
            for key, tensor in tensors.items()
        }


def restore_vocabulary(namespaces: dict[str, list[str]]) -> Vocabulary:
    """AllenNLP's vocabulary, from each namespace's tokens in the order of their ids."""
    bare = {name for name, tokens in namespaces.items() if tokens[:1] != [DEFAULT_PADDING_TOKEN]}
    vocabulary = Vocabulary(non_padded_namespaces=bare | {"*tags", "*labels"})
    for name, tokens in namespaces.items():
        vocabulary.add_tokens_to_namespace(tokens, name)
    return vocabulary
