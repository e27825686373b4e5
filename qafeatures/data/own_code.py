"""The user's own indexer and annotator classes: what they depend on, and running a model's copy.

Unlike functions, these need AllenNLP. An archive builds them from the user's modules, as AllenNLP
does, for as long as those equal its copy. After an edit it runs the copy, as an export always does.
"""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from itertools import product
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from allennlp.common import Params, Registrable
from allennlp.data import TokenIndexer, Vocabulary
from allennlp.data.vocabulary import DEFAULT_PADDING_TOKEN
from numpy.typing import NDArray

import qafeatures.data.built_in  # noqa: F401
from qafeatures.archive_format import ASSETS
from qafeatures.data.annotators import Annotator
from qafeatures.data.fields import PairTextField
from qafeatures.data.trust import check_classes
from qafeatures.errors import SetupError
from qafeatures.features.base import Feature
from qafeatures.features.copied_code import CopiedCode
from qafeatures.features.finding import folder_of
from qafeatures.features.kept_code import OWN_CLASSES, CodeRecord, keep_code, open_copy, read_record
from qafeatures.features.source import LIBRARIES
from qafeatures.features.trial import trial_texts
from qafeatures.features.user_code import UserCode
from qafeatures.packages import import_module, is_inside, plugins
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
    classes = (each for each in found if isinstance(each, type))
    return [each for each in classes if not is_inside(each.__module__, LIBRARIES)]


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


def keep_classes(keys: Mapping[str, Any], model: Path) -> None:
    """Give a new run a copy of the user's classes among a dataset reader's keys."""
    if not read_record(model, OWN_CLASSES) and (code := code_of_text_classes(keys, model)):
        keep_code(code, OWN_CLASSES, model)


def unedited_parts(keys: Mapping[str, Any], model: Path) -> dict[str, Any]:
    """Build a dataset reader's parts from a model's copy, if the user's classes have been edited.

    Args:
        keys: The dataset reader's keys.
        model: The model's folder.

    Returns:
        The dataset reader's `token_indexers` and `annotator`, or nothing if there was no edit.
    """
    if not (record := _record_if_edited(keys, model)):
        return {}
    code = open_copy(record, model)
    configs = {**keys["token_indexers"], None: keys.get("annotator")}
    own = {name: each for name, each in configs.items() if any(own_classes(each))}
    modules = {each.kind.__module__ for each in own_classes(own)}
    built = _build_own(own, modules, code, model)
    for name, config in configs.items():
        if config is not None and name not in own:
            built[name] = _build(_base_of(name), config, model)
    annotator = built.pop(None, None)
    indexers = {name: built[name] for name in keys["token_indexers"]}
    return {"token_indexers": indexers, "annotator": annotator}


def _record_if_edited(keys: Mapping[str, Any], model: Path) -> CodeRecord | None:
    """Raises SetupError if the classes differ from the model's copy, and that may not run."""
    record = read_record(model, OWN_CLASSES)
    code = record and code_of_text_classes(keys, model)
    if not (record and record.listing and code) or code.digest() == record.source:
        return None
    if not record.may_run:
        raise SetupError(
            "Your own indexer or annotator differs from the one that this model was trained with, "
            f"in its code or its files. The model has its own copy, in {ASSETS}/"
            f"{record.listing.name}. If you trust that, put it in place of yours."
        )
    return record


def _base_of(name: str | None) -> type:
    """An indexer goes by its name, and the annotator by None."""
    return TokenIndexer if name else Annotator


def _build_own(
    configs: Mapping[str | None, Any],
    modules: Iterable[str],
    code: CopiedCode | None,
    model: Path,
    named: Sequence[str] = (),
) -> dict[str | None, Any]:
    """Import the modules, and build each part. With `code`, both they and their calls use it."""
    named = [*named, *(code.listing.modules if code else ())]
    with code.isolated() if code else nullcontext():
        for module in modules:
            import_module(module)
        for name, config in configs.items():
            check_classes(config, _base_of(name), named)
        built = {name: _build(_base_of(name), config, model) for name, config in configs.items()}
    for part, method in product(built.values(), ("pair_values", "tokens_to_indices", "annotate")):
        if code and hasattr(part, method):
            setattr(part, method, code.running()(getattr(part, method)))
    return built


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
        record, keys, own = read_record(folder, OWN_CLASSES), manifest.text, manifest.own
        code = open_copy(record, folder) if record and record.may_run else None
        #: Whether the export's own files hold all the code that these run.
        self.is_copy = code is not None
        configs: dict[str | None, Any] = {n: keys.token_indexers.get(n) for n in own.features}
        if own.annotator:
            configs[None] = keys.annotator
        named = [*plugins(working_folder=False), *included]
        built = _build_own(configs, own.modules, code, folder, named)
        if not code:
            _record_if_edited(keys.model_dump(), folder)

        self.annotator: Annotator | None = built.pop(None, None)
        self.features: dict[str, Feature] = {}
        self._stock: dict[str, TokenIndexer] = {}
        for name, indexer in built.items():
            (self.features if isinstance(indexer, Feature) else self._stock)[str(name)] = indexer

    def stock_arrays(self, text: AnnotatedText, pair: Pair) -> dict[str, NDArray]:
        """What the indexers that work on AllenNLP's `Token`s give, by name and key."""
        field = PairTextField(text, pair)
        field.token_indexers = self._stock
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
