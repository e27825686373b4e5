"""The hash by which a run is known."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any


def run_key(config: Mapping[str, Any], data_hashes: Mapping[str, str]) -> str:
    """A hash of all that decides a run's result.

    For records to move between machines, leave paths and devices out of `config`, and name the
    entries of `data_hashes` by their roles.
    """
    return hashlib.sha256(json.dumps([config, data_hashes], sort_keys=True).encode()).hexdigest()
