"""The documented place of `Slice`, the base of a user's own way to group questions."""

from qafeatures.evaluation.slices import Slice

__all__ = ["Slice"]
