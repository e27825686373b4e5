"""Which hand-made features help an extractive reader, by how much, and how surely."""

__version__ = "0.1.0"
