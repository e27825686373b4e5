"""What a stored model may ask for: no code that the user did not make or name, no file of theirs.

These checks need no AllenNLP, and come before anything is built. `data.trust` checks the classes.
"""

import sys
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import spacy

from qafeatures.archive_format import ASSETS, gazetteer_path
from qafeatures.errors import MissingPiece, SetupError
from qafeatures.features import finding
from qafeatures.features.catalogue import CLASSES
from qafeatures.features.kept_code import OWN_CLASSES, CodeRecord, read_record, records_of
from qafeatures.packages import (
    FRAMEWORK,
    import_packages,
    is_inside,
    is_own,
    plugins,
    require_named,
)
from qafeatures.runtime.manifest import ExportManifest
from qafeatures.text.pipelines import pipeline_directory

#: With these, AllenNLP would open another archive, or a class would keep its files elsewhere.
_NEVER = ("_pretrained", "serialization_dir")
#: spaCy's functions of other kinds import packages, and read and write files.
_NETWORK_PARTS = {"@architectures", "@layers", "@misc", "@scorers", "@tokenizers", "@vectors"}


def check_export(folder: Path, manifest: ExportManifest, included: Sequence[str] = ()) -> None:
    """Raise SetupError unless an export may run, and import the named packages that it may need.

    Args:
        folder: The export.
        manifest: Its manifest.
        included: The packages and files that the user has named for it. The home folder's plugins
            count too, and the working folder's never do.
    """
    named, own, text = [*plugins(working_folder=False), *included], manifest.own, manifest.text
    if included or own.modules:
        import_packages(included, but=[*FRAMEWORK, *_copied_modules(folder)], working_folder=False)
    check_keys(text.model_dump(), folder, named, included)
    with_classes = own.features if own.modules else ()
    plain = [keys for name, keys in text.token_indexers.items() if name not in with_classes]
    for keys in plain:
        while keys.get("type") == "shuffled":
            keys = keys.get("indexer", {})
        if (kind := str(keys.get("type"))) not in CLASSES:
            raise SetupError(
                f"This reader has a feature of the unknown type {kind!r}. Upgrade qafeatures, or "
                "export the reader again."
            )
    record = read_record(folder, OWN_CLASSES)
    modules = [module for module in own.modules if not is_inside(module, FRAMEWORK)]
    if not record:
        modules = [module for module in modules if module not in sys.modules]
    _check_code(modules, record, named, included)


def check_functions(configs: object, folder: Path, included: Sequence[str]) -> None:
    """Raise SetupError unless the functions in `configs`, whose code is in `folder`, may run."""
    check_keys(configs, folder, [*plugins(working_folder=False), *included], included)


def import_named(model: Path, included: Sequence[str], working_folder: bool = False) -> None:
    """`import_packages` for building a model's network, without the names that can only mean the
    model's own copies, which are imported privately."""
    only_copied = [name for name in _copied_modules(model) if not finding.has_module(name)]
    import_packages(included, model, only_copied, working_folder)


def _copied_modules(model: Path) -> list[str]:
    return [name for each in records_of(model) if each.listing for name in each.listing.modules]


def check_keys(
    config: object, folder: Path, named: Sequence[str], included: Sequence[str] = ()
) -> None:
    """Raise SetupError for any key that a stored model may not have, at any depth.

    Args:
        config: Keys that are stored with the model.
        folder: The model's folder.
        named: The packages and files whose code it may run.
        included: Those of them that were named for this model, and not in a plugin file.
    """
    for keys in objects_in(config):
        if found := next((key for key in _NEVER if key in keys), None):
            raise SetupError(f'This model sets "{found}", which would reach outside its folder.')
        if isinstance(function := keys.get("function"), str) and ":" in function:
            options = keys.get("options") if isinstance(keys.get("options"), dict) else None
            record = read_record(folder, finding.label_of(function, options))
            _check_code([function.rpartition(":")[0]], record, named, included)
        kind, entries = str(keys.get("type")), keys.get("entries_file")
        is_gazetteer = entries and (kind == "gazetteer" or kind.startswith("qafeatures."))
        if is_gazetteer and not gazetteer_path(folder, str(entries)).exists():
            raise SetupError(f"This model lacks its copy of the list {entries!r}. Copy it again.")
        for name in keys.get("tokenizer"), keys.get("pipeline"):
            if isinstance(name, str):
                _check_pipeline(name, named)


def _check_code(
    modules: Collection[str],
    record: CodeRecord | None,
    named: Sequence[str],
    included: Sequence[str],
) -> None:
    """Refuse modules that the user neither made nor named, and allow a copy that a name must mean.

    A stranger can give their module any name, such as that of a plugin or an installed package of
    the user's. Such a name still means the user's own module, which must then equal the copy.
    """
    listing = record and record.listing
    if record and listing and is_own(record.model_dump()):
        return
    use = f"brings, in {ASSETS}/{listing.name}, its own copy of" if listing else "runs code from"
    for module in modules:
        file = finding.file_of(module)
        if not (file and str(file) in named):
            require_named(module, named, use)

    def means_the_copy(module: str) -> bool:
        if is_inside(module, included):
            return not finding.is_installed(module)
        return not finding.has_module(module)

    if record and modules and all(map(means_the_copy, modules)):
        record.allow()


def objects_in(value: object) -> Iterator[dict[str, Any]]:
    """Every dict in a JSON value, outermost first."""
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
