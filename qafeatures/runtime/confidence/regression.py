"""Moved."""

from qafeatures.runtime.confidence.calibration import Weights, chances  # noqa: F401
