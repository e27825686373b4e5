"""Where qafeatures keeps what it can work out again."""

import os
from pathlib import Path


def cache_directory() -> Path:
    """`$QAFEATURES_CACHE`, or else `qafeatures` in the user's cache folder."""
    if chosen := os.environ.get("QAFEATURES_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "qafeatures"
