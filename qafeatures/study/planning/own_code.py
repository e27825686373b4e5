"""Hashing the user's own functions and classes that a config names, for a run's key."""

import hashlib
from pathlib import Path

from allennlp.training import TrainerCallback

from qafeatures.data.own_code import code_of, own_classes
from qafeatures.features.function import FunctionFeature
from qafeatures.features.source import older_hash
from qafeatures.files import content_hash
from qafeatures.runtime.trust import objects_in
from qafeatures.study.planning.jobs import CODE, Config

#: How the role starts of the hash of all that a function or a class depends on.
READS = "reads."


def code_hashes(config: Config) -> dict[str, str]:
    """Two hashes for each function and class of the user's, from the files as they are now.

    "reads.NAME" covers the user's modules that it imports and the data files that it opens.
    "code.NAME" is the narrower hash that the keys of stored runs hold. Callbacks are left out,
    since they watch a run and do not make it.
    """
    hashes: dict[str, str] = {}

    def add(role: str, *parts: str) -> None:
        """A config may name one function several times, with different options."""
        hashes[role] = hashlib.sha256(" ".join([hashes.get(role, ""), *parts]).encode()).hexdigest()

    for keys in objects_in(config):
        if keys.get("type") == "function" and ":" in (name := keys.get("function", "")):
            feature = FunctionFeature(name, keys.get("options"))
            files = (content_hash(Path(path)) for path in feature.named_paths().values())
            add(CODE + name, older_hash(name), *files)
            if feature.code:
                add(READS + name, feature.code.digest())
    for each in own_classes(config):
        if not issubclass(each.kind, TrainerCallback):
            reference = f"{each.kind.__module__}:{each.kind.__qualname__}"
            hashes[CODE + each.name] = older_hash(reference, effects=False)
            if code := code_of([each, *own_classes(each.keys)]):
                add(READS + each.name, code.digest())
    return hashes
