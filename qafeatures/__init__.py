"""Which hand-made features help an extractive reader, by how much, and how surely."""

import sys

from qafeatures.moved import MovedModules

__version__ = "0.1.0"

sys.meta_path.append(MovedModules())
