"""What a model records of the user's functions and classes, so that its features never drift.

When a run starts, each of the user's functions is copied into its assets, with the modules and data
files that it depends on. From then on the model runs that copy, provided that this user made it or
has named it. Otherwise it runs the user's own module of that name, which must be the same.
"""

import hashlib
import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel

from qafeatures import packages
from qafeatures.archive_format import ASSETS, CORRECTIONS, asset_path
from qafeatures.errors import SetupError, refuse_newer
from qafeatures.features.base import FeatureError
from qafeatures.features.copied_code import CopiedCode, Listing, copy_code, copy_files
from qafeatures.features.finding import label_of, module_of
from qafeatures.features.function import FunctionFeature
from qafeatures.features.source import older_hash
from qafeatures.features.user_code import UserCode
from qafeatures.files import write_text

FORMAT_VERSION = 2
#: The label of the one record that covers all of a model's own indexers and annotator.
OWN_CLASSES = "classes"

F = TypeVar("F", bound=FunctionFeature)


class CodeRecord(BaseModel):
    format_version: int = FORMAT_VERSION
    #: A function's reference and options, or `OWN_CLASSES`.
    label: str
    #: `UserCode.digest`, or in format 1 `older_hash`.
    source: str
    #: What a function gave in its trial, unless two trials differed.
    sample: list | None = None
    #: Format 1 has no copy.
    listing: Listing | None = None

    @property
    def may_run(self) -> bool:
        """Whether the copy may run in this process."""
        stored = self.model_dump()
        return bool(self.listing) and (stored in _allowed or packages.is_own(stored))

    def allow(self) -> None:
        """Let the copy run in this process, because the user has named it."""
        if not self.may_run:
            _allowed.append(self.model_dump())


_allowed: list[dict[str, Any]] = []
#: The models from which a new run takes its functions, inside `code_from`.
_lenders: list[Path] = []
#: Functions with the same dependencies share one import.
_opened: dict[Path, CopiedCode] = {}


def build_function(
    kind: type[F], keys: Mapping[str, Any], model: str | os.PathLike[str] | None, keep: bool = True
) -> F:
    """Build a function's feature from its keys in a config.

    Args:
        kind: `FunctionFeature` or a subclass.
        keys: The arguments of `kind`.
        model: The folder of the run or export that the feature belongs to, if there is one.
        keep: Whether a model that has no record of the function is given one, as a new run is.
    """
    if not module_of(keys.get("function")):
        return kind(**keys)
    label, run = label_of(keys["function"], keys.get("options")), Path(model) if model else None
    places = [run, *_lenders] if run else _lenders
    owner = next((each for each in places if _path(each, label).exists()), None)
    record = read_record(owner, label) if owner else None
    new_run = run if run != owner else None
    if owner and record and record.may_run:
        code = open_copy(record, owner)
        if new_run:
            copy_files(code.listing, code.home, asset_path(new_run, code.listing.name))
            _write(record, new_run)
        feature = kind(**keys, code=_opened.setdefault(code.home, code))
        _require_same_values(feature, record)
        return feature
    feature = kind(**keys)
    if record:
        _require_unchanged(feature, record)
    if keep and new_run:
        keep_function(feature, new_run)
        return build_function(kind, keys, new_run)  # so that training runs the copy too
    return feature


def keep_function(feature: FunctionFeature, model: Path) -> None:
    """Copy a function that was named as "module:name" into a model, with all that it depends on."""
    assert feature.code and feature.reference
    sample = np.asarray(feature.sample).tolist()
    again = FunctionFeature(feature.reference, feature.options, code=feature.code)
    keep_code(
        feature.code, feature.label, model, sample if _is_same(sample, again.sample) else None
    )


def keep_code(code: UserCode, label: str, model: Path, sample: list | None = None) -> None:
    """Copy and record code that the user has given, and remember that they did.

    Args:
        code: The code, once it has been imported and tried.
        label: What the record is of: a function's label, or `OWN_CLASSES`.
        model: The folder of the run or the export.
        sample: What a function gave in its trial.
    """
    listing = copy_code(code, model)
    record = CodeRecord(label=label, source=code.digest(), sample=sample, listing=listing)
    _write(record, model)
    packages.remember(record.model_dump())


