"""Which classes a stored model may have built: ours, AllenNLP's, and those of named packages.

AllenNLP imports and calls whatever a dotted `type` names, and takes a bare string for a `type`
wherever a constructor wants an object. So the keys are followed through the same annotations that
`FromParams` follows, with nothing built.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, Union, get_args, get_origin

from allennlp.common import FromParams, Lazy, Registrable
from allennlp.common.from_params import infer_params

from qafeatures.errors import SetupError
from qafeatures.packages import FRAMEWORK, STOCK, import_module, is_inside, require_named
from qafeatures.runtime.trust import objects_in

# Given such a key or such a text, some of AllenNLP's own classes unpack an archive, download and
# run a model, call a class by its name, or start a program. AllenNLP is no longer developed, so
# these patterns will not go out of date.
_OUTWARD_KEY = re.compile("archive|file|path|_dir$|directory|_kwargs|language|model|cache")
_OUTWARD_TEXT = re.compile(r"/|.\..")


def check_classes(value: Any, annotation: Any, named: Sequence[str]) -> None:
    """Raise SetupError if building part of a stored config would use a class that is not allowed.

    Args:
        value: That part of the config.
        annotation: The class or the type that would be built from it.
        named: The packages that the user has allowed.
    """
    _ConfigWalk(named).follow(value, annotation, "", None)


class _ConfigWalk:
    def __init__(self, named: Sequence[str]) -> None:
        self.named = named

    def follow(self, value: Any, annotation: Any, key: str, owner: type | None) -> None:
        """`value` is, or lies in, the argument `key` of the class `owner`."""
        origin, parts = get_origin(annotation), get_args(annotation)
        if value is None or annotation is type(None):
            return None
        if hasattr(annotation, "from_params"):
            return self._object(value, origin or annotation)
        if origin in (Union, Lazy):
            pairs = [(value, part) for part in parts]
        elif not (parts and isinstance(value, dict | list)):
            return self._plain(value, key, owner)
        elif origin is tuple and ... not in parts:
            pairs = list(zip(value, parts, strict=False))
        elif isinstance(value, dict) and issubclass(origin or object, Mapping):
            pairs = [(each, parts[-1]) for each in value.values()]
        elif hasattr(origin, "__iter__") and isinstance(value, list):
            pairs = [(each, parts[0]) for each in value]
        else:  # of an object where a list belongs, AllenNLP takes the keys
            pairs = [*((each, parts[0]) for each in value), (value, Any)]
        for each, part in pairs:
            self.follow(each, part, key, owner)
        return None

    def _object(self, value: Any, base: Any) -> None:
        keys = dict(value) if isinstance(value, dict) else {"type": value}
        kind, constructor = base, None
        if issubclass(base, Registrable):
            default = base.default_implementation if Registrable._registry.get(base) else None
            name = keys.pop("type", default)
            if isinstance(name, str) and "." in name and name not in base.list_available():
                kind = self._dotted(name, base)
            elif isinstance(name, str) and (keys or name in base.list_available()):
                kind, constructor = base.resolve_class_name(name)
        # A `from_params` of its own need not go by the annotations.
        is_stock = is_inside(kind.__module__, STOCK)
        by_hand = is_stock and kind.from_params.__module__ != FromParams.__module__
        builder: Any = constructor and getattr(kind, constructor)
        arguments = {} if by_hand else infer_params(kind, builder)
        for key, argument in arguments.items():  # in AllenNLP's order, since imports register names
            self.follow(keys.pop(key, None), argument.annotation, key, kind)
        for key, left in keys.items():
            self._plain(left, key, kind)

    def _dotted(self, name: str, base: type) -> type:
        module, _, attribute = name.rpartition(".")
        require_named(module, [*FRAMEWORK, *self.named])
        kind = getattr(import_module(module), attribute, None)
        if not (isinstance(kind, type) and issubclass(kind, base)):
            raise SetupError(f"This model names {name!r}, which is no {base.__name__}.")
        return kind

    def _plain(self, value: Any, key: str, owner: type | None) -> None:
        """Data, as far as the annotations say. A class may still build something from it."""
        for keys in objects_in(value):
            if "." in (name := str(keys.get("type"))):
                self._dotted(name, FromParams)
        if owner and is_inside(owner.__module__, STOCK) and value and key != "regexes":
            texts = re.findall(r'"((?:[^"\\]|\\.)*)"', json.dumps(value))
            if texts and (_OUTWARD_KEY.search(key) or any(map(_OUTWARD_TEXT.search, texts))):
                use = f"gives {key!r}, which may name a file or a program, to"
                require_named(owner.__module__, self.named, use)
