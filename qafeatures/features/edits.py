"""Noticing that a user's function was edited after a model had been trained with it."""

import hashlib
import json
import os
import sys

import numpy as np

from qafeatures.archive_format import asset_path
from qafeatures.errors import refuse_newer
from qafeatures.features.base import FeatureError
from qafeatures.features.function import FunctionFeature
from qafeatures.files import write_text

FORMAT_VERSION = 1


def check_unedited(feature: FunctionFeature, model: str | os.PathLike[str]) -> None:
    """A run that is starting records the function among its assets, and later uses compare.

    An edit that changes the trial's values is refused. Any other may be harmless, so it is named.
    """
    if not feature.source:
        return None
    path = asset_path(
        model, f"function-{hashlib.sha256(feature.key.encode()).hexdigest()[:16]}.json"
    )
    sample = np.asarray(feature.sample).tolist()
    if not path.exists():
        record = {"format_version": FORMAT_VERSION, "source": feature.source, "sample": sample}
        return write_text(path, json.dumps(record) + "\n")
    record = json.loads(path.read_bytes())
    refuse_newer(path, record, FORMAT_VERSION)
    if record["source"] == feature.source:
        return None
    edited = f"{feature.reference} has been edited since this model was trained"
    then, now = np.array(record["sample"]), np.array(sample)
    numbers = then.shape == now.shape and "U" not in then.dtype.kind + now.dtype.kind
    if not (np.allclose(then, now, atol=1e-5) if numbers else record["sample"] == sample):
        raise FeatureError(f"{edited}, and gives other values. Restore it, or train again.")
    print(f"warning: {edited}. If any of its values changed, train again.", file=sys.stderr)
    return None