def read_record(model: Path, label: str) -> CodeRecord | None:
    """A model's record of the function with this label, or of its classes, if it has one."""
    if not (path := _path(model, label)).exists():
        return None
    record = _read(path)
    if record.listing and record.label != label:
        raise SetupError(f"{path} is the record of another feature. Copy the model again.")
    return record


def records_of(model: Path) -> list[CodeRecord]:
    """All of a model's records, with those of its corrections."""
    functions = f"{ASSETS}/function-*.json"
    names = functions, f"{ASSETS}/classes.json", f"{CORRECTIONS}/*/{functions}"
    return [_read(path) for name in names for path in model.glob(name)]


def remember_own(model: str | os.PathLike[str]) -> None:
    """Let a model that this user has just made run its code here from now on, with no flag."""
    for record in records_of(Path(model)):
        if record.may_run:
            packages.remember(record.model_dump())


@contextmanager
def code_from(model: str | os.PathLike[str]) -> Iterator[None]:
    """Inside the block, a config's functions are this model's copies, wherever it has them."""
    _lenders.append(Path(model))
    try:
        yield
    finally:
        _lenders.pop()


def open_copy(record: CodeRecord, model: Path) -> CopiedCode:
    """The model's copy of the code in this record, which is checked against it."""
    assert record.listing
    readable = model if record.label == OWN_CLASSES else None  # as their `serialization_dir`
    return CopiedCode(record.listing, asset_path(model, record.listing.name), readable)


def _path(model: Path, label: str) -> Path:
    name = f"function-{hashlib.sha256(label.encode()).hexdigest()[:16]}"
    return asset_path(model, f"{OWN_CLASSES if label == OWN_CLASSES else name}.json")


def _read(path: Path) -> CodeRecord:
    try:
        stored = json.loads(path.read_bytes())
        refuse_newer(path, stored, FORMAT_VERSION)
        return CodeRecord.model_validate({"label": ""} | stored)
    except (ValueError, KeyError, TypeError):
        raise SetupError(f"{path} is damaged. Copy the model again.") from None


def _write(record: CodeRecord, model: Path) -> None:
    write_text(_path(model, record.label), record.model_dump_json() + "\n")


def _require_same_values(feature: FunctionFeature, record: CodeRecord) -> None:
    if not _is_same(record.sample, feature.sample):
        raise FeatureError(
            f"{feature} gives other values here than in training, with the same code and files. "
            "Check the versions of the libraries that it uses, and whether it depends on the "
            "environment or on Python's hash(), which differs between processes."
        )


def _require_unchanged(feature: FunctionFeature, record: CodeRecord) -> None:
    """Compare the user's own module with a record whose copy cannot be used."""
    assert feature.code and feature.reference
    edited = f"{feature.reference} has been edited since this model was trained"
    if record.listing:
        if feature.code.digest() != record.source:
            raise FeatureError(
                f"Your {feature.reference} differs from the one that this model was trained with, "
                f"in its code or its files. The model has its own copy, in {ASSETS}/"
                f"{record.listing.name}. If you trust that, run it with qafeatures and "
                f"--include-package {module_of(feature.reference)}, where no such package is "
                "installed."
            )
        return
    # Format 1 has only the trial's values and a hash that misses files, so a doubt is a warning.
    is_edited = older_hash(feature.reference) != record.source
    if (is_edited or feature.code.files) and not _is_same(record.sample, feature.sample):
        raise FeatureError(f"{edited}, and gives other values. Restore it, or train again.")
    if is_edited:
        print(f"warning: {edited}. If any of its values changed, train again.", file=sys.stderr)
    if feature.code.files:
        print(
            f"warning: {feature.reference} reads {min(feature.code.files)}, and this model is too "
            "old to tell whether that has changed. Export it again, to give it its own copy.",
            file=sys.stderr,
        )


def _is_same(recorded: list | None, sample: Any) -> bool:
    if recorded is None:
        return True
    then, now = np.array(recorded), np.asarray(sample)
    if then.shape != now.shape or "U" in then.dtype.kind + now.dtype.kind:
        return recorded == now.tolist()
    return bool(np.allclose(then.astype(float), now, atol=1e-4))
