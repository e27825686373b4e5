"""What a stored model may ask for: no code that the user did not name, and no file of theirs.

These checks need no AllenNLP, and come before anything is built. `data.trust` checks the classes.
"""

import importlib.util
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import spacy

from qafeatures.archive_format import gazetteer_path
from qafeatures.errors import MissingPiece, SetupError
from qafeatures.features.catalogue import CLASSES, SHORTHANDS
from qafeatures.packages import (
    FRAMEWORK,
    import_module,
    import_packages,
    is_inside,
    plugins,
    require_named,
)
from qafeatures.runtime.manifest import Manifest
from qafeatures.text.pipelines import pipeline_directory

#: With these, AllenNLP would open another archive, or a class would keep its files elsewhere.
_NEVER = ("_pretrained", "serialization_dir")
#: spaCy's functions of other kinds import packages, and read and write files.
_NETWORK_PARTS = {"@architectures", "@layers", "@misc", "@scorers", "@tokenizers", "@vectors"}


def check_export(folder: Path, manifest: Manifest, included: Sequence[str] = ()) -> None:
    """Also imports the modules of its own classes. Most exports need none, nor any plugin."""
    named, own, text = [*plugins(folder), *included], manifest.own, manifest.text
    if included or own.modules:
        import_packages(included, folder, but=FRAMEWORK)
    check_keys(text.model_dump(), folder, named)
    with_classes = own.features if own.modules else ()
    plain = [keys for name, keys in text.token_indexers.items() if name not in with_classes]
    for keys in plain:
        while keys.get("type") == "shuffled":
            keys = keys.get("indexer", {})
        if (kind := str(keys.get("type"))) not in CLASSES.keys() | SHORTHANDS.keys():
            raise SetupError(
                f"This reader has a feature of the unknown type {kind!r}. Upgrade qafeatures, or "
                "export the reader again."
            )
    for module in own.modules:
        if not (module in sys.modules or is_inside(module, FRAMEWORK)):
            require_named(module, named)
    if own.modules and importlib.util.find_spec("allennlp"):  # or `Inputs` says to install it
        from qafeatures.data.trust import check_text_classes

        for module in own.modules:
            import_module(module)
        check_text_classes(manifest, named)


def check_keys(config: object, folder: Path, named: Sequence[str]) -> None:
    """For keys, at any depth, that are stored with the model in `folder`."""
    for keys in objects_in(config):
        if found := next((key for key in _NEVER if key in keys), None):
            raise SetupError(f'This model sets "{found}", which would reach outside its folder.')
        if isinstance(function := keys.get("function"), str) and ":" in function:
            require_named(function.rpartition(":")[0], named)
        kind, entries = str(keys.get("type")), keys.get("entries_file")
        is_gazetteer = entries and (kind == "gazetteer" or kind.startswith("qafeatures."))
        if is_gazetteer and not gazetteer_path(folder, str(entries)).exists():
            raise SetupError(f"This model lacks its copy of the list {entries!r}. Copy it again.")
        for name in keys.get("tokenizer"), keys.get("pipeline"):
            if isinstance(name, str):
                _check_pipeline(name, named)


def objects_in(value: object) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for each in value if isinstance(value, list) else ():
        yield from objects_in(each)


def _check_pipeline(name: str, named: Sequence[str]) -> None:
    """The user chose the installed ones. A folder may have come with the model."""
    try:
        folder = pipeline_directory(name)
    except MissingPiece:  # as for "blank:en"
        return
    if not Path(name).exists() and spacy.util.is_package(name):
        return
    if pickled := next(folder.rglob("*.pkl"), None):
        raise SetupError(f"This model would unpickle {pickled}. Install that pipeline instead.")
    config = spacy.util.load_config(folder / "config.cfg", interpolate=True)
    for keys in objects_in([config.get("nlp"), config.get("components")]):
        if keys.get("trust_remote_code"):
            raise SetupError(f"The pipeline {name} runs remote code. Install it, if you trust it.")
        for kind in keys.keys() - _NETWORK_PARTS:
            if kind.startswith("@") and spacy.registry.has(kind[1:], keys[kind]):
                require_named(spacy.registry.get(kind[1:], keys[kind]).__module__, named)
